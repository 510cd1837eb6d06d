"""Every topic, declared once. Signature checks, sealing, the broker's ACL and the reference follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Generic, TypeVar

from doorward.bus import json_messages as j
from doorward.bus import messages as m
from doorward.bus import reports as r
from doorward.bus import wiegand
from doorward.bus.backups import Backups
from doorward.bus.identity import Role, ServiceIdentity
from doorward.bus.permissions import NO_PERMISSION, May
from doorward.bus.standbys import Standbys

M = TypeVar("M", bound=m.Message)
Address = Mapping[str, str]
"""The values of a topic's `{placeholders}`."""

ROOT = "doorward/v1/"
JSON_ROOT = "doorward/json/v1/"
"""Beside `ROOT`, so that no wildcard for msgpack ever meets JSON."""
SMALL_BYTES = 64 * 1024
LARGE_BYTES = 16 * 1024 * 1024
CARD = "card"
"""What a card reader is the sensor of."""


@dataclass(frozen=True)
class Topic(Generic[M]):
    pattern: str
    message: type[M]
    publishers: frozenset[Role]
    readers: frozenset[Role]
    sealed: bool = False
    retained: bool = False
    qos: int = 1
    max_bytes: int = SMALL_BYTES
    sensor: str | None = None
    """Of a door's sensors, only this one takes part."""
    to_publish: May = NO_PERMISSION
    """What an admin party needs in order to publish here. A topic that is open to them must say."""
    to_read: May = NO_PERMISSION
    """Likewise, in order to read."""
    service: str | None = None
    """Of those with a publisher's role, only this one may publish."""
    root: str = ROOT

    def __post_init__(self) -> None:
        for roles, needed in ((self.publishers, self.to_publish), (self.readers, self.to_read)):
            if Role.ADMIN in roles and not needed:
                raise TypeError(f"{self.pattern} is open to admin parties, so it must name their permission")

    @cached_property
    def _levels(self) -> list[str]:
        return (self.root + self.pattern).split("/")

    @property
    def stays_at_door(self) -> bool:
        """Whether a door's own services may need it, with or without the PC."""
        return bool(self.readers & {Role.SENSOR, Role.ACTUATOR}) or self.retained

    def name(self, address: Address) -> str:
        """The topic at `address`, with a wildcard for each placeholder that it leaves open."""
        return "/".join(address.get(x[1:-1], "+") if x.startswith("{") else x for x in self._levels)

    def address(self, name: str) -> Address | None:
        """Gives the placeholders' values in a topic's name, or None if that is another topic's."""
        levels = name.split("/")
        if len(levels) != len(self._levels):
            return None
        address = {x[1:-1]: level for x, level in zip(self._levels, levels, strict=True) if x.startswith("{")}
        return address if self.name(address) == name else None

    def may_publish(self, identity: ServiceIdentity, address: Address) -> bool:
        return self._is_open_to(identity, publishing=True) and _is_within(
            _scope(identity, publishing=True), address
        )

    def may_read(self, identity: ServiceIdentity, address: Address) -> bool:
        return self._is_open_to(identity, publishing=False) and _is_within(
            _scope(identity, publishing=False), address
        )

    def filters(self, identity: ServiceIdentity, *, publishing: bool) -> list[str]:
        """All that this service may publish or read, as MQTT filters."""
        if not self._is_open_to(identity, publishing=publishing):
            return []
        scope = _scope(identity, publishing=publishing)
        addresses = (dict(zip(scope, values, strict=True)) for values in product(*scope.values()))
        return sorted({self.name(address) for address in addresses})

    def _is_open_to(self, identity: ServiceIdentity, *, publishing: bool) -> bool:
        roles, needed = (self.publishers, self.to_publish) if publishing else (self.readers, self.to_read)
        if publishing and self.service not in (None, identity.service):
            return False
        is_other_sensor = identity.role == Role.SENSOR and self.sensor not in (None, *identity.modalities)
        return identity.role in roles and not is_other_sensor and identity.may(needed)


