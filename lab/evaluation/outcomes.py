"""How attempts at a door ended, and how those endings are counted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

RELAXED = "A trial replays stills back to back, so the spoof check and the slow-down were off."


@dataclass(frozen=True)
class Result:
    attempt: str
    outcome: str
    """Either "accept" or "reject"."""
    person: str | None
    reason: str
    ms: float
    truth: str | None = None
    group: str | None = None
    evidence: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each modality and candidate, -log10 of the chance that a stranger matches that person as well."""

    @property
    def admitted(self) -> str | None:
        return self.person if self.outcome == "accept" else None


@dataclass(frozen=True)
class Confusion:
    let_in: int
    turned_away: int
    """Enrolled people for whom the door stayed shut."""
    mistaken: int
    """Enrolled people let in as somebody else. These are wrong openings too."""
    intruders: int
    kept_out: int

    @classmethod
    def of(cls, results: Sequence[Result]) -> "Confusion":
        cells = Counter((bool(r.truth), r.outcome == "accept", r.admitted == r.truth) for r in results)
        return cls(
            let_in=cells[True, True, True],
            turned_away=cells[True, False, False],
            mistaken=cells[True, True, False],
            intruders=cells[False, True, False] + cells[False, True, True],
            kept_out=cells[False, False, True],
        )

    @property
    def genuine(self) -> int:
        return self.let_in + self.turned_away + self.mistaken

    @property
    def strangers(self) -> int:
        return self.intruders + self.kept_out

    @property
    def wrong_openings(self) -> int:
        return self.intruders + self.mistaken
