"""Cameras, for faces and veins."""
