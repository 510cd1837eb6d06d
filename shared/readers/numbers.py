"""Reads columns of numbers. Whether a mark is for decimals or for thousands is settled for a whole column."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from doorward.shared.readers.tables import MISSING, Table, split

Floats = NDArray[np.float64]

EITHER_MARK = re.compile(r"[-+\u2212]?[1-9]\d{0,2}([.,])\d{3}")
"""A number such as 1,025, which may be a little over one or a little over a thousand."""
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


def number(cell: str) -> float:
    """Reads a cell on its own, and so takes a mark that could be either for decimals. A missing value is NaN."""
    try:
        return float(cell)
    except ValueError:
        if cell.lower() in MISSING:
            return math.nan
    if (grouped := _THOUSANDS.fullmatch(cell)) and not EITHER_MARK.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return float(cell.strip("'").replace(",", ".").replace("\u2212", "-"))


def is_number(cell: str) -> bool:
    try:
        number(cell)
    except ValueError:
        return False
    return cell.lower() not in MISSING and "_" not in cell  # To Python, the name 1_2 is twelve.


class NumberColumn:
    """Collects one column from a table's records. With `any_unit`, a factor common to all values is harmless."""

    def __init__(self, table: Table, at: int, *, any_unit: bool = False) -> None:
        self._text, self._at, self._any_unit = table.text, at, any_unit
        self._values = array("d")
        self._decimal_marks: set[str] = set()
        self._thousands_marks: set[str] = set()
        self._doubtful_rows: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._first_with: dict[str, tuple[int, str]] = {}

    def add(self, line: int, cells: list[str]) -> None:
        cell = cells[self._at]
        try:
            value = number(cell)
        except ValueError:
            raise self._text.problem(line, f"{cell[:30]!r} is not a plain number") from None
        if "." in cell and "." not in self._decimal_marks:
            self._learn(".", line, cell)
        if "," in cell and "," not in self._decimal_marks:
            self._learn(",", line, cell)
        self._values.append(value)

    def values(self) -> Floats:
        values = np.asarray(self._values)
        for mark, (line, cell) in self._first_with.items():
            rows = np.asarray(self._doubtful_rows[mark])
            if (factor := self._factor(mark, values, rows)) is None:
                raise self._text.problem(
                    line,
                    f"the mark in {cell!r} may be for decimals or for thousands; "
                    "save all its column with a decimal point, and no other mark",
                )
            if factor != 1:
                values[rows] = np.rint(values[rows] * factor)
        return values

    def _learn(self, mark: str, line: int, cell: str) -> None:
        self._first_with.setdefault(mark, (line, cell))
        if EITHER_MARK.fullmatch(cell):
            self._doubtful_rows[mark].append(len(self._values))
        elif (grouped := _THOUSANDS.fullmatch(cell)) and grouped[1] == mark:
            self._thousands_marks.add(mark)
        else:
            self._decimal_marks.add(mark)

    def _factor(self, mark: str, values: Floats, rows: NDArray[np.intc]) -> int | None:
        """What the rows in which this mark could be either must be multiplied by, or None if nothing tells."""
        if mark in self._decimal_marks:
            return 1 if len(self._decimal_marks) == 1 else None
        if mark in self._thousands_marks:
            return 1000
        factor = _factor_by_size(values[rows], np.delete(values, rows))
        may_be_decimal = len(self._first_with) == 1 and (mark == "." or self._any_unit)
        return factor if factor != 1 or may_be_decimal else None


def read_plain_columns(table: Table, columns: Sequence[int]) -> list[Floats] | None:
    """Reads even rows of plain numbers ten times as fast as `NumberColumn`. Gives None for any other table."""
    lines, first = table.text.lines(table.first_line), next(table.text.lines(table.first_line))
    # With a field for each cell, NumPy checks every row's width.
    width = table.width if table.separator == " " else min(table.width, len(split(first, table.separator)))
    fields = [(str(at), "f8" if at in columns else "U1") for at in range(width)]
    try:
        rows = np.loadtxt(lines, fields, None, table.separator.strip(" ") or None, ndmin=1)
        found = [rows[str(at)] for at in columns]
    except ValueError:
        return None
    return found if all(map(_has_no_thousands_mark, found)) else None


def _has_no_thousands_mark(values: Floats) -> bool:
    """Whether `NumberColumn` would also take every point for decimals. One value such as 0.5 proves it."""
    sizes = np.abs(values)
    is_fraction = sizes > np.floor(sizes)
    if not is_fraction.any() or (is_fraction & ((sizes < 1) | (sizes > 1000))).any():
        return True
    return _factor_by_size(sizes[is_fraction], sizes[~is_fraction]) == 1


def _factor_by_size(doubtful: Floats, others: Floats) -> int | None:
    """Beside 973, the value 1.025 is a thousand and more. Beside 2 it is not, and beside 12 nobody can tell."""
    doubtful, others = np.abs(doubtful), np.abs(others[np.isfinite(others)])
    hundreds = others[others > math.sqrt(1000) * doubtful.min()]
    if not len(hundreds):
        return 1 if (others <= doubtful.max() + 1).all() else None
    may_be_a_code = np.ptp(hundreds) == 0 and len(doubtful) > 10  # Such as 999 for a failure.
    return 1000 if hundreds.max() < 1000 and not may_be_a_code else None
