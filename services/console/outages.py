"""Which of a door's ways in are out of order, and why. A way needs only the services of what it asks for."""

from collections.abc import Mapping
from dataclasses import dataclass

from doorward.bus.reports import DoorState, Status
from doorward.shared.site.folder import DECIDER, MAIN, REGISTRY, SENSOR_SERVICES
from doorward.shared.site.health import Key, status_of
from doorward.shared.site.policy import HEART_SIGNALS
from doorward.shared.site.settings import Door, Settings
from doorward.shared.site.ways import Way

_DOWN = {"offline": "is offline", "starting": "is still starting"}


@dataclass(frozen=True)
class Outage:
    ways: tuple[str, ...]
    """The names of those that cannot let anybody in."""
    causes: tuple[str, ...]
    is_total: bool = False
    """Neither a code nor an operator can open the door."""
    spares_stand_ins: bool = False
    """Whoever has enrolled one modality in place of another may still get in."""


def outage(
    name: str, settings: Settings, state: DoorState, services: Mapping[Key, Status], *, has_screen: bool
) -> Outage | None:
    """What is out of order at a door that is online, if anything."""
    door, alone = settings.doors[name], state.decider == "door"
    if causes := _total_faults(state, services):
        return Outage(tuple(way.name for way in door.ways), causes, is_total=True)
    faults = {
        step: _sensor_fault(name, door, step, services, has_screen=has_screen, alone=alone)
        or (None if alone else _matcher_fault(step, settings, services))  # A standby has its own matchers.
        for step in door.sensors
    }
    down = {step: fault for step, fault in faults.items() if fault}
    if not (broken := [way for way in door.ways if _shortfall(way, down) > 0]):
        return None
    return Outage(
        ways=tuple(dict.fromkeys(way.name for way in broken)),
        causes=tuple(dict.fromkeys(down[step] for way in broken for step in way.require if step in down)),
        spares_stand_ins=any(_has_stand_ins(way, down) for way in broken),
    )


def _total_faults(state: DoorState, services: Mapping[Key, Status]) -> tuple[str, ...]:
    deciders = () if state.decider == "door" else (REGISTRY.service, DECIDER.service)
    faults = [_down(service, services.get((service, MAIN))) for service in deciders]
    return tuple(filter(None, [*faults, "the lock is not answering" if state.lock == "unknown" else None]))


def _sensor_fault(
    name: str, door: Door, step: str, services: Mapping[Key, Status], *, has_screen: bool, alone: bool
) -> str | None:
    if step not in door.wired:
        if alone:
            return "its screens need the PC"
        return None if has_screen else f"no screen is paired to take the {step}"
    service = SENSOR_SERVICES.get(step, f"{step}-sensor")
    if (status := services.get((service, name))) and status.state == "fault":
        is_at_fault = step in status.faulty or not status.faulty
        return f"the {service.replace('-', ' ')} has a fault" if is_at_fault else None
    return _down(service, status)


def _matcher_fault(modality: str, settings: Settings, services: Mapping[Key, Status]) -> str | None:
    """The decider waits for each of a modality's algorithms. A matcher with a fault still answers."""
    if modality not in settings.modalities:
        return None
    keys = [(f"{modality}-matcher", algorithm) for algorithm in settings.algorithms(modality)]
    return next(filter(None, (_down(key[0], status_of(key, keys, dict(services))) for key in keys)), None)


def _down(service: str, status: Status | None) -> str | None:
    said = _DOWN.get(status.state if status else "offline")
    return said and f"the {service.replace('-', ' ')} {said}"


def _shortfall(way: Way, down: Mapping[str, str]) -> int:
    """By how many its working steps fall short. A vote has some to spare."""
    spare = len(policy.require) - policy.votes if (policy := way.policy) else 0
    return sum(step in down for step in way.require) - spare


def _has_stand_ins(way: Way, down: Mapping[str, str]) -> bool:
    working = set(way.extra) - HEART_SIGNALS - down.keys()
    return len(working) >= _shortfall(way, down) and not down.keys() & set(way.credentials)
