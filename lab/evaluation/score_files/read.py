"""From a file of any matcher's scores to scored comparisons. What a file leaves in doubt is refused."""

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from doorward.bus.errors import Problem
from doorward.lab.evaluation.evaluate import check_pairs
from doorward.lab.evaluation.pair_lists import owners_of
from doorward.lab.evaluation.protocols import Pairs
from doorward.lab.evaluation.rates import REFUSED, Curve, Floats, Indices
from doorward.lab.evaluation.score_files.columns import DISTANCE
from doorward.lab.evaluation.score_files.people import genuine_pairs, one_owner, owners_by_name, samples_of
from doorward.lab.evaluation.score_files.table import ScoreTable, read_columns
from doorward.lab.evaluation.scored import Scored


@dataclass(frozen=True)
class ScoreOptions:
    """What the user has said of their files."""

    distances: bool | None = None
    column: str | None = None
    pattern: str | None = None


def read_scores(path: Path, options: ScoreOptions) -> Scored:
    """Reads a file with a row for each comparison, genuine or not."""
    table = read_columns(path, options.column)
    samples, layout = samples_of(table), table.layout
    if "same" not in table.texts and samples.owners is None:
        rule, owners = owners_by_name(table, samples.names, options.pattern)
        samples, layout = replace(samples, owners=owners), f"{layout}; people by {rule}"
    pairs = Pairs(samples.enrol, samples.probe, genuine_pairs(table, samples), _folds(table))
    advice = ", which --pattern can change" if "people by" in layout else ""
    check_pairs(pairs, f"{path} ({layout}{advice})")
    if samples.names and samples.owners is None:
        owners = owners_of(samples.names, pairs, options.pattern)
        if np.array_equal(one_owner(owners, samples), pairs.same):
            samples = replace(samples, owners=owners)
    scored = Scored(
        algorithm=path.stem,
        dataset=str(path),
        layout=layout,
        protocol="scores",
        pairs=pairs,
        scores=table.numbers["score"],
        names=samples.names,
        owners=samples.owners,
    )
    if samples.names and (own := int(np.sum(pairs.enrol == pairs.probe))):
        scored.notes.append(
            f"{path}: {own:,} pairs compare a sample with itself, which flatters the error rates."
        )
    return _with_our_columns(_oriented(scored, [table], options.distances), table)


def read_two_lists(genuine: Path, impostor: Path, options: ScoreOptions) -> Scored:
    """Reads genuine scores from one file and impostors' from another, as pyeer keeps them."""
    tables = [read_columns(path, options.column, labelled=True) for path in (genuine, impostor)]
    same = np.repeat([True, False], [len(table.lines) for table in tables])
    nobody = np.zeros(len(same), np.int32)
    scored = Scored(
        algorithm=genuine.stem,
        dataset=f"{genuine} and {impostor}",
        layout="a genuine and an impostor list",
        protocol="scores",
        pairs=Pairs(nobody, nobody, same),
        scores=np.concatenate([table.numbers["score"] for table in tables]),
        names=None,
        owners=None,
    )
    return _oriented(scored, tables, options.distances)


def _folds(table: ScoreTable) -> Indices | None:
    folds = table.texts.get("fold")
    return folds.of_row if folds and len(folds.distinct) > 1 else None


def _oriented(scored: Scored, tables: list[ScoreTable], distances: bool | None) -> Scored:
    """Makes higher mean more alike. Unless the user has said which way the scores run, they must bear it out."""
    said = distances is not None or "evidence" in tables[0].numbers
    if distances is None:
        distances = any(DISTANCE.search(table.score_heading) for table in tables)
    for table in tables:
        if (endless := table.numbers["score"] == (-np.inf if distances else np.inf)).any():
            fix = "give it a finite value" if said else "if these are distances, add --distances"
            raise table.problem(endless.argmax(), f"a score is infinitely good; {fix}")
        negative = np.isfinite(table.numbers["score"]) & (table.numbers["score"] < 0)
        if distances and len(codes := np.unique(table.numbers["score"][negative])) == 1 and codes[0] <= -1:
            raise table.problem(negative.argmax(), f"a distance of {codes[0]:g}; for a failure, write NaN")
    known = np.isfinite(scored.scores)
    if not known.any():
        raise Problem(f"{scored.dataset}: holds no score")
    scores: Floats = np.where(known, -scored.scores if distances else scored.scores, REFUSED)
    genuine, impostor = scores[known & scored.pairs.same], scores[known & ~scored.pairs.same]
    notes = [*scored.notes]
    if len(genuine) and len(impostor) and Curve(genuine, impostor).area() < 0.5:
        kind = "distances" if distances else "similarities"
        doubt = f"{scored.dataset}: read as {kind}, genuine pairs are less alike than impostors"
        if not said:
            truth = "the labels" if "same" in tables[0].texts else "who is who"
            if "people by" in (scored.layout or ""):
                truth += f" ({scored.layout}), and if need be give a --pattern"
            raise Problem(f"{doubt}; say which they are with --distances or --similarities, or check {truth}")
        notes.append(f"{doubt}, which is worse than chance.")
    if missing := int(np.sum(~known)):
        notes.append(f"{scored.dataset}: {missing:,} pairs have no score, and count as not matching.")
    return replace(scored, scores=scores, distances=distances, notes=notes)


def _with_our_columns(scored: Scored, table: ScoreTable) -> Scored:
    """Adds what only doorward's own files hold: why samples were refused, and what the calibration stated."""
    if (reasons := table.texts.get("reason")) and scored.names:
        rows = np.flatnonzero(scored.scores == REFUSED)
        for side, sample, refused in (
            ("enrol", scored.pairs.enrol, scored.refused_enrolled),
            ("probe", scored.pairs.probe, scored.refused_probes),
        ):
            whys = [
                re.search(rf"(?:^|; ){side}: (.*?)(?:; probe: |$)", reason) for reason in reasons.distinct
            ]
            for index, code in set(zip(sample[rows].tolist(), reasons.of_row[rows].tolist(), strict=True)):
                if why := whys[code]:
                    refused[scored.names[index]] = why[1]
    if (evidence := table.numbers.get("evidence")) is None or not (known := np.isfinite(evidence)).any():
        return scored
    scores, first = np.unique(scored.scores[known], return_index=True)
    return replace(scored, evidence=partial(np.interp, xp=scores, fp=evidence[known][first]))
