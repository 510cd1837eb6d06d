"""What a trial found: its results file, its summary and its report."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from doorward.bus.errors import Problem
from doorward.lab.evaluation.blocks import Data
from doorward.lab.evaluation.outcomes import RELAXED, Confusion, Result
from doorward.lab.manifest import Manifest
from doorward.shared.readers.tables import read_table
from doorward.shared.readers.writers import write_table
from doorward.shared.site.policy import Policy

COLUMNS = ("attempt", "outcome", "person", "reason", "ms")


def write_results(path: Path, results: Sequence[Result]) -> None:
    write_table(path, COLUMNS, ((r.attempt, r.outcome, r.person, r.reason, round(r.ms, 1)) for r in results))


def read_results(path: Path, manifest: Manifest) -> list[Result]:
    """Reads a results file, joined to its manifest's truth. It holds no evidence, and its times are not read."""
    waiting = {attempt.id: attempt for attempt in manifest.attempts}
    results = []
    for row in read_table(path, COLUMNS[:3]):
        attempt, outcome = waiting.pop(row["attempt"], None), row["outcome"].casefold()
        if attempt is None:
            raise row.problem(f"attempt {row['attempt']!r} is listed twice, or is not in the manifest")
        if outcome not in ("accept", "reject"):
            raise row.problem(f"outcome must be accept or reject, not {row['outcome']!r}")
        person = row["person"] or None
        results.append(Result(attempt.id, outcome, person, "", 0, attempt.truth, attempt.group))
    if waiting:
        raise Problem(f"{path}: no result for attempt {next(iter(waiting))!r} of the manifest")
    return results


def trial_data(path: Path, manifest: Manifest) -> list[Data]:
    """What a trial was made from: its manifest, and the samples that this lists."""
    listed = [*manifest.enrolments.values(), *(attempt.files for attempt in manifest.attempts)]
    samples = [file for by_modality in listed for files in by_modality.values() for file in files]
    return [Data(path, [path]), Data(path.parent, samples)]


def write_report(
    path: Path,
    results: Sequence[Result],
    enrolled: int,
    policy: Policy | None = None,
    data: Sequence[Data] = (),
) -> None:
    """Writes paper C's report as a page. The rules that it compares all get the budget and floor of `policy`."""
    from doorward.lab.evaluation.page import publish
    from doorward.lab.papers import c

    publish(c.TITLE, [*c.report(results, enrolled, policy or Policy()), *data], path)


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
        f"({counts.intruders} of {counts.strangers} that must stay shut, "
        f"{counts.mistaken} as the wrong person).",
        soft_wrap=True,
    )
    if results:
        median, p95, p99, slowest = np.percentile([r.ms for r in results], [50, 95, 99, 100])
        console.print(
            f"Latency: median {median:.0f} ms, 95% {p95:.0f}, 99% {p99:.0f}, slowest {slowest:.0f}."
        )
