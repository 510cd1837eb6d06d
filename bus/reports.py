"""The messages that report on doors and services, whether or not an attempt is under way."""

from typing import Literal

from pydantic import Field

from doorward.bus.messages import Message, Side, Slug, Text, Token, new_token

EventKind = Literal[
    "exit-button", "held-open", "forced-open", "slowed", "undecided", "lock-fault",
    "fire", "fire-ended", "kept-open", "locked-again",
]  # fmt: skip
AlarmKind = Literal["forced-open", "held-open", "fire", "duress"]
LockReport = Literal["unlocked", "stayed-locked"]
Mode = Literal["normal", "scheduled", "hold-open", "released", "locked-down"]
ShownMode = Literal[Mode, "fire"]
OPEN_MODES: frozenset[Mode] = frozenset({"scheduled", "hold-open", "released"})
"""The modes in which a door stays unlocked."""


class DoorMode(Message):
    """How the registry wants a door to behave. It is sent at each change, and repeated every 2 s.

    A broadcast may be a replay, so it can only lock. A door stays unlocked only on answers to `registry/get-mode`.
    """

    mode: Mode
    until: float | None = None
    """When `hold-open` ends, in seconds since 1970."""
    closed_ways: tuple[Text, ...] = ()
    """The names of the door's ways in that are outside their hours."""
    sounding: tuple[Literal["forced-open", "held-open"], ...] = ()
    """The alarms for the door's buzzer that nobody has acknowledged."""
    clock_doubted: bool = False
    """The registry's clock is not credible, so whoever has a schedule or a last day is refused."""
    time: float | None = None
    """In seconds since 1970, unless that is so."""
    can_decide: bool = True
    """The decider and the door's matchers are ready. It is worked out only for a door with `offline_hours`."""


class BundleDigest(Message):
    """Sums up each part of the bundle that a door was started from, for `doctor` to compare."""

    settings: Text
    directory: Text
    calibrations: Text


class DoorState(Message):
    """What a door's lock and contact are doing. It holds only while the door's actuator is online."""

    lock: Literal["locked", "unlocked", "unknown"]
    """As the board reports it. A servo gives no position, so this is commanded, not confirmed."""
    contact: Literal["open", "closed", "unknown"] = "unknown"
    alarm: Literal["held-open", "forced-open"] | None = None
    attempt: Token | None = None
    slowed: bool = False
    """After repeated failures the door takes no attempts for a while."""
    slowed_for_phones: bool = False
    """After repeated failures on phones, it takes none that a phone begins."""
    mode: ShownMode = "normal"
    """The one that the door is obeying. `fire` is its own fire input, which overrules the rest."""
    decider: Side = "pc"
    """Of the next attempt."""
    bundle: BundleDigest | None = None


class DoorEvent(Message):
    """Something at a door that no decision covers."""

    id: Token = Field(default_factory=new_token)
    kind: EventKind
    attempt: Token | None = None


class Alarm(Message):
    id: Token
    """It changes if the same happens again, so that an old page cannot acknowledge what it never showed."""
    kind: AlarmKind
    door: Slug | None
    time: float
    """When it last happened, in seconds since 1970."""
    count: int
    person: Text | None = None
    """The identifier of whoever is under duress."""
    name: Text | None = None


class Alarms(Message):
    """The alarms that nobody has acknowledged, newest first. It is sent at each change, and repeated every 2 s."""

    alarms: tuple[Alarm, ...]


class Status(Message):
    """A service's health. It is repeated every 5 s; the service's last will says `offline`."""

    state: Literal["ready", "starting", "fault", "offline"]
    detail: Text = ""
    time: float
    """By the service's own clock, which `doctor` checks."""
    faulty: tuple[Slug, ...] = ()
    """The sensors at fault, since one service may run two."""


class Revision(Message):
    """The count of changes to the enrolled templates. It is repeated every 2 s."""

    revision: int
