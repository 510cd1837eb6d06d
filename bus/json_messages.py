"""What dashboards and other programs are told, as plain JSON. None of it is signed, and no service acts on it."""

from datetime import datetime
from typing import Literal

from doorward.bus.messages import Cause, Message, Outcome, Slug, Text, Token
from doorward.bus.reports import AlarmKind, EventKind, ShownMode


class JsonMessage(Message):
    """The base of every JSON message."""

    type: str


class JsonState(JsonMessage):
    """The base of those that hold until the next one."""

    time: datetime | None = None
    """When this was so. Nil in what the feed leaves behind when it stops or dies."""


class JsonDecision(JsonMessage):
    """The outcome of an attempt. It is the only message on the JSON topics that names a person."""

    type: Literal["decision"] = "decision"
    time: datetime
    door: Slug
    outcome: Outcome
    cause: Cause
    reason: Text
    person: Text | None
    """Their identifier, if somebody was recognised."""
    name: Text | None
    evidence: dict[Slug, float]
    """Per modality, for the best candidate."""
    ms: float
    """Since the attempt began."""
    attempt: Token


class JsonDoorEvent(JsonMessage):
    """Something at a door that no decision covers."""

    type: Literal["event"] = "event"
    time: datetime
    door: Slug
    kind: EventKind
    id: Token


class JsonDoorState(JsonState):
    """What a door is doing. While it is not `online`, its lock, contact and mode are `unknown`."""

    type: Literal["state"] = "state"
    door: Slug
    online: bool = False
    """Whether the door is being heard from."""
    lock: Literal["locked", "unlocked", "unknown"] = "unknown"
    contact: Literal["open", "closed", "unknown"] = "unknown"
    mode: Literal[ShownMode, "unknown"] = "unknown"
    """The one that the door is obeying."""
    alarm: Literal["held-open", "forced-open"] | None = None
    slowed: bool = False
    """After repeated failures the door takes no attempts for a while."""
    on_its_own: bool = False
    """It has `offline_hours`, and is known to be without its PC."""


class JsonAlarm(Message):
    id: Token
    kind: AlarmKind
    door: Slug | None
    time: datetime
    """When it last happened."""
    count: int


class JsonAlarms(JsonState):
    """The alarms that nobody has acknowledged, newest first. The JSON topics leave out `duress`."""

    type: Literal["alarms"] = "alarms"
    alarms: tuple[JsonAlarm, ...] | None = None
    """Nil while they are unknown."""


class JsonService(Message):
    service: Slug
    instance: Slug
    state: Literal["ready", "starting", "fault", "offline"]


class JsonServices(JsonState):
    """How each service is. `doorward doctor` says what a fault is."""

    type: Literal["services"] = "services"
    services: tuple[JsonService, ...] | None = None
    """Nil while they are unknown."""
