"""The messages of an attempt, in the order that they are sent."""

import secrets
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from doorward.bus.permissions import OperatorRole

SLUG = r"^[a-z0-9][a-z0-9_-]{0,39}$"
MAX_UNLOCK_S = 60

Slug = Annotated[str, Field(pattern=SLUG)]
"""A name that is safe as a level of a topic and as a file name."""
Token = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Text = Annotated[str, Field(max_length=2000)]
UnlockSeconds = Annotated[float, Field(ge=1, le=MAX_UNLOCK_S)]
Outcome = Literal["accept", "reject"]
Purpose = Literal["entry", "capture", "remote", "code", "cancel"]
Cause = Literal["allowed", "no-match", "spoof", "not-allowed", "no-sample", "busy", "fault"]
Side = Literal["pc", "door"]
"""Where an attempt is decided: on the site's PC, or by the standby on the door's own Pi."""
CardNumber = Annotated[str, Field(pattern=r"^[1-9][0-9]{0,63}$")]
"""A card's bits without their parity, as a decimal number."""


def new_token() -> str:
    return secrets.token_hex(16)


class Message(BaseModel):
    """The base of every message. Unknown fields are ignored, so that a later release can add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Trigger(Message):
    """Asks a door for an attempt."""

    id: Token = Field(default_factory=new_token)
    purpose: Purpose = "entry"
    """Only an administrator may ask for more than a plain entry. `cancel` ends the capture named in `after`."""
    claim: Token | None = None
    """The key of the one person to verify."""
    modality: Slug | None = None
    """What to capture; or, for an entry, the sensor that somebody has presented to."""
    seconds: float = Field(default=0, ge=0, le=60)
    """How much of a signal to capture."""
    after: Token | None = None
    """The sender's last attempt. If that is still live, it gives way: the person is starting again."""
    by_phone: bool = False
    """Somebody's own phone asks, which may be far from the door."""

    def displaces(self, live: "Trigger") -> bool:
        """Whether this is from somebody at the door, who goes before the phone that began the live attempt."""
        return live.by_phone and not self.by_phone

    def follows_start(self, live: "Trigger") -> bool:
        """Whether this is a screen's code, and the live attempt began with a screen's Start."""
        return (self.purpose, live.purpose) == ("code", "entry") and not (self.modality or live.modality)


class Attempt(Message):
    """A door's live attempt. It is repeated every second, for services that missed it."""

    id: Token
    trigger: Trigger
    remaining_s: float = Field(ge=0, le=600)
    repeated: bool = False
    fault: Text | None = None
    """Why the door could not open anyway."""
    decider: Side = "pc"
    """The only one that the door will obey."""
    continues: Token | None = None
    """An attempt whose decider went away. Sensors hand over again what they gave to that."""


class Frame(Message):
    """One picture or one stretch of signal."""

    encoding: Literal["grey8", "jpeg", "float32"]
    """Rows of bytes, a JPEG file, or little-endian floats with NaN for a gap."""
    data: bytes = Field(repr=False)
    width: int = Field(ge=0)
    """Pixels in a row; 0 for a signal."""
    scale: float = Field(gt=0)
    """Dots per inch, or samples per second."""


class Presentation(Message):
    """What a person presented to one sensor: one frame, or a camera's burst."""

    attempt: Token
    number: int = Field(ge=0)
    """Counts the tries within the attempt. Another follows only a refusal."""
    frames: tuple[Frame, ...] = Field(min_length=1, max_length=16)
    claim: Token | None = None
    """Copied from the attempt's trigger."""


class EarlySample(Presentation):
    """The first rows of a picture that is still arriving. It is sent once, and gets no feedback."""

    look: int = Field(ge=0)
    """Which of the fixed early looks it is."""


class Phone(Message):
    """Somebody's own phone, which may be far from the door."""

    owner: Token | None = None
    """The key of the person whose PIN was last right on it."""


