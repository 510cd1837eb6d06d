"""What a sensor plugs in: a real driver, files, or a simulated device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from doorward.bus.errors import Problem
from doorward.bus.messages import Guidance
from doorward.shared.samples import Sample

if TYPE_CHECKING:
    from doorward.shared.site.settings import Door

OnLook = Callable[[int, Sample], None]
"""Takes a position in `doorward.shared.looks.EARLY`, and that much of a picture."""


class DeviceFault(Problem):
    """A device is unplugged, silent or sending rubbish. The text says what to check."""


class SourceOptions(BaseModel):
    """A source's own keys in its `[doors.DOOR.sensors.MODALITY]` table."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def check_door(self, door: "Door", modality: str) -> None:
        """Raises a `Problem` if the source cannot serve this door with these options."""


OptionsT = TypeVar("OptionsT", bound=SourceOptions)


class Source(ABC, Generic[OptionsT]):
    """Gives a sensor its samples. One thread calls `open`, then `sense` again and again, and `capture` when wanted.

    Every call returns or raises `DeviceFault` within a deadline. After a fault the source is closed and
    opened again until the device is back.
    """

    options_type: type[OptionsT]
    modalities: ClassVar[tuple[str, ...]] = ()
    """Those that it takes samples of. With none, it serves any."""
    poll_s: ClassVar[float] = 0.1
    """The pause between calls of `sense` while nobody is at the door."""
    must_lift: ClassVar[bool] = False
    """Whether `sense` must turn false before the same presentation can give another sample."""
    can_retry: ClassVar[bool] = True
    """Whether a refused sample is worth following with another."""
    notice: str = ""
    """Why a device that works does so less well than it could, and what to do. The service's status shows it."""

    def __init__(self, modality: str, options: OptionsT) -> None:
        self.modality = modality
        self.options = options

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def sense(self) -> bool:
        """Whether somebody is presenting something now. It is quick, and does not wait for them."""

    @abstractmethod
    def capture(self) -> Sequence[Sample]:
        """What `sense` last saw, or something newer: one sample, or a camera's burst of frames.

        A stream gives all that it has gathered since `forget`. May raise a `Refusal`.
        """

    def capture_with_looks(self, on_look: OnLook) -> Sequence[Sample]:
        """As `capture`. A source whose picture arrives slowly also hands over its first rows on the way."""
        return self.capture()

    def want(self, is_wanted: bool) -> None:
        """Hears before each `sense` whether an attempt wants a sample, for a device that may not stay on."""

    def guidance(self) -> Guidance | None:
        """How the face that `sense` last saw is placed, for tones and spoken directions."""
        return None

    @abstractmethod
    def forget(self) -> None:
        """Drops all that is held. It is called when an attempt ends."""

    @abstractmethod
    def close(self) -> None:
        """Lets go of the device. It is safe to call at any time, also after a failed `open`."""
