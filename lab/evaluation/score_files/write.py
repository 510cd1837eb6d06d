"""Writes scores for doorward to read back, or for pyeer and bob. In every format, higher means more alike."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doorward.bus.errors import Problem
from doorward.lab.evaluation import compare
from doorward.lab.evaluation.rates import REFUSED, Floats
from doorward.lab.evaluation.scored import Scored
from doorward.shared.readers.writers import write_table

_ROWS_AT_ONCE = 100_000


def files_of(path: Path, style: str) -> list[Path]:
    """The files that writing to `path` in this format makes."""
    if style not in WRITERS:
        raise Problem(f"no format {style!r}; choose from {', '.join(WRITERS)}")
    if style == "bob" and path.suffix != ".csv":
        raise Problem(f"{path}: bob knows this format by its name, which must end in .csv")
    if style == "pyeer":
        return [path.with_stem(f"{path.stem}-{side}") for side in ("genuine", "impostor")]
    return [path]


def _ours(path: Path, scored: Scored) -> None:
    """`compare`'s columns and `same`, so that the file is also a pair list, and then what the figures need."""
    pairs, names, scores = scored.pairs, scored.names, scored.scores
    columns: dict[str, NDArray[Any]] = {"same": pairs.same.view(np.int8)}
    if scored.owners:
        owners = np.array(scored.owners, object)
        columns |= {"enrol_person": owners[pairs.enrol], "probe_person": owners[pairs.probe]}
    if scored.evidence:
        columns["stated_evidence"] = np.where(scores == REFUSED, np.nan, scored.evidence(_floored(scores)))
    if pairs.fold is not None:
        columns["lfw_fold"] = pairs.fold
    if not names:
        write_table(path, ("score", *columns), _rows(scores, *columns.values()))
        return

    def row(enrol: str, probe: str, score: float, *rest: object) -> tuple[object, ...]:
        reasons = scored.refused_enrolled.get(enrol), scored.refused_probes.get(probe)
        return *compare.scored_pair(enrol, probe, score, *reasons), *rest

    rows = _rows(pairs.enrol, pairs.probe, scores, *columns.values())
    write_table(path, (*compare.COLUMNS, *columns), (row(names[a], names[b], *rest) for a, b, *rest in rows))


def _pyeer(path: Path, scored: Scored) -> None:
    scores, same = _floored(scored.scores), scored.pairs.same
    for file, side in zip(files_of(path, "pyeer"), (same, ~same), strict=True):
        _write_lines(file, _rows(scores[side]))


def _bob_measure(path: Path, scored: Scored) -> None:
    _write_lines(path, _rows(np.where(scored.pairs.same, 1, -1), _floored(scored.scores)))


def _bob(path: Path, scored: Scored) -> None:
    """bob.bio's CSV, in which a pair is genuine if its subjects are equal.

    Subjects are numbered, since bob reads a name such as NA as no name.
    """
    pairs, person = scored.pairs, scored.person()
    if person is None or not np.array_equal(person[pairs.enrol] == person[pairs.probe], pairs.same):
        raise Problem(f"{scored.dataset}: bob's CSV needs to know whose each score is; use bob-measure")
    names = np.array(scored.names or scored.owners, object)
    columns = ("bio_ref_subject_id", "bio_ref_template_id", "probe_subject_id", "probe_template_id", "score")
    sides = (column[side] for side in (pairs.enrol, pairs.probe) for column in (person, names))
    write_table(path, columns, _rows(*sides, _floored(scored.scores)))


WRITERS: dict[str, Callable[[Path, Scored], None]] = {
    "csv": _ours,
    "pyeer": _pyeer,
    "bob": _bob,
    "bob-measure": _bob_measure,
}


def _floored(scores: Floats) -> Floats:
    """Gives refused pairs a number below every score, so that other tools count them as we do."""
    known = scores[scores != REFUSED]
    floor = known.min() - (np.ptp(known) / 10 or 1) if len(known) else 0
    return np.where(scores == REFUSED, floor, scores)


def _rows(*columns: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        yield from zip(*(column[start : start + _ROWS_AT_ONCE].tolist() for column in columns), strict=True)


def _write_lines(path: Path, rows: Iterable[tuple[float, ...]]) -> None:
    with path.open("w", encoding="ascii") as file:
        file.writelines(" ".join(map(repr, row)) + "\n" for row in rows)
