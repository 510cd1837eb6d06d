"""Drivers for fingerprint sensors."""
