"""Paper B's study: how guidance helps people who cannot see the screen to photograph themselves."""
