"""Counts what the bus says, for Prometheus. No label or value tells who came to a door."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from doorward.bus.backups import Backups
from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.errors import Problem, cause_of
from doorward.bus.messages import Cause, Decision
from doorward.bus.reports import AlarmKind, DoorEvent, EventKind, ShownMode
from doorward.bus.topics import BACKUPS, DECISION, EVENT
from doorward.shared.site.folder import MAIN, METRICS, Site
from doorward.shared.site.health import DoorWatch, Health
from doorward.shared.site.offline import HOUR_S
from doorward.shared.site.units import units_of

BUCKETS_S = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 2, 5, 10, 15, 45, 120)
DOOR_GAUGES = {
    "online": "Whether the door's actuator is online.",
    "unlocked": "Whether the lock is released. Absent while that is unknown.",
    "open": "Whether the door's contact is open. Absent while that is unknown.",
    "held_open": "Whether the held-open alarm is on.",
    "forced_open": "Whether the forced-open alarm is on.",
    "slowed": "Whether the door is pausing after repeated failures.",
    "on_its_own": "Whether a door that has offline hours is without its PC.",
    "offline_seconds_left": "For how much longer it may admit people without its PC.",
    "has_heard": "Whether its standby has acknowledged every change.",
    "standby_trouble": "Whether something would keep it from deciding alone.",
}


class Counters:
    """Counts the decisions and door events since this service started."""

    def __init__(self, bus: Bus, doors: list[str], registry: CollectorRegistry) -> None:
        self._decisions = Counter(
            "doorward_decisions", "Attempts decided.", ["door", "outcome", "cause"], registry=registry
        )
        self._seconds = Histogram(
            "doorward_attempt_seconds",
            "From an attempt's start to its decision.",
            ["door", "outcome"],
            buckets=BUCKETS_S,
            registry=registry,
        )
        self._events = Counter(
            "doorward_door_events", "Events that no decision covers.", ["door", "kind"], registry=registry
        )
        # Prometheus sees no increase in a series that first appears at 1.
        for door in doors:
            for cause in get_args(Cause):
                outcome = "accept" if cause == "allowed" else "reject"
                self._decisions.labels(door, outcome, cause)
                self._seconds.labels(door, outcome)
            for kind in get_args(EventKind):
                self._events.labels(door, kind)
        bus.subscribe(DECISION, self._on_decision)
        bus.subscribe(EVENT, self._on_event)

    def _on_decision(self, received: Received[Decision]) -> None:
        door, decision = received.address["door"], received.message
        self._seconds.labels(door, decision.outcome).observe(decision.ms / 1000)
        self._decisions.labels(door, decision.outcome, decision.cause).inc()

    def _on_event(self, received: Received[DoorEvent]) -> None:
        self._events.labels(received.address["door"], received.message.kind).inc()


class Gauges(Collector):
    """Reports the state of the broker, the services and the doors at the moment of a scrape."""

    def __init__(self, bus: Bus, site: Site) -> None:
        self._bus, self._health, self._doors = bus, Health(bus), list(site.settings.doors)
        self._expected = {(unit.service, unit.instance) for unit in units_of(site, *site.identities())}
        self._watch = DoorWatch(bus, self._health)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily(
            "doorward_broker_connected", "Whether the broker is reached.", value=self._bus.connected
        )
        # Not "instance", which Prometheus keeps for the address that it scrapes.
        ready = GaugeMetricFamily(
            "doorward_service_ready", "Whether it is ready.", labels=["service", "replica"]
        )
        for key in sorted(self._expected.union(self._health.everyone())):
            ready.add_metric(key, self._bus.connected and self._health.status(*key).state == "ready")
        yield ready
        readings = {door: self._read(door) | self._read_offline(door) for door in self._doors}
        for name, meaning in DOOR_GAUGES.items():
            gauge = GaugeMetricFamily(f"doorward_door_{name}", meaning, labels=["door"])
            for door, reading in readings.items():
                if name in reading:
                    gauge.add_metric([door], reading[name])
            yield gauge
        yield self._modes()
        yield self._alarms()

    def _modes(self) -> GaugeMetricFamily:
        gauge = GaugeMetricFamily(
            "doorward_door_mode", "Whether the door is in this mode.", labels=["door", "mode"]
        )
        for door in self._doors:
            if state := self._watch.state(door):
                for mode in get_args(ShownMode):
                    gauge.add_metric([door, mode], state.mode == mode)
        return gauge

    def _alarms(self) -> GaugeMetricFamily:
        gauge = GaugeMetricFamily(
            "doorward_alarms_unacknowledged", "Alarms that nobody has acknowledged.", labels=["door", "kind"]
        )
        for door in self._doors:
            if (alarms := self._watch.alarms(door)) is not None:
                for kind in get_args(AlarmKind):
                    gauge.add_metric([door, kind], sum(alarm.kind == kind for alarm in alarms))
        return gauge

    def _read_offline(self, door: str) -> dict[str, float]:
        if not (status := self._watch.offline(door)):
            return {}
        if status.hours_left is None:
            return {"on_its_own": status.on_its_own}
        return {
            "on_its_own": status.on_its_own,
            "offline_seconds_left": status.hours_left * HOUR_S,
            "has_heard": bool(status.has_heard),
            "standby_trouble": bool(status.trouble),
        }

    def _read(self, door: str) -> dict[str, bool]:
        if not (state := self._watch.state(door)):
            return {"online": False}
        reading = {"online": True, "slowed": state.slowed}
        if state.lock != "unknown":
            reading["unlocked"] = state.lock == "unlocked"
        if state.contact != "unknown":
            reading["open"] = state.contact == "open"
            reading["held_open"] = state.alarm == "held-open"
            reading["forced_open"] = state.alarm == "forced-open"
        return reading


class BackupAge(Collector):
    """Reports the age of the last good backup, which goes on growing while the backup service is down."""

    def __init__(self, bus: Bus) -> None:
        self._made_at: float | None = None
        bus.subscribe(BACKUPS, self._on_backups)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily("doorward_backup_age_seconds", "Since the last good scheduled backup.")
        if (made_at := self._made_at) is not None:
            gauge.add_metric([], time.monotonic() - made_at)
        yield gauge

    def _on_backups(self, received: Received[Backups]) -> None:
        age_s = received.message.age_s
        self._made_at = None if age_s is None else time.monotonic() - age_s


@contextmanager
def serve(site: Site) -> Iterator[None]:
    if (settings := site.settings.metrics) is None:
        raise Problem(f"{site.settings_path} has no [metrics] table; add it, then run `doorward init`")
    bus, registry = site.bus(METRICS, MAIN), CollectorRegistry()
    Counters(bus, list(site.settings.doors), registry)
    registry.register(Gauges(bus, site))
    registry.register(BackupAge(bus))
    certificate, key = (
        str(site.folder / path) if path else None for path in (settings.certificate, settings.key)
    )
    try:
        server, thread = start_http_server(settings.port, settings.host, registry, certificate, key)
    except OSError as error:
        raise Problem(
            f"cannot serve metrics on {settings.host}:{settings.port}: {cause_of(error)}"
        ) from error
    bus.report("ready")
    with server, bus:
        try:
            yield
        finally:
            server.shutdown()
            thread.join()
