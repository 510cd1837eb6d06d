"""Thresholds that follow from a door's false-accept budget and the number of people enrolled.

Evidence is -log10 of a false-match rate, so a stranger's evidence is exponentially distributed, and a sum
over independent modalities is gamma distributed.
"""

from functools import lru_cache
from math import comb, exp, factorial, log, log10

from doorward.shared.policy import HEART_SIGNALS, Policy


@lru_cache(maxsize=256)
def support_threshold(policy: Policy, population: int) -> float:
    """The evidence with which one modality supports a person."""
    floor = -log10(policy.floor)
    if policy.rule == "scores":
        return floor
    ways = max(population, 1) * comb(len(policy.require), policy.votes)
    independent_votes = max(policy.votes - (set(policy.require) >= HEART_SIGNALS), 1)
    return max(floor, log10(ways / policy.budget) / independent_votes)


@lru_cache(maxsize=256)
def total_threshold(policy: Policy, population: int) -> float:
    """The summed evidence that the `scores` rule needs, given that each required modality gives support.

    It counts every modality of the door, present or not, so a missing one never lowers the bar.
    """
    floors = -log10(policy.floor) * len(set(policy.require) - HEART_SIGNALS)
    terms = len({"heart" if modality in HEART_SIGNALS else modality for modality in policy.modalities})
    allowed = policy.budget / max(population, 1) * 10**floors
    return floors + _gamma_quantile(terms, allowed) / log(10)


def _gamma_quantile(terms: int, tail: float) -> float:
    """The value that a sum of unit exponentials passes with chance `tail`.

    Bisection, as scipy would be the decider's only heavy dependency.
    """
    if tail >= 1:
        return 0.0
    low, high = 0.0, 200.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        chance = exp(-middle) * sum(middle**n / factorial(n) for n in range(terms))
        low, high = (middle, high) if chance > tail else (low, middle)
    return high
