"""Fingerprint algorithms."""
