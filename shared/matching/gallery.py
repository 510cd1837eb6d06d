"""The enrolled templates of one algorithm, searchable by person."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from doorward.shared.algorithm import Algorithm, T

CANDIDATES = 16


class Gallery(Generic[T]):
    """Gives evidence per person, which does not depend on who else is enrolled.

    The algorithm combines each person's templates. The best of k is k chances for a stranger, and costs log10(k).
    """

    def __init__(self, algorithm: Algorithm[Any, T], people: Mapping[str, Sequence[T]]) -> None:
        self._algorithm = algorithm
        self._names = [person for person, templates in people.items() if templates]
        combined = algorithm.combine([people[person] for person in self._names])
        self._people = dict(zip(self._names, combined, strict=True))
        self._counts = np.array([len(templates) for templates in self._people.values()], np.intp)
        self._starts = np.cumsum(self._counts) - self._counts
        flat = [template for templates in self._people.values() for template in templates]
        self._score_all = algorithm.index(flat) if flat else None

    def identify(self, probe: T, most: int = CANDIDATES) -> dict[str, float]:
        """Searches everybody, and gives the evidence for the best candidates, best first."""
        if self._score_all is None:
            return {}
        best = np.fmax.reduceat(self._score_all(probe), self._starts)
        top = np.argpartition(-best, min(most, len(best)) - 1)[:most]
        evidence = self._algorithm.calibration.evidence(best[top]) - np.log10(self._counts[top])
        return {self._names[top[n]]: float(evidence[n]) for n in np.argsort(-evidence) if evidence[n] > 0}

    def verify(self, probe: T, person: str) -> dict[str, float]:
        """Gives the evidence for one claimed person, in the same form as `identify`."""
        templates = self._people.get(person)
        if not templates:
            return {}
        evidence = float(self._evidence(probe, person).max() - np.log10(len(templates)))
        return {person: evidence} if evidence > 0 else {}

    def nearest(self, probe: T, person: str, within: float) -> set[int]:
        """The positions of the person's templates whose evidence is `within` so much of their best."""
        evidence = self._evidence(probe, person)
        return set(np.flatnonzero(evidence >= evidence.max() - within).tolist())

    def _evidence(self, probe: T, person: str) -> NDArray[np.float64]:
        scores = [self._algorithm.compare(template, probe) for template in self._people[person]]
        return self._algorithm.calibration.evidence(scores)
