"""What Home Assistant is told of a door: its entities, their states and their events."""

from dataclasses import dataclass
from typing import Any, get_args

from doorward.bus.messages import Decision
from doorward.bus.reports import Alarm, DoorState, EventKind, ShownMode
from doorward.shared.site.addresses import HomeAssistant
from doorward.shared.site.offline import OfflineStatus
from doorward.shared.site.settings import Door

REPEAT_S = 5.0
EXPIRE_S = 20
"""States are repeated, not retained, so that none outlives the bridge even if its last will is lost."""
UNKNOWN = "None"


@dataclass(frozen=True)
class Entity:
    component: str
    title: str
    options: dict[str, Any]


def _sensor(title: str, device_class: str) -> Entity:
    return Entity("binary_sensor", title, {"device_class": device_class, "expire_after": EXPIRE_S})


# The lock is a sensor: Home Assistant's own `lock` would need a command topic.
ENTITIES = {
    "lock": _sensor("Lock", "lock"),
    "contact": _sensor("Door", "door"),
    "held-open": _sensor("Held open", "problem"),
    "forced-open": _sensor("Forced open", "tamper"),
    "mode": Entity(
        "sensor",
        "Mode",
        {"device_class": "enum", "options": list(get_args(ShownMode)), "expire_after": EXPIRE_S},
    ),
    "alarm": _sensor("Unacknowledged alarm", "problem"),
    "fault": _sensor("Fault", "problem"),
    "on-its-own": _sensor("On its own", "problem"),
    "hours-left": Entity(
        "sensor",
        "Offline hours left",
        {"device_class": "duration", "unit_of_measurement": "h", "expire_after": EXPIRE_S},
    ),
    "standby": _sensor("Standby trouble", "problem"),
    "access": Entity("event", "Access", {"event_types": ["granted", "denied"]}),
    "event": Entity("event", "Door event", {"event_types": list(get_args(EventKind))}),
}
NEED_A_CONTACT = frozenset({"contact", "held-open", "forced-open"})
NEED_OFFLINE_HOURS = frozenset({"on-its-own", "hours-left", "standby"})
ATTRIBUTES = {"fault": "faults", "alarm": "alarms", "on-its-own": "copy", "standby": "trouble"}
"""These entities give details on a second topic."""
KNOWN_TO_THE_PC = NEED_OFFLINE_HOURS | {"fault", "alarm"}
"""These must show while the door's actuator is offline too."""


def bridge_topic(settings: HomeAssistant) -> str:
    return f"{settings.node}/bridge"


def door_topic(settings: HomeAssistant, door: str, leaf: str) -> str:
    return f"{settings.node}/{door}/{leaf}"


def discovery(settings: HomeAssistant, door: str, its: Door) -> dict[str, dict[str, Any] | None]:
    """A door's MQTT discovery messages, by topic. None removes an entity that the door may have had before."""
    lacking = (set() if its.lock.contact else NEED_A_CONTACT) | (
        set() if its.offline_hours else NEED_OFFLINE_HOURS
    )
    return {
        f"{settings.discovery_prefix}/{entity.component}/{settings.node}/{door}_{key}/config": (
            None if key in lacking else _configuration(settings, door, key)
        )
        for key, entity in ENTITIES.items()
    }


def _configuration(settings: HomeAssistant, door: str, key: str) -> dict[str, Any]:
    availability = [{"topic": bridge_topic(settings)}]
    options = dict(ENTITIES[key].options)
    if key in ATTRIBUTES:
        options["json_attributes_topic"] = door_topic(settings, door, ATTRIBUTES[key])
    if key not in KNOWN_TO_THE_PC:
        availability.append({"topic": door_topic(settings, door, "availability")})
    return options | {
        "name": ENTITIES[key].title,
        "unique_id": f"{settings.node}.{door}.{key}",
        "state_topic": door_topic(settings, door, key),
        "availability": availability,
        "availability_mode": "all",
        "device": {"identifiers": [f"{settings.node}.{door}"], "name": f"Door {door}"},
        "origin": {"name": "doorward"},
    }


def states(
    state: DoorState | None, unacknowledged: list[Alarm] | None, faults: list[str]
) -> dict[str, str | dict[str, Any]]:
    """The payloads of a door's state topics, by their last level. `state` is None while its actuator is offline."""
    known = state or DoorState(lock="unknown")
    alarms = {
        alarm: UNKNOWN if known.contact == "unknown" else _switch(known.alarm == alarm)
        for alarm in ("held-open", "forced-open")
    }
    return {
        "lock": UNKNOWN if known.lock == "unknown" else _switch(known.lock == "unlocked"),
        "contact": UNKNOWN if known.contact == "unknown" else _switch(known.contact == "open"),
        **alarms,
        "mode": state.mode if state else UNKNOWN,
        "alarms": {"kinds": sorted({alarm.kind for alarm in unacknowledged or ()})},
        "alarm": UNKNOWN if unacknowledged is None else _switch(bool(unacknowledged)),
        "faults": {"services": faults},
        "fault": _switch(bool(faults)),
        "availability": "online" if state else "offline",
    }


def offline_states(status: OfflineStatus | None) -> dict[str, str | dict[str, Any]]:
    """The further payloads of a door that has `offline_hours`."""
    is_told = status is not None and status.hours_left is not None
    return {
        "copy": {"has_heard": status and status.has_heard},
        "on-its-own": _switch(status.on_its_own) if status else UNKNOWN,
        "hours-left": f"{status.hours_left:.1f}" if status and is_told else UNKNOWN,
        "trouble": {"trouble": status and status.trouble},
        "standby": _switch(bool(status.trouble)) if status and is_told else UNKNOWN,
    }


def access_event(decision: Decision, *, names: bool) -> dict[str, Any]:
    event = {"event_type": "granted" if decision.outcome == "accept" else "denied", "cause": decision.cause}
    return event | ({"person": decision.person, "name": decision.name} if names else {})


def _switch(on: bool) -> str:
    return "ON" if on else "OFF"
