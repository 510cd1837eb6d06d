"""Face algorithms and the spoof check."""
