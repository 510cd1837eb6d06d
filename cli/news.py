"""Tells of alarms, changes of mode and doors on their own as they happen, for `up` and `watch`."""

import time
from collections.abc import Callable

from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.reports import Alarm, AlarmKind, Alarms, DoorState
from doorward.bus.topics import ALARMS, STATE
from doorward.cli.output import SHORT_KEY, clock, describe_alarm
from doorward.shared.site.health import DoorWatch, Health
from doorward.shared.site.settings import Settings

LOOK_S = 1.0


class News:
    """It begins with the alarms that are waiting, and the doors that are not in their normal mode."""

    def __init__(
        self, bus: Bus, timezone: str, say: Callable[[str], object], door: str | None = None
    ) -> None:
        self._timezone, self._say, self._door = timezone, say, door
        self._alarms: dict[tuple[AlarmKind, str | None, str | None], Alarm] = {}
        self._modes: dict[str, str] = {}
        bus.subscribe(ALARMS, self._on_alarms)
        bus.subscribe(STATE, self._on_state)

    def _on_alarms(self, heard: Received[Alarms]) -> None:
        pending = {(alarm.kind, alarm.door, alarm.person): alarm for alarm in reversed(heard.message.alarms)}
        for what, alarm in self._alarms.items():
            if what not in pending:
                self._tell(time.time(), alarm.door, f"alarm ended: {alarm.kind}")
        for what, alarm in pending.items():
            if what not in self._alarms or self._alarms[what].id != alarm.id:
                advice = f"end it with `doorward alarms acknowledge {alarm.id[:SHORT_KEY]}`"
                self._tell(alarm.time, alarm.door, f"ALARM: {describe_alarm(alarm)}; {advice}")
        self._alarms = pending

    def _on_state(self, heard: Received[DoorState]) -> None:
        door, mode = heard.address["door"], heard.message.mode
        if mode != self._modes.get(door, "normal"):
            self._tell(time.time(), door, f"mode: {mode}")
        self._modes[door] = mode

    def _tell(self, when: float, door: str | None, what: str) -> None:
        if self._door is None or door in (None, self._door):
            self._say(" ".join(filter(None, (clock(when, self._timezone), door, what))))


class OfflineNews:
    """Tells when a door is left on its own, when it is back, and of its standby's trouble."""

    def __init__(
        self, bus: Bus, settings: Settings, say: Callable[[str], object], door: str | None = None
    ) -> None:
        self._timezone, self._say, self._watch = settings.timezone, say, DoorWatch(bus, Health(bus))
        self._told: dict[str, object] = {name: None for name in settings.doors if door in (None, name)}
        bus.every(LOOK_S, self._look)

    def _look(self) -> None:
        for door, told in self._told.items():
            if not (status := self._watch.offline(door)):
                continue
            remarks = status.remarks(self._timezone)
            # Not the words themselves, whose time left keeps changing.
            facts = (status.decides_alone, status.is_behind, status.trouble) if remarks else None
            if facts != told:
                self._told[door] = facts
                what = "; ".join(remarks) or "with the PC, and its standby is in touch"
                self._say(f"{clock(time.time(), self._timezone)} {door} {what}")
