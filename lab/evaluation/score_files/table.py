"""A score file's columns, held compactly enough for millions of rows."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from doorward.bus.errors import Problem
from doorward.lab.evaluation.protocols import MAX_PAIRS
from doorward.lab.evaluation.rates import Floats, Indices
from doorward.lab.evaluation.score_files.columns import SCORE, by_heading, by_values
from doorward.shared.readers.layout import find_layout, in_doubt, says_nothing
from doorward.shared.readers.numbers import NumberColumn, is_number
from doorward.shared.readers.tables import Record, Table, column_name, split
from doorward.shared.readers.text import Text

MAX_ROWS = MAX_PAIRS + MAX_PAIRS // 100
"""A thinned protocol draws its pairs at random, so it can end a little above its limit."""
_NUMERIC = ("score", "evidence")
_MOST_COLUMNS = 8
_VALUES_TO_JUDGE_BY = 200


@dataclass(frozen=True)
class TextColumn:
    """A column of text: its distinct values, and which of them each row has."""

    distinct: list[str]
    of_row: Indices


@dataclass(frozen=True)
class ScoreTable:
    path: Path
    score_heading: str
    """Empty if the file has no header."""
    layout: str
    """Which column was read as what, for the user to check."""
    lines: Indices
    numbers: dict[str, Floats]
    texts: dict[str, TextColumn]

    def problem(self, row: int | np.intp, cause: str) -> Problem:
        return Problem(f"{self.path}, line {self.lines[row]}: {cause}")


def read_columns(path: Path, score_column: str | None, *, labelled: bool = False) -> ScoreTable:
    chosen = _heading(score_column) if score_column else None
    table = _find_table(path, chosen)
    if headings := [*map(_heading, table.headings)]:
        roles = by_heading(headings, chosen, f"{path}, line {table.first_line - 1}")
        score_heading = headings[roles["score"]]
        layout = f"column {score_heading}"
    else:
        roles = by_values(_some_values(table), labelled, str(path))
        score_heading, layout = "", "no header; read as " + ", ".join(sorted(roles, key=roles.__getitem__))
    lines = array("i")
    numbers = {role: NumberColumn(table, at) for role, at in roles.items() if role in _NUMERIC}
    codes = {
        role: (defaultdict[str, int](count().__next__), array("i")) for role in roles if role not in numbers
    }
    adders = [column.add for column in numbers.values()]
    textual = [(roles[role], known, column.append) for role, (known, column) in codes.items()]
    for line, cells in _records(table):
        lines.append(line)
        for add in adders:
            add(line, cells)
        for at, known, append in textual:
            append(known[cells[at]])
    if not lines:
        raise Problem(f"{path}: holds no score")
    return ScoreTable(
        path,
        score_heading,
        layout,
        np.asarray(lines),
        {role: column.values() for role, column in numbers.items()},
        {role: TextColumn([*known], np.asarray(column)) for role, (known, column) in codes.items()},
    )


def _find_table(path: Path, chosen: str | None) -> Table:
    """The header is the last line above the numbers that names the scores. Without one, there is no title either."""
    if path.exists() and not path.is_file():  # A pipe would be empty when it is read again.
        raise Problem(f"{path}: not a file of scores; for a folder of samples, name the modality first")
    layout = find_layout(text := Text(str(path), path))
    for line in reversed(layout.title):
        cells = layout.headings(line)
        names_scores = any(name == chosen if chosen else SCORE.search(name) for name in map(_heading, cells))
        if names_scores and not any(map(is_number, cells)):
            return Table(text, layout.separator, cells, line + 1, len(cells), layout.numeric)
    if chosen:
        raise Problem(f"{path}: no column {chosen!r}")
    above = {n: split(line, layout.separator) for n, line in layout.title.items()}
    above = {n: cells for n, cells in above.items() if not says_nothing(cells)}
    line, cells = next(iter((above | layout.rows).items()), (1, []))
    if len(layout.numeric) > _MOST_COLUMNS:
        raise Problem(f"{path}: a matrix of scores is not read; give each pair a row, or name a --column")
    if line not in layout.rows and not any(map(is_number, cells)):
        cause = "no column is called score, similarity or distance; name the one that holds the scores with --column"
        raise text.problem(line, cause)
    _check_bare_list(text, line, [" ".join(row) for row in layout.rows.values()])
    return Table(text, layout.separator, [], line, len(cells))


def _check_bare_list(text: Text, line: int, rows: list[str]) -> None:
    """Refuses what only looks like one score on each line."""
    if all(re.fullmatch(r"(0|-?1),(0|[1-9]\d*)", row) for row in rows) and any(row[0] != "0" for row in rows):
        raise in_doubt(text, rows[0])  # They may be labels and whole scores.
    if rows[:1] == ["0"] and len(rows) > 1 and all("." in row for row in rows[1:]):
        raise text.problem(line, "0 may be a score, or the heading that pandas makes up; write 0.0 or score")


def _records(table: Table) -> Iterator[Record]:
    return table.records(MAX_ROWS, pad=False)  # A padded row would pass for a comparison that failed.


def _heading(cell: str) -> str:
    """A column's name in lower case, without a unit in brackets."""
    return column_name(re.sub(r"[(\[].*", "", cell))


def _some_values(table: Table) -> list[set[str]]:
    """Goes through the whole file, since one that is sorted by label shows its second label late."""
    columns: list[set[str]] = [set() for _ in range(table.width)]
    for _, cells in _records(table):
        for values, cell in zip(columns, cells, strict=True):
            if cell and len(values) < _VALUES_TO_JUDGE_BY:
                values.add(cell)
    while len(columns) > 1 and not columns[-1]:
        columns.pop()
    return columns
