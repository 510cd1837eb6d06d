"""`doorward compare`: two samples, or a list of pairs."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from doorward.bus.errors import Problem
from doorward.lab.evaluation.rates import REFUSED, Indices
from doorward.lab.evaluation.scoring import Extracted, Matcher
from doorward.lab.evaluation.wording import one_in
from doorward.lab.manifest import listed_path
from doorward.shared.readers.tables import read_table

COLUMNS = ("enrol", "probe", "score", "reason")
_NO_SCORE = "the algorithm gave these two no score"

ScoredPair = tuple[str, str, float | None, str]


@dataclass(frozen=True)
class Verdict:
    algorithm: str
    score: float
    false_match_rate: float
    """How often a stranger scores as high, by the algorithm's calibration."""
    extrapolated: bool
    """Whether that rate is beyond what the calibration's data could show."""
    match: bool
    match_at: float

    def __str__(self) -> str:
        rate = f"about {one_in(self.false_match_rate)}" + " (extrapolated)" * self.extrapolated
        return (
            f"score {self.score:.6g} ({self.algorithm})\n"
            f"stated false-match rate: {rate}\n"
            f"{'match' if self.match else 'no match'}, "
            f"where a match needs {one_in(self.match_at)} or rarer"
        )


def compare_two(matcher: Matcher, enrol: Path, probe: Path, match_at: float) -> Verdict:
    templates = []
    for path, as_probe in ((enrol, False), (probe, True)):
        [[extracted]] = matcher.extract([path], as_probes=as_probe)
        if isinstance(extracted, str):
            raise Problem(f"{path}: {extracted}")
        templates.append(extracted)
    score = float(matcher.algorithm.compare(*templates))
    if not np.isfinite(score):
        raise Problem(f"{enrol} and {probe}: {_NO_SCORE}")
    calibration = matcher.algorithm.calibration
    evidence = float(calibration.evidence(score))
    _, last_measured = calibration.knots[-2]  # The last knot only sets the tail's slope.
    rate = 10**-evidence
    return Verdict(matcher.name, score, rate, evidence > last_measured, rate <= match_at, match_at)


def read_pairs(path: Path) -> list[tuple[str, str]]:
    return [(row["enrol"], row["probe"]) for row in read_table(path, COLUMNS[:2])]


def compare_list(matcher: Matcher, folder: Path, pairs: list[tuple[str, str]]) -> list[ScoredPair]:
    """Scores every pair of a list in `folder`, in order. Each file is read once, however often it is listed."""
    enrol_names, probe_names = [enrol for enrol, _ in pairs], [probe for _, probe in pairs]
    if matcher.liveness:
        enrolled = _extract(matcher, folder, enrol_names, as_probes=False)
        probes = _extract(matcher, folder, probe_names, as_probes=True)
    else:
        enrolled = probes = _extract(matcher, folder, enrol_names + probe_names, as_probes=False)
    rows, columns = _places(enrolled, enrol_names), _places(probes, probe_names)
    scores = matcher.score([*enrolled.values()], [*probes.values()], rows, columns)
    return [
        scored_pair(enrol, probe, score, enrolled[enrol], probes[probe])
        for (enrol, probe), score in zip(pairs, scores.tolist(), strict=True)
    ]


def scored_pair(enrol: str, probe: str, score: float, *extracted: Extracted | None) -> ScoredPair:
    """A row of results, given what each of the two samples yielded."""
    if score != REFUSED:
        return enrol, probe, score, ""
    reasons = [
        f"{side}: {why}" for side, why in zip(COLUMNS, extracted, strict=False) if isinstance(why, str)
    ]
    return enrol, probe, None, "; ".join(reasons) or _NO_SCORE


def _extract(matcher: Matcher, folder: Path, names: list[str], *, as_probes: bool) -> dict[str, Extracted]:
    distinct = [name for name in dict.fromkeys(names) if name]
    results = matcher.extract([listed_path(folder, name) for name in distinct], as_probes=as_probes)
    return {name: whole for name, [whole] in zip(distinct, results, strict=True)} | {"": "no file is named"}


def _places(known: Iterable[str], names: list[str]) -> Indices:
    place = {name: index for index, name in enumerate(known)}
    return np.array([place[name] for name in names], np.int32)
