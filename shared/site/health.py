"""Who is up and what the doors are doing, as far as the bus says."""

import time
from dataclasses import dataclass

from doorward.bus.client import HEARTBEAT_S, Bus
from doorward.bus.codec import Received
from doorward.bus.reports import Alarm, Alarms, DoorState, Status
from doorward.bus.topics import ALARMS, STATE, STATUS
from doorward.shared.site.folder import MAIN, REGISTRY
from doorward.shared.site.offline import OfflineStatus, StandbyWatch

Key = tuple[str, str]
"""A service and its instance."""

SILENCE_S = 3 * HEARTBEAT_S


@dataclass(frozen=True)
class _Heard:
    status: Status
    at: float


class Health:
    """Keeps the latest status of every service."""

    def __init__(self, bus: Bus) -> None:
        self._heard: dict[tuple[str, str], _Heard] = {}
        bus.subscribe(STATUS, self._on_status)

    def status(self, service: str, instance: str) -> Status:
        """Gives a service's latest status. One that has gone quiet is offline, whatever it last said."""
        heard = self._heard.get((service, instance))
        if heard and (heard.status.state == "offline" or time.monotonic() - heard.at < SILENCE_S):
            return heard.status
        detail = "has gone quiet" if heard else "never heard from"
        return Status(state="offline", detail=detail, time=time.time())

    def is_running(self, service: str, instance: str) -> bool:
        """Whether what it last published still holds, which it does with a fault too."""
        return self.status(service, instance).state in ("ready", "fault")

    def everyone(self) -> dict[tuple[str, str], Status]:
        return {key: self.status(*key) for key in sorted(self._heard.copy())}

    def _on_status(self, received: Received[Status]) -> None:
        key = (received.address["service"], received.address["instance"])
        self._heard[key] = _Heard(received.message, time.monotonic())


def status_of(key: Key, expected: list[Key], statuses: dict[Key, Status]) -> Status | None:
    """A matcher's replicas, under names of their own, stand for it if it is the modality's only algorithm."""
    own = statuses.get(key)
    is_alone = key[0].endswith("-matcher") and sum(service == key[0] for service, _ in expected) == 1
    if is_alone and (own is None or own.state == "offline"):
        replicas = (status for (service, _), status in statuses.items() if service == key[0])
        return next((status for status in replicas if status.state != "offline"), own)
    return own


class DoorWatch:
    """Keeps each door's state and the unacknowledged alarms. Each holds only while its sender is online."""

    def __init__(self, bus: Bus, health: Health) -> None:
        self._bus, self._health, self._standbys = bus, health, StandbyWatch(bus, self.state)
        self._states: dict[str, DoorState] = {}
        self._alarms: Alarms | None = None
        bus.subscribe(STATE, lambda heard: self._states.update({heard.address["door"]: heard.message}))
        bus.subscribe(ALARMS, self._on_alarms)

    def state(self, door: str) -> DoorState | None:
        return self._states.get(door) if self._is_online("door-actuator", door) else None

    def all_alarms(self) -> tuple[Alarm, ...] | None:
        """None while they are unknown."""
        return self._alarms.alarms if self._alarms and self._is_online(REGISTRY.service, MAIN) else None

    def offline(self, door: str) -> OfflineStatus | None:
        """None for a door without `offline_hours`, and while nothing is known."""
        return self._standbys.status(door)

    def alarms(self, door: str) -> list[Alarm] | None:
        """Those of one door, or None while they are unknown."""
        alarms = self.all_alarms()
        return None if alarms is None else [alarm for alarm in alarms if alarm.door == door]

    def _is_online(self, service: str, instance: str) -> bool:
        return self._bus.connected and self._health.status(service, instance).state != "offline"

    def _on_alarms(self, received: Received[Alarms]) -> None:
        self._alarms = received.message