def _scope(identity: ServiceIdentity, *, publishing: bool) -> dict[str, tuple[str, ...]]:
    """The placeholders that a service is held to, and their allowed values."""
    door = (identity.door,) if identity.door else ()
    own = {"service": (identity.service,), "instance": door} if publishing else {"caller": (identity.name,)}
    scope = {"door": door, "modality": identity.modalities} | own
    return {placeholder: values for placeholder, values in scope.items() if values}


def _is_within(scope: Mapping[str, tuple[str, ...]], address: Address) -> bool:
    return all(value in scope[placeholder] for placeholder, value in address.items() if placeholder in scope)


SENSOR = frozenset({Role.SENSOR})
MATCHER = frozenset({Role.MATCHER})
DECIDER = frozenset({Role.DECIDER})
REGISTRY = frozenset({Role.REGISTRY})
ACTUATOR = frozenset({Role.ACTUATOR})
STANDBY = frozenset({Role.STANDBY})
ADMIN = frozenset({Role.ADMIN})
OBSERVER = frozenset({Role.OBSERVER})
ALERTER = frozenset({Role.ALERTER})
DASHBOARD = frozenset({Role.DASHBOARD})
WATCHERS = ADMIN | OBSERVER | ALERTER | DASHBOARD
SERVICES = frozenset(Role) - DASHBOARD

