"""Turns what the bus says of doors and services into observations."""

import time
from collections.abc import Iterable

from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.messages import Decision
from doorward.bus.procedures import AlertKind
from doorward.bus.reports import Alarm, Alarms, DoorEvent, Status
from doorward.bus.standbys import Standbys
from doorward.bus.topics import ALARMS, DECISION, EVENT, STANDBYS
from doorward.services.alerts.incidents import Condition, Event, Observation, key_of
from doorward.shared.site.folder import ALERTS, BACKUP, CONSOLE, JSON_FEED, MAIN, REGISTRY, Site
from doorward.shared.site.health import SILENCE_S, DoorWatch, Health, Key, status_of
from doorward.shared.site.units import BROKER_START_S, START_S, units_of

BROKER = Condition(kind="down", subject="the broker", detail="cannot be reached")
BACKUPS = "scheduled backups"
EVENT_KINDS: dict[str, AlertKind] = {
    "forced-open": "forced-open",
    "held-open": "held-open",
    "fire": "fire",
    "slowed": "failures",
}
RUNNING = ("ready", "fault")
DETAIL_LETTERS = 300


class Observer:
    def __init__(self, bus: Bus, site: Site, known_alarms: Iterable[str]) -> None:
        self._bus, self._health, self._doors = bus, Health(bus), site.settings.doors
        self._watch = DoorWatch(bus, self._health)
        units = units_of(site, *(one for one in site.identities() if one != ALERTS), CONSOLE, JSON_FEED)
        self._expected = [unit.key for unit in units]
        self._starting = set(self._expected)
        self._has_reached_broker = False
        self._events: list[Event] = []
        self._standbys: Standbys | None = None
        self.alarms: tuple[Alarm, ...] | None = None
        """The registry's latest list, once there has been one."""
        self.known_alarms = frozenset(known_alarms)
        """The ids of those that have been handed on."""
        bus.subscribe(EVENT, self._on_event)
        bus.subscribe(DECISION, self._on_decision)
        bus.subscribe(ALARMS, self._on_alarms)
        bus.subscribe(STANDBYS, self._on_standbys)

    def observe(self, running_s: float) -> Observation:
        """How things stand, and what has happened since the last call. `running_s` is this service's age."""
        seen = Observation(events=[*self._events, *self._new_alarms()])
        self._events = []
        heard = self._health.everyone()
        statuses = {
            key: status_of(key, self._expected, heard) or self._health.status(*key) for key in self._expected
        }
        self._starting = {
            key for key in self._starting if running_s <= START_S and not _is_live(statuses[key])
        }
        # A broker that hangs keeps its connections for a while, but it stops passing on this service's own status.
        if self._bus.connected and self._health.is_running(ALERTS.service, MAIN):
            self._has_reached_broker = True
            self._add_services(seen, statuses)
        else:
            _add(seen, BROKER, True if self._has_reached_broker or running_s > BROKER_START_S else None)
            seen.unknown |= {key_of("down", _name(key)) for key in self._expected} | {
                key_of("backup", BACKUPS)
            }
        for door in self._doors:
            self._add_door(seen, door)
        return seen

    def _add_services(self, seen: Observation, statuses: dict[Key, Status]) -> None:
        for key, status in statuses.items():
            if key in self._starting:
                seen.unknown.add(key_of("down", _name(key)))
            elif status.state != "ready":
                seen.present.append(_trouble(key, status))
            if key[0] == BACKUP.service and (key in self._starting or status.state not in RUNNING):
                seen.unknown.add(key_of("backup", BACKUPS))

    def _add_door(self, seen: Observation, door: str) -> None:
        state, alarms = self._watch.state(door), self._watch.alarms(door)
        has_contact = state and (state.contact != "unknown" or not self._doors[door].lock.contact)
        holds: dict[AlertKind, bool | None] = {
            "forced-open": state.alarm == "forced-open" if state and has_contact else None,
            "held-open": state.alarm == "held-open" if state and has_contact else None,
            "fire": state.mode == "fire" if state and state.lock != "unknown" else None,
            "failures": (state.slowed or state.slowed_for_phones) if state else None,
            # Nothing at a door shows that duress is over, so it lasts until somebody acknowledges it.
            "duress": None if alarms is None or any(alarm.kind == "duress" for alarm in alarms) else False,
        }
        for kind, is_so in holds.items():
            _add(seen, Condition(kind=kind, subject=door), is_so)
        if self._doors[door].offline_hours:
            alone = Condition(kind="down", subject=f"door {door}", detail="is on its own, without the PC")
            _add(seen, alone, self._is_on_its_own(door))

    def _is_on_its_own(self, door: str) -> bool | None:
        if self._standbys and self._bus.connected and self._health.is_running(REGISTRY.service, MAIN):
            is_alone = any(one.door == door and one.on_its_own for one in self._standbys.doors)
        elif state := self._watch.state(door):
            is_alone = state.decider == "door"
        else:
            return None
        # While the site starts, a door rightly decides alone until all that it needs is there.
        is_starting = any(instance == door or instance not in self._doors for _, instance in self._starting)
        return None if is_alone and is_starting else is_alone

    def _new_alarms(self) -> list[Event]:
        """The registry keeps alarms until they are acknowledged, so also those from while this service was down."""
        if self.alarms is None:
            return []
        new = [alarm for alarm in self.alarms if alarm.id not in self.known_alarms]
        self.known_alarms = frozenset(alarm.id for alarm in self.alarms)
        return [
            Event(Condition(kind=one.kind, subject=one.door or "a door", personal=_who(one)), one.time)
            for one in new
        ]

    def _on_event(self, heard: Received[DoorEvent]) -> None:
        if kind := EVENT_KINDS.get(heard.message.kind):
            self._events.append(Event(Condition(kind=kind, subject=heard.address["door"]), time.time()))

    def _on_decision(self, heard: Received[Decision]) -> None:
        if heard.message.cause == "spoof":
            spoof = Condition(kind="spoof", subject=heard.address["door"], personal=_who(heard.message))
            self._events.append(Event(spoof, time.time()))

    def _on_alarms(self, heard: Received[Alarms]) -> None:
        self.alarms = heard.message.alarms

    def _on_standbys(self, heard: Received[Standbys]) -> None:
        self._standbys = heard.message


def _add(seen: Observation, condition: Condition, holds: bool | None) -> None:
    if holds is None:
        seen.unknown.add(condition.key)
    elif holds:
        seen.present.append(condition)


def _is_live(status: Status) -> bool:
    """After a power cut the broker may still hold a status from before it, which shows no start."""
    return status.state in RUNNING and abs(status.time - time.time()) < SILENCE_S


def _name(key: Key) -> str:
    return key[0] if key[1] == MAIN else f"{key[0]} ({key[1]})"


def _trouble(key: Key, status: Status) -> Condition:
    detail = status.detail[:DETAIL_LETTERS]
    if status.state == "fault" and key[0] == BACKUP.service:
        return Condition(kind="backup", subject=BACKUPS, detail=detail)
    if status.state == "fault" and key[0] == REGISTRY.service:  # It lists people whose records are damaged.
        return Condition(
            kind="down", subject=_name(key), detail="has a fault; run `doorward doctor`", personal=detail
        )
    state = "has a fault" if status.state == "fault" else f"is {status.state}"
    return Condition(kind="down", subject=_name(key), detail=state + f": {detail}" * bool(detail))


def _who(about: Alarm | Decision) -> str:
    return f"Person: {about.name or 'no name'} ({about.person})" if about.person else ""
