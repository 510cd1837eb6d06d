"""Everything that decides what a door screen shows and says."""

from dataclasses import dataclass, field
from typing import Literal

from doorward.bus.messages import Cause, Guidance, Purpose
from doorward.bus.reports import DoorState
from doorward.services.console.steps import Steps
from doorward.shared.site.settings import Door

CameraFault = Literal["refused", "missing", "insecure", "unanswered", "stopped"]


@dataclass(frozen=True)
class Progress:
    """An attempt that this screen takes part in."""

    id: str
    purpose: Purpose = "entry"
    begun_with: str | None = None
    """The sensor that somebody presented to, if no screen began it. For an enrolment, what is being captured."""
    steps: Steps = field(default_factory=Steps)
    advice: tuple[tuple[str, str], ...] = ()
    """For each modality whose last sample could not be used, why."""
    has_card: bool = False
    camera: str | None = None
    guidance: Guidance | None = None


@dataclass(frozen=True)
class Ending:
    """An attempt of this screen's that has just ended."""

    id: str
    purpose: Purpose = "entry"
    begun_with: str | None = None
    cause: Cause | None = None
    """None until the decision is heard."""
    age_s: float = 0


@dataclass(frozen=True)
class Situation:
    door: Door
    personal: bool
    link: Literal["up", "lost", "unpaired"] = "up"
    state: DoorState | None = None
    """None while the door is offline."""
    decider: Literal["pc", "door", "nobody"] = "pc"
    closed_ways: tuple[str, ...] = ()
    broken_ways: tuple[str, ...] = ()
    """Those whose sensor or matcher is out of order."""
    progress: Progress | None = None
    ending: Ending | None = None
    is_taken: bool = False
    """Another screen has the door's attempt."""
    is_taken_by_phone: bool = False
    pause_s: float = 0
    """What is left of the door's pause, or else of its pause for phones."""
    blocked_s: float = 0
    """What is left of a block on the PIN or code that was typed last."""
    camera_fault: CameraFault | None = None
