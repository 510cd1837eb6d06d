"""What the registry keeps, as it travels in requests and replies."""

import re
import unicodedata
from datetime import date, time
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from doorward.bus.errors import Problem
from doorward.bus.messages import Message, Slug, Text, Token, UnlockSeconds
from doorward.bus.reports import LockReport

MAX_PEOPLE = 50_000
MAX_SAMPLES = 10
MAX_CARDS = 20
"""For each person."""
MAX_CLOSED = 1000
DURESS = "duress"
"""A finger or hand of this name opens as usual, and raises a silent alarm."""
EVERYONE = "everyone"
"""The group that new people join. At first it may use every door at any time."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def _one_line(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("must not hold line breaks or control characters")
    return unicodedata.normalize("NFC", text)


Label = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), AfterValidator(_one_line)
]
"""Any text that a user names something by. It never becomes part of a topic or a file name."""


class Window(Message):
    """Weekly hours. If `end` is not after `start`, it runs on into the next day."""

    days: tuple[Annotated[int, Field(ge=0, le=6)], ...] = Field(min_length=1, max_length=7)
    """Monday is 0."""
    start: time
    end: time


Windows = Annotated[tuple[Window, ...], Field(max_length=50)]


class Access(Message):
    """Some doors, and when they may be used."""

    doors: tuple[Slug, ...] | None = ()
    """None is every door."""
    windows: Windows | None = None
    """None is any time."""
    on_holidays: bool = True
    """Whether it also holds on holidays and closed days."""


class Group(Access):
    name: Label
    key: Token | None = None
    """Given by the registry. A later group of the same name gets another."""


class DoorSchedule(Message):
    """When a door unlocks by itself."""

    windows: Windows = ()
    on_holidays: bool = False
    after_first_person: bool = False
    """In each period it stays locked until somebody who is permitted, and no visitor, has come in."""


class ClosedDays(Message):
    first: date
    last: date
    name: Label = "Closed"

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.last < self.first:
            raise ValueError("the last closed day is before the first")
        return self


class Calendar(Message):
    """The days that count as holidays: a country's public ones, and the site's own."""

    country: Label | None = None
    """Its ISO 3166 code, such as `ES`."""
    region: Label | None = None
    closed: tuple[ClosedDays, ...] = Field(default=(), max_length=MAX_CLOSED)


class Person(Message):
    id: Label
    """Such as a badge number. The case of A to Z does not matter."""
    name: Label
    groups: tuple[Label, ...] = (EVERYONE,)
    first_day: date | None = None
    expires: date | None = None
    """The last day of access, in the site's time zone."""
    suspended: bool = False
    unlock_s: UnlockSeconds | None = None
    visit: Access | None = None
    """A visitor's pass. They are erased when it ends on their last day."""

    def check_days(self) -> None:
        """For a new first day only: a last day may be moved before the first, to call somebody's start off."""
        if self.first_day and self.expires and self.first_day > self.expires:
            raise Problem(
                f"{self.id}: the first day, {self.first_day}, is after the last day, {self.expires}"
            )


class Card(Message):
    """A card as an administrator sees it, which is without its number."""

    key: Token
    ending: Text
    """The last three digits of its number in decimal, to tell it from the person's others."""
    lost: bool


class Enrolled(Message):
    """One modality of one person."""

    algorithm: Slug
    samples: int
    stands_in_for: Slug | None
    current: bool
    """False if they should enrol again, because the site has moved to another algorithm or version."""
    parts: dict[Label, int] = Field(default_factory=dict)
    """The fingers or hands that have names, and how many of the samples are of each."""
    damaged: bool = False
    """The stored templates cannot be read, so they must enrol again."""


class Consent(Message):
    statement: Text = Field(min_length=1)
    recorded_by: Text
    time: float


class Block(Message):
    """Something of a person's that is not checked for a while, after too many wrong tries."""

    what: Literal["pin", "pin-on-phones", "codes"]
    """With `pin-on-phones`, their PIN still works at doors and on their own phone."""
    wait_s: float = Field(ge=0)


class Profile(Message):
    """A person, and all that the registry holds of them but their templates."""

    key: Token
    """What matchers call them."""
    person: Person
    consent: Consent | None
    enrolled: dict[Slug, Enrolled]
    has_pin: bool
    has_duress_pin: bool = False
    cards: tuple[Card, ...] = ()
    code_doors: tuple[Slug, ...]
    damaged: bool = False
    """Their stored details cannot be read. They are shown as suspended, expired and in no group."""
    blocks: tuple[Block, ...] = ()
    """Only `get-person` tells them."""


class Templates(Message):
    """One modality of one person, made by one algorithm."""

    algorithm: Slug
    version: int
    packed: tuple[bytes, ...] = Field(min_length=1, max_length=MAX_SAMPLES, repr=False)
    stands_in_for: Slug | None = None
    parts: tuple[Label | None, ...] = Field(default=(), max_length=MAX_SAMPLES)
    """For each template, the name of its finger or hand, or nil. It is empty if none has a name."""

    @property
    def part_of_each(self) -> tuple[str | None, ...]:
        return self.parts or (None,) * len(self.packed)

    @property
    def duress(self) -> frozenset[int]:
        """The positions of the templates that signal duress."""
        return frozenset(n for n, part in enumerate(self.parts) if part and part.casefold() == DURESS)

    @model_validator(mode="after")
    def _has_a_part_for_each(self) -> Self:
        if len(self.part_of_each) != len(self.packed):
            raise ValueError("parts must be empty, or as long as packed")
        return self


class GalleryEntry(Message):
    person: Token
    revision: int
    templates: Templates


class FieldChange(Message):
    """One field of a change, in words. Nil is no value."""

    field: str
    before: str | None = None
    after: str | None = None


WENT_ON = "the attempt went on under the other decider"
"""The reason of an `undecided` row that is no fault."""


class AuditRow(Message):
    number: int
    time: float
    kind: str
    """`accept`, `reject`, a door event, or a change such as `enrolled`."""
    door: str | None
    person: str | None
    """Their identifier. None if nobody was recognised, or they have been erased."""
    name: str | None
    reason: str
    operator: str | None
    attempt: str | None
    evidence: dict[str, float]
    lock: Literal[LockReport, "unconfirmed"] | None = None
    """For an accept, what the door says that its lock did. Nil on the rows of release 0.1."""
    late: bool = False
    """It was reported some time after it happened. `time` is when it happened."""
    offline: bool = False
    """The door was without its PC."""
    time_unsure: bool = False
    """The door's Pi started and stopped without the PC, so `time` is by its own clock, or the earliest possible."""
    changes: tuple[FieldChange, ...] = ()
    """The fields that it changed. Those of a person go when they are erased."""
    erased: bool = False
    """It is of somebody who has been erased."""
