"""Whether a door is on its own and for how much longer, as the PC's pages, commands and integrations show it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.reports import DoorState
from doorward.bus.standbys import Standby, Standbys
from doorward.bus.topics import STANDBYS

HOUR_S = 3600.0
SILENCE_S = 7.0
"""The registry repeats its word on the standbys every 2 s."""
RETURN_S = 3.0
"""When the PC comes back, a door may be heard this much sooner than its standby."""
STANDBY_AWAY = "its standby does not answer, so it is being cut off or cannot decide alone; check its Pi"


@dataclass(frozen=True)
class OfflineStatus:
    """Of a door that has `offline_hours`. A field is None while the registry has not said."""

    on_its_own: bool
    out_of_reach: bool = True
    has_heard: bool | None = None
    hours_left: float | None = None
    admits_until: float | None = None
    trouble: str | None = None
    holds_lock_down: bool = False

    @property
    def decides_alone(self) -> bool:
        return self.on_its_own and self.hours_left != 0

    @property
    def may_admit_alone(self) -> bool:
        """The PC counts hours as used while the Pi is switched off, and the Pi does not. So it cannot rule this out."""
        return self.decides_alone or (self.on_its_own and self.out_of_reach)

    @property
    def is_behind(self) -> bool:
        """Whether it may be admitting people by rules that have changed since."""
        # Whatever the door last said: after a cut, its state looks current for some seconds more.
        return (
            (bool(self.hours_left) or self.may_admit_alone) and self.out_of_reach and self.has_heard is False
        )

    def remarks(self, timezone: str, *, with_time_left: bool = True) -> list[str]:
        """What an operator should know. There is nothing while all is well."""
        said = []
        if self.decides_alone:
            # Its hours are renewed for as long as it is in touch with the registry.
            end = ending(self.admits_until, timezone) if self.out_of_reach else "while the PC lacks a service"
            left = f" ({time_left(self.hours_left)} left)" if self.hours_left and with_time_left else ""
            said.append(f"on its own, deciding alone {end}{left}")
        elif self.may_admit_alone and not self.holds_lock_down:
            said.append("on its own; it may still admit people if its Pi was switched off for a time")
        elif self.on_its_own:
            said.append("on its own, and admits nobody")
        if self.on_its_own and self.is_behind:
            said.append("it has not heard of the latest changes")
        return [*said, self.trouble] if self.trouble else said


def offline_status(standby: Standby | None, state: DoorState | None) -> OfflineStatus | None:
    """Joins the registry's word with the door's, which comes first: a standby may be silent at a door that is not."""
    if standby is None:
        return OfflineStatus(on_its_own=True) if state and state.decider == "door" else None
    on_its_own = state.decider == "door" if state else standby.on_its_own
    return OfflineStatus(
        on_its_own=on_its_own,
        out_of_reach=standby.out_of_reach,
        has_heard=standby.has_heard,
        holds_lock_down=standby.holds_lock_down,
        hours_left=standby.seconds_left / HOUR_S,
        admits_until=standby.admits_until,
        trouble=standby.trouble or (STANDBY_AWAY if standby.out_of_reach and not on_its_own else None),
    )


def ending(admits_until: float | None, timezone: str) -> str:
    if admits_until is None:
        return "until its offline hours run out"
    end = datetime.fromtimestamp(admits_until, ZoneInfo(timezone))
    return f"until {end:%H:%M} on {end:%a} {end.day} {end:%b}"


def time_left(hours: float) -> str:
    return f"{hours:.0f} h" if hours >= 2 else f"{max(hours * 60, 1):.0f} min"


class StandbyWatch:
    """Keeps the registry's latest word on each standby. `state` gives a door's own, or None if it is offline."""

    def __init__(self, bus: Bus, state: Callable[[str], DoorState | None]) -> None:
        self._bus, self._state = bus, state
        self._standbys: dict[str, Standby] = {}
        self._heard_at = 0.0
        self._silent_since: dict[str, float] = {}
        """Of each standby that the registry misses, although its door obeys the PC."""
        bus.subscribe(STANDBYS, self._on_standbys)

    def status(self, door: str) -> OfflineStatus | None:
        """A standby is blamed for its silence only once that has outlasted the return of its door."""
        status = offline_status(self._standby(door), self._state(door))
        has_lasted = self._heard_at - self._silent_since.get(door, self._heard_at) >= RETURN_S
        if status and status.trouble == STANDBY_AWAY and not has_lasted:
            return replace(status, trouble=None)
        return status

    def _standby(self, door: str) -> Standby | None:
        """A registry that has fallen silent is silent to the doors too, whose hours then run down."""
        if not self._bus.connected or not (standby := self._standbys.get(door)):
            return None
        if (silent_s := time.monotonic() - self._heard_at) < SILENCE_S:
            return standby
        left_s = max(standby.seconds_left - silent_s, 0)
        return standby.model_copy(update={"on_its_own": True, "out_of_reach": True, "seconds_left": left_s})

    def _on_standbys(self, received: Received[Standbys]) -> None:
        self._standbys, self._heard_at = {one.door: one for one in received.message.doors}, time.monotonic()
        self._silent_since = {
            door: self._silent_since.get(door, self._heard_at)
            for door, standby in self._standbys.items()
            if standby.out_of_reach and (state := self._state(door)) and state.decider == "pc"
        }
