"""What the decider and a door's actuator ask of the registry."""

from typing import Literal

from pydantic import Field

from doorward.bus.messages import Cause, Message, Slug, Text, Token, UnlockSeconds, new_token
from doorward.bus.permissions import May
from doorward.bus.procedures.call import Nothing, Procedure
from doorward.bus.reports import DoorMode, EventKind, LockReport
from doorward.bus.topics import ACTUATOR, ADMIN, DECIDER, STANDBY

LOCKED_DOWN = "the door is locked down"
ROWS_PER_CALL = 100


class Authorise(Message):
    """Asks whether a door may open. Exactly one of `person`, `operator` and `code` says on what ground."""

    attempt: Token
    person: Token | None = None
    way: Text | None = None
    """The name of the way in that `person` has met."""
    is_claimed: bool = False
    """The attempt's trigger named `person`, so the PIN that did so must still stand."""
    revisions: dict[Slug, int] = Field(default_factory=dict)
    evidence: dict[Slug, float] = Field(default_factory=dict)
    operator: Text | None = None
    code: tuple[Text, Text] | None = Field(default=None, repr=False)
    """The identifier and the code, as typed."""


class Permission(Message):
    allowed: bool
    """If so, the audit row is committed."""
    reason: Text
    cause: Cause = "not-allowed"
    """Of a refusal."""
    key: Token | None = None
    person: Text | None = None
    name: Text | None = None
    unlock_s: UnlockSeconds | None = None
    wait_s: float = Field(default=0, ge=0)
    """After too many wrong tries, how long it is until another PIN or code would be checked."""


class DoorRow(Message):
    """A row for the audit log from a door's actuator, decider or standby. Each may send only its own kinds."""

    id: Token = Field(default_factory=new_token)
    """Its attempt's, if it has one. The log takes one row of each kind for an id, so a row may be sent again."""
    kind: Slug
    reason: Text = ""
    person: Token | None = None
    evidence: dict[Slug, float] = Field(default_factory=dict)
    age_s: float = Field(default=0, ge=0, le=1e9)
    """How long before this call it happened."""
    time: float | None = Field(default=None, ge=0, le=1e11)
    """In place of that, if the sender's machine has restarted since: seconds since 1970."""
    time_unsure: bool = False
    offline: bool = False
    """The door was without its PC."""


class DoorRows(Message):
    rows: tuple[DoorRow, ...] = Field(max_length=ROWS_PER_CALL)


class DoorReport(Message):
    """One of an actuator's rows, as a Pi sends it until it is upgraded from release 0.1."""

    id: Token = Field(default_factory=new_token)
    kind: Literal[EventKind, LockReport]
    attempt: Token | None = None
    age_s: float = Field(default=0, ge=0)
    """How long before this call it happened."""


AUTHORISE = Procedure("registry/authorise/{door}", Authorise, Permission, DECIDER)
RECORD_ROWS = Procedure("registry/record-rows/{door}", DoorRows, Nothing, DECIDER | ACTUATOR | STANDBY)
RECORD_EVENT = Procedure("registry/record-event/{door}", DoorReport, Nothing, ACTUATOR)
GET_MODE = Procedure("registry/get-mode/{door}", Nothing, DoorMode, ACTUATOR | ADMIN, needs=May.SEE_SITE)
