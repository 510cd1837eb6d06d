"""Opens attempts, checks commands and drives the lock."""