class Credential(Message):
    """The card and the PIN that have been presented in an attempt. Only the first of each counts."""

    attempt: Token
    card: CardNumber | None = Field(default=None, repr=False)
    pin: Text | None = Field(default=None, repr=False)
    person: Text | None = None
    """The identifier that was typed before the PIN. After a card, none is needed."""
    phone: Phone | None = None
    """Where the PIN was typed, unless that was at the door."""


class Claim(Message):
    """Whom an attempt's card and PIN belong to. Samples are then compared with that person alone."""

    attempt: Token
    person: Token | None
    shown: tuple[Literal["card", "pin"], ...] = ()
    """Those that are right, so far."""
    refusal: Text | None = None
    """Why the attempt must end."""
    cause: Cause = "no-match"
    """Of a refusal."""
    closed_ways: tuple[Text, ...] = ()
    """As in `DoorMode`, which may be 2 s old: a card that comes just as the night begins must wait for its PIN."""
    wait_s: float = Field(default=0, ge=0)
    """After too many wrong tries, how long it is until another PIN would be checked."""


class Absence(Message):
    """Why a sensor has no sample for this attempt, and will have none."""

    attempt: Token
    cause: Literal["no-sample", "fault"]
    reason: Text


class Feedback(Message):
    """Whether a matcher could use a sample. It says nothing of whom the sample matched."""

    attempt: Token
    number: int
    algorithm: Slug
    refusal: Text | None = None
    """What the person can do better."""
    final: Literal["spoof", "busy", "fault"] | None = None
    """Set if another sample would not help."""
    algorithms: int = 1
    """How many serve this modality. The sensor waits to hear from each."""


class Candidate(Message):
    person: Token
    """The registry's key for the person, which no other person ever gets."""
    evidence: float = Field(ge=0, le=100)
    """-log10 of the chance that a stranger scores as high against this person."""
    revision: int
    """Of the templates that matched, so that the registry can refuse ones since replaced."""
    stands_in_for: Slug | None = None
    duress: bool = False
    """The template that fits best is of their finger or hand named `duress`. In an early look, nearly best will do."""


class Scores(Message):
    """A matcher's best candidates for one sample."""

    attempt: Token
    algorithm: Slug
    candidates: tuple[Candidate, ...] = Field(max_length=64)
    population: int = Field(ge=0)
    """How many people are enrolled, as the registry told the matcher."""
    wired: bool
    """Whether the sample was signed by one of the door's own sensors."""
    ms: float = 0
    """The matcher's own time."""


class EarlyScores(Scores):
    """A matcher's best candidates for an early look. They can open the door, and never count against anybody."""

    look: int = Field(ge=0)


class Override(Message):
    """Asks to open without biometrics. The attempt's id is the door's single-use challenge."""

    attempt: Token
    operator: Text | None = None
    """Who opens the door from afar; or else `person` and `code` as typed at the door. A visitor types no `person`."""
    person: Text | None = None
    code: Text | None = Field(default=None, repr=False)
    role: OperatorRole | None = None
    """The operator's, as in a `Call`."""


class Decision(Message):
    """The outcome of an attempt, for dashboards."""

    attempt: Token
    door: Slug
    outcome: Outcome
    cause: Cause
    reason: Text
    person: Text | None = None
    """The identifier that the person was enrolled under, if one was recognised."""
    name: Text | None = None
    evidence: dict[Slug, float] = Field(default_factory=dict)
    """Per modality, for the best candidate."""
    time: float
    """Seconds since 1970, by the decider's clock."""
    ms: float
    """Since the attempt began."""
    wait_s: float = Field(default=0, ge=0)
    """After too many wrong tries, how long it is until another PIN or code would be checked."""


class Command(Message):
    """Tells a door the outcome of its attempt. It is the only message that can open the door."""

    attempt: Token
    outcome: Outcome
    cause: Cause
    unlock_s: UnlockSeconds | None = None
    """A person's own time, if they have one."""


class Guidance(Message):
    """How a face is placed before a door's camera, for the door's buzzer or screen."""

    pose: Literal["none", "turned", "frontal"]
    advice: Literal["left", "right", "up", "down", "closer", "back"] | None = None
    """Which way the person should move."""
