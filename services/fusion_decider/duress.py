"""Whose duress finger or hand an attempt has seen.

The alarm does not wait for the door to open: whoever threatens them may be the one in front of the camera.
"""

from math import log10

from doorward.bus.messages import Scores

FALSE_ALARM_RATE = 1e-4
"""How often a stranger's sample may raise the alarm by itself."""


class Duress:
    def __init__(self) -> None:
        self._heard: list[tuple[Scores, bool]] = []
        self._told: set[str] = set()

    def add(self, scores: Scores, *, decides: bool = True) -> None:
        """Takes scores that are paid for. A whole sample `decides`, and an early look only if it has met a way in."""
        if any(candidate.duress for candidate in scores.candidates):
            self._heard.append((scores, decides))

    def newly_found(self, *, claimed: str | None, recognised: str | None) -> set[str]:
        """Each person once: whom a way in has `recognised` by that sample, or whom it names surely enough by itself."""
        found = {
            one.person
            for scores, decides in self._heard
            for one in scores.candidates
            if one.duress
            and (
                (decides and one.person == recognised)
                or one.evidence >= _threshold(1 if one.person in (claimed, recognised) else scores.population)
            )
        } - self._told
        self._told |= found
        return found


def _threshold(population: int) -> float:
    return log10(max(population, 1) / FALSE_ALARM_RATE)
