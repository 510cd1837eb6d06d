"""What administrators ask about doors, groups, holidays, alarms, the clock and the audit log."""

from typing import Annotated, Literal

from pydantic import Field

from doorward.bus import records as r
from doorward.bus.changes import CalendarChange, GroupChange, ScheduleChange
from doorward.bus.messages import Message, Slug, Text, Token
from doorward.bus.permissions import May
from doorward.bus.procedures.call import Nothing, Procedure, RecordId
from doorward.bus.reports import Alarms


class Rules(Message):
    groups: tuple[r.Group, ...]
    locked_down: tuple[Slug, ...]
    schedules: dict[Slug, r.DoorSchedule]
    """Of every door."""
    calendar: r.Calendar


class LockDown(Message):
    door: Slug
    on: bool


class KeepOpen(Message):
    """Holds a door open until a set time, releases it until further notice, or with `normal` ends either."""

    door: Slug
    mode: Literal["hold-open", "released", "normal"]
    until: float | None = None
    """For `hold-open`, in seconds since 1970."""


class Acknowledge(Message):
    alarms: tuple[Token, ...] = Field(max_length=1000)


class Why(RecordId):
    """Asks whether a person could get in at a door, and by which rule."""

    door: Slug
    time: Annotated[float, Field(ge=0, le=1e10)] | None = None
    """In seconds since 1970; nil is now."""


class Explanation(Message):
    allowed: bool
    rule: Text
    """The one that decides."""
    notes: tuple[Text, ...] = ()
    """The facts behind it."""


class Clock(Message):
    time: float
    """By the registry's machine, in seconds since 1970."""
    doubt: Text | None = None
    """Why that is not credible."""


class AuditQuery(Message):
    search: Text = ""
    person: Text | None = None
    """Only the rows of the one person who has this identifier."""
    door: Slug | None = None
    kind: Slug | None = None
    at_doors: bool = False
    """Only what happened at a door, and orders to one."""
    since: float | None = None
    until: float | None = None
    before: int | None = None
    """The lowest `number` of the page before."""
    after: int | None = None
    """Only rows with a higher `number`, and the oldest first."""
    limit: int = Field(default=100, ge=1, le=5000)


class AuditPage(Message):
    rows: tuple[r.AuditRow, ...]
    """Newest first, unless the query has `after`."""


GET_RULES = Procedure("registry/get-rules", Nothing, Rules, needs=May.SEE_SITE)
SEARCH_AUDIT = Procedure("registry/search-audit", AuditQuery, AuditPage, needs=May.READ_AUDIT)
GET_CLOCK = Procedure("registry/get-clock", Nothing, Clock, needs=May.SEE_SITE)
GET_ALARMS = Procedure("registry/get-alarms", Nothing, Alarms, needs=May.WATCH)
EXPLAIN = Procedure("registry/explain", Why, Explanation, needs=May.READ_PEOPLE)
SAVE_GROUP = Procedure("registry/save-group", GroupChange, Nothing, challenged=True, needs=May.ADMINISTER)
DELETE_GROUP = Procedure("registry/delete-group", RecordId, Nothing, challenged=True, needs=May.ADMINISTER)
LOCK_DOWN = Procedure("registry/lock-down", LockDown, Nothing, challenged=True, needs=May.WORK_DOORS)
KEEP_OPEN = Procedure("registry/keep-open", KeepOpen, Nothing, challenged=True, needs=May.WORK_DOORS)
SAVE_SCHEDULE = Procedure(
    "registry/save-schedule", ScheduleChange, Nothing, challenged=True, needs=May.ADMINISTER
)
SAVE_CALENDAR = Procedure(
    "registry/save-calendar", CalendarChange, Nothing, challenged=True, needs=May.ADMINISTER
)
ACKNOWLEDGE = Procedure("registry/acknowledge", Acknowledge, Nothing, challenged=True, needs=May.WORK_DOORS)
TRUST_CLOCK = Procedure("registry/trust-clock", Clock, Nothing, challenged=True, needs=May.ADMINISTER)
