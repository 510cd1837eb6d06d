"""How a door slows down whoever keeps failing. The actuator enforces it, and door screens explain it."""

MAX_FAILURES = 5
PAUSE_S = 30.0
"""A door takes no attempt for this long, after that many failures in a row."""
RESTART_AFTER_S = PAUSE_S / MAX_FAILURES
"""Starting again is no failure, but is slow enough that withholding rejections gains a guesser nothing."""
