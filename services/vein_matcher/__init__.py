"""Vein algorithms."""
