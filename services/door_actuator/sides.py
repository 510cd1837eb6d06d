"""Which side a door listens to: the PC, or the standby on its own Pi. Times are seconds on a monotonic clock."""

from doorward.bus.messages import Side
from doorward.bus.reports import DoorMode, Mode

PROBE_S = 0.4
SILENCE_S = 1.5
"""A side that has answered no question of this age is away. So a link that works one way only counts as cut."""

GRACE_S = 3.0
"""The time that a standby with a lock-down gets to tell a restored PC of it, before the PC's word ends it."""

_NEVER = float("-inf")


class Sides:
    """Goes by answers to the door's own questions alone, which no replay can stand in for."""

    def __init__(self) -> None:
        self._answered: dict[Side, float] = {"pc": _NEVER, "door": _NEVER}
        self._pc_can_decide = False
        self.lock_down_grace_s = 0.0
        self._pc_mode: Mode = "normal"

    def hear(self, side: Side, answer: DoorMode, asked_at: float) -> bool:
        """Takes an answer, and says whether it is that side's latest."""
        if asked_at <= self._answered[side]:
            return False
        self._answered[side] = asked_at
        if side == "pc":
            self._pc_can_decide, self._pc_mode = answer.can_decide, answer.mode
        else:
            self.lock_down_grace_s = GRACE_S if answer.mode == "locked-down" else 0.0
        return True

    def hear_broadcast(self, mode: Mode) -> None:
        """The PC's broadcast can end an order to stay open, but not begin one."""
        if mode != self._pc_mode:
            self._pc_mode = "normal"

    def decider(self, now: float) -> Side:
        is_pc_able = self._pc_can_decide and self._is_there("pc", now)
        return "door" if not is_pc_able and self._is_there("door", now) else "pc"

    def is_on_its_own(self, now: float) -> bool:
        """Whether the standby gives the mode too, which the PC does for as long as its registry answers."""
        return not self._is_there("pc", now) and self._is_there("door", now)

    def mode_from_standby(self, mode: Mode) -> Mode:
        """Its copy may be a moment behind. So it can carry on a release or a hold, but never begin one."""
        return "normal" if mode in ("released", "hold-open") and mode != self._pc_mode else mode

    def _is_there(self, side: Side, now: float) -> bool:
        return now - self._answered[side] <= SILENCE_S
