"""Turns what the bus says into the plain JSON messages that dashboards and the HTTP API's stream pass on."""

import time
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.json_messages import (
    JsonAlarm,
    JsonAlarms,
    JsonDecision,
    JsonDoorEvent,
    JsonDoorState,
    JsonMessage,
    JsonService,
    JsonServices,
    JsonState,
)
from doorward.bus.messages import Decision
from doorward.bus.reports import DoorEvent
from doorward.bus.topics import ALARMS, DECISION, EVENT, STATE
from doorward.shared.site.folder import Site
from doorward.shared.site.health import DoorWatch, Health
from doorward.shared.site.units import units_of

LOOK_S = 0.5
"""No message says that the bus is gone or that a service has fallen silent."""


class Events:
    """Calls `tell` with each decision and door event, and with each state that has changed.

    The states are those of each door, of the alarms and of the services. Make it before the bus is entered, as it
    subscribes. `tell` runs on the bus's thread, and `model_dump_json()` gives a message's text.
    """

    def __init__(
        self, bus: Bus, site: Site, tell: Callable[[JsonMessage], object], *, with_duress: bool = False
    ) -> None:
        self._bus, self._tell, self._with_duress = bus, tell, with_duress
        self._doors, self._zone = site.settings.doors, ZoneInfo(site.settings.timezone)
        self._expected = {unit.key for unit in units_of(site, *site.identities())}
        self._health = Health(bus)
        self._watch = DoorWatch(bus, self._health)
        self._told: dict[tuple[str, str | None], dict[str, Any]] = {}
        bus.subscribe(DECISION, self._on_decision)
        bus.subscribe(EVENT, self._on_event)
        bus.subscribe(STATE, lambda heard: self._tell_changes([self._door(heard.address["door"])]))
        bus.subscribe(ALARMS, lambda _: self._tell_changes([self._alarms()]))
        bus.every(LOOK_S, lambda: self._tell_changes(self.states()))

    def states(self) -> list[JsonState]:
        """Every state as it is now, for a listener who has just come."""
        return [*map(self._door, self._doors), self._alarms(), self._services()]

    def _tell_changes(self, states: Iterable[JsonState]) -> None:
        for state in states:
            fields = state.model_dump(exclude={"time"})
            subject = (state.type, fields.get("door"))
            if self._told.get(subject) != fields:
                self._told[subject] = fields
                self._tell(state)

    def _on_decision(self, received: Received[Decision]) -> None:
        decision = received.message
        self._tell(JsonDecision.model_validate(dict(decision) | {"time": self._local(decision.time)}))

    def _on_event(self, received: Received[DoorEvent]) -> None:
        door, event = received.address["door"], received.message
        self._tell(JsonDoorEvent(time=self._now(), door=door, kind=event.kind, id=event.id))

    def _door(self, door: str) -> JsonDoorState:
        # While an actuator starts, the broker still holds the state of its last run.
        state = self._watch.state(door) if self._health.is_running("door-actuator", door) else None
        offline = self._watch.offline(door)
        return JsonDoorState(
            time=self._now(),
            door=door,
            online=state is not None,
            on_its_own=offline is not None and offline.on_its_own,
            **dict(state or {}),
        )

    def _alarms(self) -> JsonAlarms:
        if (alarms := self._watch.all_alarms()) is None:
            return JsonAlarms(time=self._now())
        shown = tuple(
            JsonAlarm.model_validate(dict(alarm) | {"time": self._local(alarm.time)})
            for alarm in alarms
            if self._with_duress or alarm.kind != "duress"
        )
        return JsonAlarms(time=self._now(), alarms=shown)

    def _services(self) -> JsonServices:
        """A status's detail is left out: it may hold a camera's address or a person's identifier."""
        if not self._bus.connected:
            return JsonServices(time=self._now())
        services = tuple(
            JsonService(
                service=service, instance=instance, state=self._health.status(service, instance).state
            )
            for service, instance in sorted(self._expected.union(self._health.everyone()))
        )
        return JsonServices(time=self._now(), services=services)

    def _now(self) -> datetime:
        return self._local(time.time())

    def _local(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(round(seconds, 3), self._zone)
