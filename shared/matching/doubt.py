"""When a quick template is so clearly one person's that a more careful one could not change a door's decision."""

from collections.abc import Iterable, Mapping
from math import log10

from doorward.shared.site.policy import HEART_SIGNALS, Policy
from doorward.shared.site.thresholds import support_threshold, total_threshold

MARGIN = 2.0
"""Of evidence. A stranger gets this far past a threshold a hundred times more seldom than to it."""
QUICK_COST = log10(1 + 10**-MARGIN)
"""That hundredth is one more chance for a stranger. Every template pays for it, where a quick one could have served."""


def leaves_no_doubt(evidence: Mapping[str, float], policies: Iterable[Policy], population: int) -> bool:
    """Whether one person has far more than any of a door's policies can ask of a modality, and nobody else enough."""
    enough = max((_enough(policy, population) for policy in policies), default=float("inf"))
    best, second, *_ = [*sorted(evidence.values(), reverse=True), 0.0, 0.0]
    return best >= enough + MARGIN and second < enough


def _enough(policy: Policy, population: int) -> float:
    """The evidence that suffices from one modality, even if the others give only their least support."""
    support = support_threshold(policy, population)
    if policy.rule != "scores":
        return support
    others = len(set(policy.require) - HEART_SIGNALS) - 1
    return max(support, total_threshold(policy, population) - others * support)