TRIGGER = Topic(
    "door/{door}/trigger", m.Trigger, SENSOR | ADMIN, ACTUATOR, to_publish=May.WORK_DOORS | May.CHANGE_PEOPLE
)
ATTEMPT = Topic(
    "door/{door}/attempt",
    m.Attempt,
    ACTUATOR,
    SENSOR | DECIDER | ADMIN,
    to_read=May.WORK_DOORS | May.CHANGE_PEOPLE,
)
SAMPLE = Topic(
    "door/{door}/sample/{modality}",
    m.Presentation,
    SENSOR | ADMIN,
    MATCHER,
    sealed=True,
    max_bytes=LARGE_BYTES,
    to_publish=May.ADMINISTER,
)
# Early looks have their own topics, so that a service which knows of none cannot take one for a whole picture.
EARLY_SAMPLE = Topic(
    "door/{door}/early-sample/{modality}", m.EarlySample, SENSOR, MATCHER, sealed=True, max_bytes=LARGE_BYTES
)
CAPTURE = Topic(
    "door/{door}/capture/{modality}",
    m.Presentation,
    SENSOR,
    ADMIN,
    sealed=True,
    max_bytes=LARGE_BYTES,
    to_read=May.CHANGE_PEOPLE,
)
WIEGAND_NONCE = Topic("door/{door}/wiegand/nonce", wiegand.WiegandNonce, SENSOR, ACTUATOR, qos=0, sensor=CARD)
WIEGAND_FRAME = Topic(
    "door/{door}/wiegand/frame", wiegand.WiegandFrame, ACTUATOR, SENSOR, sealed=True, sensor=CARD
)
WIEGAND_SIGNAL = Topic(
    "door/{door}/wiegand/signal", wiegand.WiegandSignal, SENSOR, ACTUATOR, qos=0, sensor=CARD
)
CREDENTIAL = Topic(
    "door/{door}/credential",
    m.Credential,
    SENSOR | ADMIN,
    REGISTRY,
    sealed=True,
    sensor=CARD,
    to_publish=May.ADMINISTER,
)
CARD_CAPTURE = Topic(
    "door/{door}/card-capture",
    m.Credential,
    SENSOR,
    ADMIN,
    sealed=True,
    sensor=CARD,
    to_read=May.CHANGE_PEOPLE,
)
CLAIM = Topic(
    "door/{door}/claim", m.Claim, REGISTRY, DECIDER | MATCHER | ADMIN, sealed=True, to_read=May.ADMINISTER
)
ABSENCE = Topic(
    "door/{door}/absence/{modality}",
    m.Absence,
    SENSOR | ADMIN,
    DECIDER | ADMIN,
    to_publish=May.ADMINISTER,
    to_read=May.CHANGE_PEOPLE,
)
FEEDBACK = Topic(
    "door/{door}/feedback/{modality}", m.Feedback, MATCHER, SENSOR | DECIDER | ADMIN, to_read=May.ADMINISTER
)
SCORES = Topic(
    "door/{door}/scores/{modality}", m.Scores, MATCHER, DECIDER | ADMIN, sealed=True, to_read=May.ADMINISTER
)
EARLY_SCORES = Topic("door/{door}/early-scores/{modality}", m.EarlyScores, MATCHER, DECIDER, sealed=True)
OVERRIDE = Topic(
    "door/{door}/override",
    m.Override,
    SENSOR | ADMIN,
    DECIDER,
    sealed=True,
    sensor=CARD,
    to_publish=May.WORK_DOORS,
)
MODE = Topic("door/{door}/mode", r.DoorMode, REGISTRY, ACTUATOR | DECIDER | WATCHERS, to_read=May.SEE_SITE)
COMMAND = Topic("door/{door}/command", m.Command, DECIDER, ACTUATOR | SENSOR, sensor=CARD)
DECISION = Topic("door/{door}/decision", m.Decision, DECIDER, WATCHERS, to_read=May.WATCH)
GUIDANCE = Topic("door/{door}/guidance", m.Guidance, SENSOR, ACTUATOR | ADMIN, qos=0, to_read=May.ADMINISTER)
STATE = Topic(
    "door/{door}/state", r.DoorState, ACTUATOR, SENSOR | WATCHERS, retained=True, to_read=May.SEE_SITE
)
EVENT = Topic("door/{door}/event", r.DoorEvent, ACTUATOR, WATCHERS, to_read=May.WATCH)
ALARMS = Topic("alarms", r.Alarms, REGISTRY, WATCHERS, max_bytes=4 * SMALL_BYTES, to_read=May.WATCH)
STANDBYS = Topic("standbys", Standbys, REGISTRY, WATCHERS, to_read=May.SEE_SITE)
BACKUPS = Topic("backups", Backups, OBSERVER, WATCHERS, qos=0, service="backup", to_read=May.SEE_SITE)
REVISION = Topic("gallery/revision", r.Revision, REGISTRY, MATCHER)
STATUS = Topic(
    "status/{service}/{instance}",
    r.Status,
    SERVICES,
    REGISTRY | WATCHERS,
    retained=True,
    to_publish=May.SEE_SITE,
    to_read=May.SEE_SITE,
)

TOPICS: tuple[Topic[Any], ...] = (
    TRIGGER, ATTEMPT, SAMPLE, EARLY_SAMPLE, CAPTURE, WIEGAND_NONCE, WIEGAND_FRAME, WIEGAND_SIGNAL, CREDENTIAL,
    CARD_CAPTURE, CLAIM, ABSENCE, FEEDBACK, SCORES, EARLY_SCORES, OVERRIDE, MODE, COMMAND, DECISION, GUIDANCE,
    STATE, EVENT, ALARMS, STANDBYS, BACKUPS, REVISION, STATUS,
)  # fmt: skip


def _json(pattern: str, message: type[M], *, retained: bool = False) -> Topic[M]:
    """A topic of unsigned JSON. It carries no authority, so no service may read it."""
    return Topic(
        pattern, message, OBSERVER, DASHBOARD, retained=retained, service="json-feed", root=JSON_ROOT
    )


JSON_TOPICS: tuple[Topic[Any], ...] = (
    _json("door/{door}/decision", j.JsonDecision),
    _json("door/{door}/event", j.JsonDoorEvent),
    _json("door/{door}/state", j.JsonDoorState, retained=True),
    _json("alarms", j.JsonAlarms, retained=True),
    _json("services", j.JsonServices, retained=True),
)
