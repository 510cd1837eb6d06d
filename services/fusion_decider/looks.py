"""What the early looks of one attempt say, and their payment from the budget."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from doorward.bus.messages import Absence, EarlyScores, Feedback, Scores
from doorward.shared.looks import EARLY, WHOLE, Look


def paid(scores: Scores, look: Look) -> Scores:
    """The same scores, less what this look costs."""
    left = (one.model_copy(update={"evidence": max(look.paid(one.evidence), 0)}) for one in scores.candidates)
    return scores.model_copy(update={"candidates": tuple(left)})


class Looks:
    """The door's settings say which `modalities` have early looks, so a sensor cannot talk its way out of paying.

    Each look is scored once by each algorithm, whatever is sent under its number later.
    """

    def __init__(self, modalities: Collection[str], algorithms: Mapping[str, Sequence[str]]) -> None:
        self._modalities, self._algorithms = modalities, algorithms
        self._heard: dict[tuple[str, int], dict[str, Scores]] = defaultdict(dict)
        self._overtaken: set[str] = set()

    def add(self, modality: str, scores: EarlyScores) -> Scores | None:
        """Gives it back paid for, or None if it has no share left."""
        is_paid_for = modality in self._modalities and scores.look < len(EARLY)
        if not is_paid_for or scores.algorithm not in self._algorithms.get(modality, ()):
            return None
        heard = self._heard[modality, scores.look]
        if scores.algorithm in heard:
            return None
        heard[scores.algorithm] = paid(scores, EARLY[scores.look])
        return heard[scores.algorithm]

    def settle(self, modality: str, message: Scores | Feedback | Absence) -> Scores | Feedback | Absence:
        """Takes any word of the whole picture, which ends its early looks. Gives it back, paid for."""
        self._overtaken.add(modality)
        return (
            paid(message, WHOLE) if isinstance(message, Scores) and modality in self._modalities else message
        )

    def fullest(self) -> list[tuple[str, Scores]]:
        """Each modality's last look that every algorithm has scored: one that has not could know a rival."""
        latest = {
            modality: said
            for (modality, _), said in sorted(self._heard.items())
            if modality not in self._overtaken and len(said) == len(self._algorithms[modality])
        }
        return [(modality, scores) for modality, said in latest.items() for scores in said.values()]
