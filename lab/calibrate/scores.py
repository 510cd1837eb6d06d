"""Compares a site's enrolled people with each other, within a bound on the work."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doorward.shared.algorithm import AnyAlgorithm

MAX_COMPARISONS = 200_000
MAX_PEOPLE = isqrt(2 * MAX_COMPARISONS)
MAX_TEMPLATES = 4

People = Sequence[Sequence[Any]]
"""Each person's templates."""


@dataclass(frozen=True)
class Scores:
    strangers: NDArray[np.float64]
    pairs: NDArray[np.intp]
    """For each stranger score, the two people."""
    own: NDArray[np.float64]
    """Each person's first template against their others."""
    people: int

    def without(self, pairs: NDArray[np.intp]) -> "Scores":
        code = np.array([self.people, 1])
        kept = ~np.isin(self.pairs @ code, pairs @ code)
        return Scores(self.strangers[kept], self.pairs[kept], self.own, self.people)


def score(algorithm: AnyAlgorithm, people: People) -> Scores:
    """More people tell more than more templates of each, so it is the templates that give way."""
    each = min(MAX_PEOPLE // len(people), MAX_TEMPLATES)
    templates = [template for person in people for template in person[:each]]
    owners = np.repeat(np.arange(len(people)), [len(person[:each]) for person in people])
    strangers, pairs = [], []
    for number, person in enumerate(people[1:], 1):
        earlier = owners[owners < number]
        for probe in person[:each]:
            # Not `index`, which may skip some: a claimed person is always compared.
            strangers += [algorithm.compare(enrolled, probe) for enrolled in templates[: len(earlier)]]
            pairs.append(np.column_stack([earlier, np.full_like(earlier, number)]))
    own = [algorithm.compare(person[0], other) for person in people for other in person[1:MAX_TEMPLATES]]
    floor = algorithm.calibration.knots[0][0]
    finite = (
        np.nan_to_num(np.array(s, np.float64), nan=floor, neginf=floor, posinf=floor)
        for s in (strangers, own)
    )
    return Scores(next(finite), np.concatenate(pairs), next(finite), len(people))
