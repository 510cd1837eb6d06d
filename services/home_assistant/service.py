"""Passes what the bus says of each door on to Home Assistant. Its role may publish only its own status."""

from collections.abc import Iterator
from contextlib import contextmanager

from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.errors import Problem
from doorward.bus.identity import Role, ServiceIdentity
from doorward.bus.messages import Decision
from doorward.bus.reports import DoorEvent
from doorward.bus.topics import ALARMS, DECISION, EVENT, STATE, STATUS
from doorward.services.home_assistant import entities
from doorward.services.home_assistant.uplink import Uplink
from doorward.shared.site.addresses import HomeAssistant
from doorward.shared.site.folder import HOME_ASSISTANT, MAIN, Site
from doorward.shared.site.health import DoorWatch, Health

LOOK_S = 0.5
"""No message says that the bus is gone or that a service has fallen silent."""


class Bridge:
    def __init__(self, bus: Bus, site: Site, settings: HomeAssistant) -> None:
        self._bus, self._settings, self._doors = bus, settings, site.settings.doors
        self._needed = {door: _services_needed_by(site, door) for door in self._doors}
        self._health = Health(bus)
        self._watch = DoorWatch(bus, self._health)
        self._sent: dict[str, object] = {}
        self.uplink = Uplink(
            settings,
            site.folder,
            lambda: bus.soon(self._send_discovery),
            lambda trouble: bus.soon(bus.report, "fault", trouble),
        )
        bus.subscribe(STATE, lambda _: self._send_changes())
        bus.subscribe(ALARMS, lambda _: self._send_changes())
        bus.subscribe(STATUS, lambda _: self._send_changes())
        bus.subscribe(DECISION, self._on_decision)
        bus.subscribe(EVENT, self._on_event)
        bus.every(LOOK_S, self._send_changes)
        bus.every(entities.REPEAT_S, self._send_all)

    def _send_discovery(self) -> None:
        for name, door in self._doors.items():
            for topic, configuration in entities.discovery(self._settings, name, door).items():
                self.uplink.send(topic, configuration, retain=True)
        self._send_all()
        self.uplink.send(entities.bridge_topic(self._settings), "online", retain=True)
        self._bus.report("ready")

    def _send_all(self) -> None:
        self._sent.clear()
        self._send_changes()

    def _send_changes(self) -> None:
        for door in self._doors:
            state, alarms = self._watch.state(door), self._watch.alarms(door)
            payloads = entities.states(state, alarms, self._faults(door))
            if self._doors[door].offline_hours:
                payloads = entities.offline_states(self._watch.offline(door)) | payloads
            for leaf, payload in payloads.items():
                topic = entities.door_topic(self._settings, door, leaf)
                if self._sent.get(topic) != payload:
                    self._sent[topic] = payload
                    self.uplink.send(topic, payload)

    def _faults(self, door: str) -> list[str]:
        """Only names: a status's detail may hold a camera's address. One ready replica is enough."""
        if not self._bus.connected:
            return ["broker"]
        ready = [key for key, status in self._health.everyone().items() if status.state == "ready"]
        return [
            needed.service
            for needed in self._needed[door]
            if not any(name == needed.service and needed.door in (None, at) for name, at in ready)
        ]

    def _on_decision(self, received: Received[Decision]) -> None:
        event = entities.access_event(received.message, names=self._settings.names)
        self.uplink.send(entities.door_topic(self._settings, received.address["door"], "access"), event)

    def _on_event(self, received: Received[DoorEvent]) -> None:
        topic = entities.door_topic(self._settings, received.address["door"], "event")
        self.uplink.send(topic, {"event_type": received.message.kind})


def _services_needed_by(site: Site, door: str) -> list[ServiceIdentity]:
    sensors = site.settings.doors[door].sensors
    return [
        identity
        for identity in site.identities()
        if identity.role != Role.OBSERVER
        and identity.door in (None, door)
        and set(identity.modalities) <= set(sensors)
    ]


@contextmanager
def serve(site: Site) -> Iterator[None]:
    if (settings := site.settings.home_assistant) is None:
        raise Problem(f"{site.settings_path} has no [home_assistant] table; add it, then run `doorward init`")
    bus = site.bus(HOME_ASSISTANT, MAIN)
    bridge = Bridge(bus, site, settings)
    with bus, bridge.uplink:
        yield
