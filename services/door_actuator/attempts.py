"""Which attempt is live, and whether a command may open the door. Times are seconds on a monotonic clock."""

from dataclasses import dataclass, replace

from doorward.bus.messages import Command, Side, Trigger, new_token
from doorward.shared.site.pauses import MAX_FAILURES, PAUSE_S, RESTART_AFTER_S

GUESSES = frozenset({"entry", "code"})
FAILURES = frozenset({"no-match", "spoof", "not-allowed"})
"""The causes that tell a guesser something. A fault is nobody's failure."""
MAX_FAILURES_BY_PHONES = 3
"""Of the door's five, and not on top of them. So phones gain no try, and cannot pause the door by themselves."""


@dataclass(frozen=True)
class LiveAttempt:
    id: str
    trigger: Trigger
    began_at: float
    ends_at: float
    gives_way_at: float
    """From when starting again replaces it, at no cost."""
    decider: Side = "pc"
    may_move: bool = False
    """To the other decider. One that a screen or an administrator began needs the PC."""
    continues: str | None = None


class Attempts:
    """A door's live attempt and count of failures. No attempt outlives the process, so no old command fits one."""

    def __init__(self, time_allowed_s: float, *, slows_down: bool = True) -> None:
        self._time_allowed_s, self._slows_down = time_allowed_s, slows_down
        self.live: LiveAttempt | None = None
        self.locked_down = False
        self._failures = self._failures_by_phones = 0
        self._paused_until = self._phones_paused_until = float("-inf")

    def failures(self, now: float) -> int:
        """The number of failures in a row; `MAX_FAILURES` for as long as their pause lasts."""
        if self.is_slowed(now):
            return MAX_FAILURES
        by_phones = MAX_FAILURES_BY_PHONES if self.is_slowed_for_phones(now) else self._failures_by_phones
        return self._failures + by_phones

    def count_failures(self, count: int, now: float, *, by_phone: bool = False) -> None:
        """Failures count until a pause has paid for them: the door's own pause, or for phones a pause of theirs."""
        if not self._slows_down:
            return
        if by_phone:
            self._failures_by_phones += count
        else:
            self._failures += count
        if self.failures(now) >= MAX_FAILURES:
            self._clear_failures()
            self._paused_until = now + PAUSE_S
        elif self._failures_by_phones >= MAX_FAILURES_BY_PHONES:
            self._failures_by_phones, self._phones_paused_until = 0, now + PAUSE_S

    def _clear_failures(self) -> None:
        self._failures = self._failures_by_phones = 0
        self._paused_until = self._phones_paused_until = float("-inf")

    def lock_down(self) -> LiveAttempt | None:
        """Begins a lock-down, and gives the attempt that it ended. A capture goes on, since that opens nothing."""
        self.locked_down = True
        if (live := self.live) and live.trigger.purpose != "capture":
            self.live = None
            return live
        return None

    def end_lock_down(self) -> None:
        """Ends a lock-down and clears the failures: tries that could not have opened the door do not slow it."""
        self.locked_down = False
        self._clear_failures()

    def is_slowed(self, now: float) -> bool:
        return now < self._paused_until

    def is_slowed_for_phones(self, now: float) -> bool:
        return now < self._phones_paused_until

    def begin(self, trigger: Trigger, now: float, decider: Side | None = None) -> LiveAttempt | None:
        """Begins an attempt and gives it, or None if the door is busy or slowed. With no `decider`, it is the PC's."""
        if trigger.by_phone and self.is_slowed_for_phones(now):
            return None
        gives_way_at = now + RESTART_AFTER_S
        if (live := self.live) and self._is_superseded(live, trigger, now):
            self.live = None
        elif live and self._may_cut_short(live, trigger, now):
            # The door cannot know that nothing was tried in it. So it is paid for, by a failure or by its time.
            if trigger.displaces(live.trigger):
                self.count_failures(1, now, by_phone=True)
            else:
                gives_way_at = live.gives_way_at + RESTART_AFTER_S
            self.live = None
        if self.live or trigger.purpose == "cancel" or (trigger.purpose in GUESSES and self.is_slowed(now)):
            return None
        ends_at = now + self._time_allowed_s + trigger.seconds
        self.live = LiveAttempt(
            new_token(), trigger, now, ends_at, gives_way_at, decider or "pc", may_move=decider is not None
        )
        return self.live

    def _may_cut_short(self, live: LiveAttempt, trigger: Trigger, now: float) -> bool:
        if not (trigger.after == live.id and {trigger.purpose, live.trigger.purpose} <= GUESSES):
            return False
        if trigger.displaces(live.trigger):
            return self.failures(now) + 1 < MAX_FAILURES  # Or it would pause the door for whoever is there.
        return trigger.follows_start(live.trigger)

    def move(self, decider: Side) -> LiveAttempt | None:
        """Continues the live attempt under another decider, once, and with a new id. So each id gets one decision."""
        if not (live := self.live) or not live.may_move or live.decider == decider:
            return None
        self.live = replace(live, id=new_token(), decider=decider, may_move=False, continues=live.id)
        return self.live

    @staticmethod
    def _is_superseded(live: LiveAttempt, trigger: Trigger, now: float) -> bool:
        if trigger.purpose in ("remote", "capture"):
            return True
        if live.trigger.purpose == "capture":
            # The finger that is being enrolled must not start an entry.
            return trigger.purpose == "cancel" and trigger.after == live.id
        starts_again = trigger.purpose in GUESSES and trigger.after == live.id
        return starts_again and now >= live.gives_way_at

    def close(self, command: Command, now: float, sent_by: Side = "pc") -> bool:
        """Whether the command is in time for the live attempt, which it then ends."""
        live = self.live
        if not live or (command.attempt, sent_by) != (live.id, live.decider):
            return False
        if now >= live.ends_at or live.trigger.purpose == "capture":
            return False
        self.live = None
        if command.outcome == "accept":
            self._failures = self._failures_by_phones = 0
        elif command.cause in FAILURES and not (self.locked_down and command.cause == "not-allowed"):
            self.count_failures(1, now, by_phone=live.trigger.by_phone)
        return True

    def abandon(self) -> None:
        self.live = None
