"""An optional bridge that shows the doors in Home Assistant. It cannot unlock."""
