"""What a trial found: its results file and its summary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from doorward.shared.tables import write_table

COLUMNS = ("attempt", "outcome", "person", "reason", "ms")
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


def write_results(path: Path, results: Sequence[Result]) -> None:
    write_table(path, COLUMNS, ((r.attempt, r.outcome, r.person, r.reason, round(r.ms, 1)) for r in results))


def print_summary(results: Sequence[Result]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(RELAXED, soft_wrap=True)
    reasons = Counter(r.reason for r in results if r.truth and r.outcome != "accept")
    for reason, count in reasons.most_common(5):
        console.print(f"Enrolled but turned away, {count}: {reason}", soft_wrap=True)

    counts = Confusion.of(results)
    table = Table("", "let in", "wrong opening", "turned away", title="Confusion matrix")
    table.add_row("should open", str(counts.let_in), str(counts.mistaken), str(counts.turned_away))
    table.add_row("must stay shut", "", str(counts.intruders), str(counts.kept_out))
    console.print(table)
    console.print(
        f"Let in: {counts.let_in} of {counts.genuine}. Wrong openings: {counts.wrong_openings} "
        f"({counts.intruders} of {counts.strangers} that must stay shut, {counts.mistaken} as the wrong person).",
        soft_wrap=True,
    )
    if results:
        median, p95, p99, slowest = np.percentile([r.ms for r in results], [50, 95, 99, 100])
        console.print(
            f"Latency: median {median:.0f} ms, 95% {p95:.0f}, 99% {p99:.0f}, slowest {slowest:.0f}."
        )
