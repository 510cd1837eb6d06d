"""Data sets that come with their own list of comparisons: a pairs.csv, or LFW's pairs.txt."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from doorward.bus.errors import Problem
from doorward.lab.evaluation.datasets import Dataset, find_owners, natural
from doorward.lab.evaluation.protocols import Pairs
from doorward.shared.readers.tables import MAX_BYTES, NO, YES, Row, read_table
from doorward.shared.readers.text import Text, read_bytes

_SAME = {
    **dict.fromkeys((*YES, "+1", "same", "genuine", "mated", "target"), True),
    **dict.fromkeys((*NO, "-1", "different", "impostor", "imposter"), False),
    **dict.fromkeys(("nonmated", "non-mated", "nontarget", "non-target"), False),
}

_Listed = tuple[str, str, bool]


def read_pairs_csv(path: Path, pattern: str | None = None) -> tuple[Dataset, Pairs]:
    """Reads a list with the columns `enrol,probe,same`, whose paths are relative to the list."""
    listed = [
        (_file(row, "enrol"), _file(row, "probe"), _same(row))
        for row in read_table(path, ("enrol", "probe", "same"))
    ]
    files, pairs = _numbered(listed)
    return Dataset(path.parent, files, owners_of(files, pairs, pattern), path.name), pairs


def read_lfw_pairs(path: Path, root: Path) -> tuple[Dataset, Pairs]:
    """Reads LFW's list: a line of counts, then `name n1 n2` for one person and `name1 n1 name2 n2` for two."""
    text = Text(str(path), read_bytes(path, MAX_BYTES))
    lines = [(number, words) for number, line in enumerate(text.lines(), 1) if (words := line.split())]
    match lines[0][1] if lines else []:
        case [folds, each] if folds.isdecimal() and each.isdecimal():
            fold_count, fold_size = int(folds), 2 * int(each)
        case [each] if each.isdecimal():  # LFW's development lists have no folds.
            fold_count, fold_size = 1, 2 * int(each)
        case _:
            raise Problem(f"{path}: LFW's list starts with its counts of folds and pairs, as in '10 300'")
    listed = [_lfw_pair(words, f"{path}, line {number}") for number, words in lines[1:]]
    if len(listed) != (promised := fold_count * fold_size):
        raise Problem(f"{path}: its first line promises {promised} pairs, but it has {len(listed)}")
    files, pairs = _numbered(listed)
    fold = np.repeat(np.arange(fold_count, dtype=np.int32), fold_size) if fold_count > 1 else None
    owners = [name.partition("/")[0] for name in files]
    return Dataset(root, files, owners, path.name), Pairs(pairs.enrol, pairs.probe, pairs.same, fold)


def _lfw_pair(words: Sequence[str], place: str) -> _Listed:
    if len(words) == 3:
        words = [words[0], words[1], words[0], words[2]]
    if len(words) != 4 or not (words[1].isdecimal() and words[3].isdecimal()):
        raise Problem(f"{place}: expected 'name n1 n2' or 'name1 n1 name2 n2'")
    enrol, probe = (f"{name}/{name}_{number:0>4}.jpg" for name, number in (words[:2], words[2:]))
    return enrol, probe, words[0] == words[2]


def _file(row: Row, column: str) -> str:
    return posixpath.normpath(row.filled(column).replace("\\", "/"))


def is_same(label: str) -> bool | None:
    """Whether a label marks a genuine pair, or None if it is no label."""
    return _SAME.get(re.sub(r"([.,]0+)?(e\+0+)?$", "", label.casefold(), count=1))  # As spreadsheets write 1.


def _same(row: Row) -> bool:
    if (same := is_same(row["same"])) is None:
        raise row.problem(f"same must be 1 or 0, not {row['same']!r}")
    return same


def _numbered(listed: Sequence[_Listed]) -> tuple[list[str], Pairs]:
    files = sorted({name for enrol, probe, _ in listed for name in (enrol, probe)}, key=natural)
    place = {name: index for index, name in enumerate(files)}
    enrols, probes = (np.array([place[str(row[side])] for row in listed], np.int32) for side in (0, 1))
    return files, Pairs(enrols, probes, np.array([same for _, _, same in listed], bool))


def owners_of(files: list[str], pairs: Pairs, pattern: str | None) -> list[str]:
    """People as the paths show them, if the list agrees. Otherwise as its genuine pairs join them."""
    _, by_path = find_owners(files, pattern)
    if len(by_path) == len(files):
        owner = np.unique([*by_path.values()], return_inverse=True)[1]
        if np.array_equal(owner[pairs.enrol] == owner[pairs.probe], pairs.same):
            return [*by_path.values()]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    genuine = pairs.where(pairs.same)
    links = coo_array((genuine.same, (genuine.enrol, genuine.probe)), shape=(len(files), len(files)))
    return [f"person {number}" for number in connected_components(links, directed=False)[1]]
