"""How a matcher turns a presentation into a template: through checks that no algorithm can leave out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from doorward.shared.algorithm import AnyAlgorithm
from doorward.shared.samples import Sample


@dataclass(frozen=True)
class SampleUse:
    """Why a template is wanted, which decides the checks that its sample must pass."""

    spoof_check: bool
    enrolment: bool = False
    try_number: int | None = None
    """At a door, how many samples the sensor has already sent in this attempt."""
    settles: Callable[[Any], bool] | None = None
    """At a door, whether a quick template leaves no doubt, so that it may stand for the careful one."""

    @property
    def is_at_a_door(self) -> bool:
        return self.try_number is not None


class Screening:
    """Stands between a matcher and its algorithm. A modality with checks of its own has a subclass.

    It is built when the matcher starts, and raises a `Problem` then if a check lacks its model.
    """

    has_quick_templates = False
    """Whether it ever asks `SampleUse.settles`."""

    def __init__(self, algorithm: AnyAlgorithm, *, throwaway: bool) -> None:
        self.algorithm = algorithm
        self.throwaway = throwaway

    def extract(self, frames: Sequence[Sample], use: SampleUse) -> Any:
        """The algorithm's template of these frames, or a `Refusal`."""
        return self.algorithm.extract_burst(list(frames), spoof_check=use.spoof_check)
