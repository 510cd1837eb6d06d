"""Finds how a table of numbers is laid out, from its first lines. It may have a title, a header, or neither."""

import re
from dataclasses import dataclass
from itertools import pairwise, takewhile

from doorward.bus.errors import Problem
from doorward.shared.readers.clocks import CLOCK
from doorward.shared.readers.numbers import is_number, number
from doorward.shared.readers.tables import MISSING, is_marked_as_comment, split
from doorward.shared.readers.text import Text

MAX_TITLE_ROWS = 200
MAX_COLUMNS = 256
VOLTS_ROW = re.compile(r'(?!.V\W)[^,;\t]+[,;\t][" ]*(.V|\w*[vV]olt\w*|м?[км]В)[",;]*')  # noqa: RUF001
"""A label and a unit, as in `Unit,µV`. It ends a watch's title in any language."""

_ONE_COLUMN = ";"  # Any separator that numbers do not contain would do.

Shape = frozenset[tuple[int, bool]]
"""The columns in which a row has numbers, and whether each is a time of day."""


@dataclass(frozen=True)
class Layout:
    separator: str
    title: dict[int, str]
    """The lines above the numbers, with any header, by their numbers."""
    rows: dict[int, list[str]]
    """The first rows of numbers. Empty if there are none."""
    numeric: list[int]
    """The columns that hold numbers, or times of day."""
    clocks: list[int]

    def headings(self, line: int) -> list[str]:
        """A line of the title, read as a header. NumPy and others write one as a comment."""
        header = self.title[line].lstrip("#")
        if self.separator == " ":  # A unit in brackets is no heading of its own.
            header = re.sub(r"(?<=\w) (?=[(\[])", "", " ".join(header.split()))
        return split(header, self.separator)


def find_layout(text: Text) -> Layout:
    head = {n: line for n, line in text.head(2 * MAX_TITLE_ROWS).items() if not line.startswith("sep=")}
    separator = _find_separator(text, [*head.values()])
    rows = [split(" ".join(line.split()) if separator == " " else line, separator) for line in head.values()]
    if any(any(cells[MAX_COLUMNS:]) for cells in rows[-1:]):
        raise Problem(f"{text.name}: it has more than the limit of {MAX_COLUMNS} columns")
    shapes = [*map(_shape, rows)]
    body = shapes[len(shapes) // 2 :]
    usual = max(filter(None, body), key=body.count, default=None) or max(shapes, key=len, default=Shape())
    first = _find_first_row(rows, shapes, usual)
    return Layout(
        separator,
        title=dict([*head.items()][:first]),
        rows=dict([*zip(head, rows, strict=True)][first:]),
        numeric=sorted({at for at, _ in usual.union(*shapes[max(first, len(shapes) // 2) :])}),
        clocks=sorted(at for at, is_clock in usual if is_clock),
    )


def _find_separator(text: Text, lines: list[str]) -> str:
    """Of the separators that most rows have, the one that leaves the most of their text as numbers."""
    if _commas_join(text, [line.strip() for line in lines]):
        return _ONE_COLUMN
    body = [line for line in lines[len(lines) // 2 :] if not is_marked_as_comment(line)][-20:]
    merits: dict[str, int] = {}
    for separator in "\t;|, ":
        rows = [split(line, separator)[: MAX_COLUMNS + 1] for line in body]
        words = "".join(cell for cells in rows for cell in cells if not _is_value(cell))
        is_within_names = separator == " " and merits and re.search("[\t;|,]", words)
        if sum(len(cells) > 1 for cells in rows) * 2 >= len(rows) and not is_within_names:
            merits[separator] = sum(
                len(cell.rstrip(",")) for cells in rows for cell in cells if _is_value(cell)
            )
    return max(merits, key=merits.__getitem__, default=_ONE_COLUMN)


def _commas_join(text: Text, lines: list[str]) -> bool:
    """Whether rows such as `12,5` or `1,025.5` are each one number, and not several."""
    rows = [line for line in lines[len(lines) // 2 :] if re.match(r"\W?\d.*(?<!,)$", line)]
    if not (any("," in row for row in rows) and all(map(is_number, rows))):
        return False
    rows = [line for line in lines if is_number(line) and line.lower() != "nan"]
    rows = rows[1:-1] if len(rows) > 20 else rows  # A capture may begin or end in mid-line.
    if any("," not in row or re.search(r",0\d|^-0,", row) for row in rows):
        return True
    starts = [number(row.split(",")[0].strip("'+-\u2212")) for row in rows]
    rising = all(a < b for a, b in pairwise(starts))
    above = takewhile(lambda line: not is_number(line), lines)
    if headings := [line for line in above if re.search(r"[^\W\d]", line)]:
        if "," not in headings[-1]:  # One heading, or else a title over times, since no wave rises for long.
            return not (rising and len(rows) > 100)
        return not rising and bool(VOLTS_ROW.fullmatch(headings[-1]))
    if rising or not all(re.fullmatch(r"\W?\d+,\d+", row) for row in rows):
        return False
    if max(starts) < 10:  # No converter has so few steps.
        return True
    raise in_doubt(text, rows[0])


def in_doubt(text: Text, row: str) -> Problem:
    return Problem(
        f"{text.name}: {row[:30]!r} may be one number or two; add a first line that names the columns"
    )


def _find_first_row(rows: list[list[str]], shapes: list[Shape], usual: Shape) -> int:
    for at, (cells, shape) in enumerate(zip(rows, shapes, strict=True)):
        if shape & usual and all(i < len(cells) and cells[i].lower() in MISSING for i, _ in usual - shape):
            while at and len(shapes[at - 1] & usual) > len(usual) / 2:  # No header, even with a word in it.
                at -= 1
            return at
    return len(rows)


def says_nothing(cells: list[str]) -> bool:
    """Whether a line is a comment, or the header that pandas makes up for columns with no names."""
    return is_marked_as_comment(cells[0]) or cells == ["", *map(str, range(len(cells) - 1))]


def _shape(cells: list[str]) -> Shape:
    if not cells or says_nothing(cells):
        return Shape()
    return Shape((at, ":" in cell) for at, cell in enumerate(cells[: MAX_COLUMNS + 1]) if _is_value(cell))


def _is_value(cell: str) -> bool:
    return is_number(cell) or bool(CLOCK.fullmatch(cell))
