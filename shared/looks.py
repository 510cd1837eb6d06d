"""Early looks at a picture that arrives slowly, row by row, and what each costs.

Each look is one more chance for a stranger. So the looks and the whole picture divide one chance between them,
in fixed shares (the union bound). The sensor, the decider and the lab all go by this table.
"""

from math import log10
from typing import TYPE_CHECKING, NamedTuple, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Evidence = TypeVar("Evidence", float, "NDArray[np.floating]")

PART_FACTOR = 0.7
"""Strangers score higher on a part than on the whole, and more so at rarer scores. docs/policy.md has the fit."""


class Look(NamedTuple):
    part: float
    """Of the picture's rows, from the top."""
    share: float
    """Of the chance that a stranger is allowed."""

    def rows(self, height: int) -> int:
        return round(self.part * height)

    @property
    def factor(self) -> float:
        """Corrects evidence from a calibration that was fitted on whole pictures."""
        return PART_FACTOR if self.part < 1 else 1

    @property
    def cost(self) -> float:
        """The evidence that it then loses."""
        return -log10(self.share)

    def paid(self, evidence: Evidence) -> Evidence:
        """What is left of a matcher's evidence, which may be less than none."""
        return evidence * self.factor - self.cost


EARLY = tuple(Look(sixteenths / 16, 0.04) for sixteenths in range(8, 13))
"""Messages name them by position, so their order and shares are part of the bus's format."""
WHOLE = Look(1, 1 - sum(look.share for look in EARLY))
