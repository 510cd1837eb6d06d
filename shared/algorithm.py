"""What a matcher plugs in. The door, `compare` and `evaluate` all run algorithms through this one class."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from doorward.shared.calibration import Calibration
from doorward.shared.samples import Sample
from doorward.shared.stages import Stage

S = TypeVar("S", bound=Sample)
T = TypeVar("T", bound=tuple[Any, ...])

Learned = Mapping[str, NDArray[Any]]


class Algorithm(ABC, Generic[S, T]):
    """Turns samples of type `S` into templates of type `T`, and pairs of templates into scores.

    It is built with no arguments, and raises a `Problem` then if it lacks a model. `extract` is called
    from one thread at a time.
    """

    name: ClassVar[str]
    version: ClassVar[int]
    """Raise it when stored templates can no longer be compared with new ones."""
    scoring: ClassVar[int] = 1
    """Raise it when templates still compare but strangers may score higher, which outdates a site's calibration."""
    template_type: type[T]
    """A NamedTuple of numpy arrays, which doorward stores and sends."""
    calibration: Calibration
    learned: Learned = MappingProxyType({})
    """What `learn` returned. It may change scores but never templates, so relearning needs no enrolment."""
    takes_early_looks: ClassVar[bool] = False
    """Whether it can judge a picture's top rows. A spoof check forbids it: each look would be a try."""

    @abstractmethod
    def extract(self, sample: S) -> T:
        """Makes a sample's template, or raises a `Refusal` that the person can act on."""

    @abstractmethod
    def compare(self, enrolled: T, probe: T) -> float:
        """Scores a probe against an enrolled template. A higher score means more alike."""

    def extract_burst(self, frames: Sequence[S], *, spoof_check: bool) -> T:
        """One template from the frames of one presentation, so that more frames give no more tries."""
        return self.extract(frames[-1])

    def as_early_look(self, probe: T) -> T:
        """Notes that a probe is of a picture's top rows only, so that its score can allow for the rest."""
        return probe

    def index(self, enrolled: Sequence[T]) -> Callable[[T], NDArray[np.floating[Any]]]:
        """Prepares a search, which gives `compare`'s score for each template, or -inf where it skips one."""
        return lambda probe: np.array([self.compare(template, probe) for template in enrolled], np.float64)

    def combine(self, people: Sequence[Sequence[T]]) -> Sequence[Sequence[T]]:
        """Improves each template for a search, using its owner's others. It returns one for each, in order.

        One person's templates may be of different fingers, or by mistake of different people. Each still
        counts as one chance for a stranger, so `calibration` must hold for it. Nothing is stored.
        """
        return people

    def learn(self, people: Sequence[Sequence[T]]) -> Learned:
        """Fits whatever this algorithm learns to some people's templates."""
        return {}

    def explain(self, sample: S, other: S | None = None) -> list[Stage]:
        """Each stage of `sample`, and of its comparison with `other`."""
        return []

    def warm_up(self) -> None:
        """Compiles and loads now, so that the first person at the door does not wait for it."""


AnyAlgorithm = Algorithm[Any, Any]
