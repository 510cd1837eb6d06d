"""Owns people, consent, access rules, templates and the audit log."""
