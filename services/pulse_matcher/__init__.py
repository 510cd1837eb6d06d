"""Pulse algorithms."""
