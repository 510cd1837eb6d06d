"""For how long a door may stay unlocked in an open mode. Times are seconds on a monotonic clock."""

from doorward.bus.reports import OPEN_MODES, Mode

LEASE_S = 10.0
"""Long enough for the registry to restart. A door whose registry has died locks after this."""


class Lease:
    """Only the answer to a question of the door's own gives time, counted from when it was asked.

    So a message that the broker has delayed or replayed gives none. Any word of a mode that is not open ends the lease.
    """

    def __init__(self) -> None:
        self.is_wanted = False
        """Whether the door should be asking."""
        self._mode: Mode = "normal"
        self._ends_at = self._revoked_at = float("-inf")

    def hear_broadcast(self, mode: Mode, now: float) -> None:
        self.is_wanted = mode in OPEN_MODES
        if not self.is_wanted:
            self._ends_at, self._revoked_at = float("-inf"), now

    def hear_answer(self, mode: Mode, asked_at: float, now: float) -> None:
        if mode not in OPEN_MODES:
            self.hear_broadcast(mode, now)
        elif asked_at > self._revoked_at and asked_at + LEASE_S > self._ends_at:
            self._mode, self._ends_at = mode, asked_at + LEASE_S

    def remaining_s(self, now: float) -> float:
        return max(self._ends_at - now, 0)

    def mode(self, now: float) -> Mode:
        return self._mode if self.remaining_s(now) else "normal"
