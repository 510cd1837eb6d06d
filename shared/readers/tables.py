"""Reads the rows of any table: a list, a roster, a recording or a file of scores.

A list is found here by its headings. A table of numbers may have none, and `layout` finds it by its rows.
"""

import csv
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from doorward.bus.errors import Problem
from doorward.shared.readers.text import Text, read_bytes
from doorward.shared.readers.writers import unguarded

MAX_BYTES = 200_000_000
MAX_ROWS = 2_000_000
MAX_TITLE_ROWS = 50
MISSING = frozenset({"", "-", "na", "n/a", "none", "null", "#n/a", "#div/0!", "#value!"})
"""What stands for a number that is missing, in lower case."""
YES = ("yes", "y", "1", "true", "wahr", "vrai", "verdadero", "vero", "waar")
NO = ("no", "n", "0", "false", "falsch", "faux", "falso", "onwaar")
"""A spreadsheet saves TRUE and FALSE in its owner's language."""

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells without surrounding space."""


@dataclass(frozen=True)
class Table:
    text: Text
    separator: str
    """A space stands for any run of spaces and tabs."""
    headings: list[str]
    """As written. Empty if there is no header."""
    first_line: int
    width: int
    numeric: Sequence[int] = ()
    """The columns that are known to hold numbers."""

    def records(self, max_rows: int, *, pad: bool = True, keep_empty: bool = False) -> Iterator[Record]:
        """The rows, each of `width` cells, without comments or the repeated header of files that were joined.

        A short row is refused unless `pad` is set. `keep_empty` is for a table in which an empty row is a gap.
        """
        header, width = [*map(column_name, self.headings)], self.width
        first_heading = self.headings[0] if self.headings else None
        rows, count = _split_rows(self.text, self.separator, self.first_line), 0
        for line, cells in rows:
            if not (content := "".join(cells).strip(",;")):
                if not (keep_empty and (cells or width == 1)):
                    continue
                cells = [""] * width
            elif (content[0] == "#" and self._is_comment(cells)) or (
                cells[0] == first_heading and [*map(column_name, cells[: len(header)])] == header
            ):
                continue
            elif len(cells) != width:
                if pad and self.separator == " " and len(cells) < width and not any(row for _, row in rows):
                    return  # A logger was stopped in the middle of its last line.
                cells = self._fitted(line, cells, pad)
            if (count := count + 1) > max_rows:
                raise Problem(f"{self.text.name}: more than {max_rows:,} rows; split it")
            yield line, [*map(unguarded, cells)] if "'" in content else cells

    def _is_comment(self, cells: list[str]) -> bool:
        """A name may start with # too, so under a heading of text, a line with further cells is a row."""
        may_be_name = self.headings and 0 not in self.numeric and (cells[0], self.separator) != ("#", " ")
        return is_marked_as_comment(cells[0]) and not (may_be_name and any(cells[1:]))

    def _fitted(self, line: int, cells: list[str], pad: bool) -> list[str]:
        extra = "".join(cells[self.width :])
        is_remark = pad and self.separator == " " and extra[:1].isalpha()  # As loggers mark an event.
        if extra and not is_remark:
            cause = f"more values than named columns; put quotes around any with a {self.separator!r}"
            raise self.text.problem(line, cause)
        # Between spaces, nothing shows which cell is the missing one.
        if len(cells) < self.width and (self.separator == " " or not pad):
            cause = f"{len(cells)} value(s), where the table has {self.width}; write NaN for a missing number"
            raise self.text.problem(line, cause)
        return (cells + [""] * self.width)[: self.width]


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    line: int
    values: Mapping[str, str]
    """Every column that was asked for, without surrounding space. An absent optional column is empty."""

    def __getitem__(self, column: str) -> str:
        return self.values[column]

    def filled(self, column: str) -> str:
        """The value of a column that must not be empty."""
        if not self.values[column]:
            raise self.problem(f"{column} is empty")
        return self.values[column]

    def problem(self, cause: str) -> Problem:
        return Problem(f"{self.source}, line {self.line}: {cause}")


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Reads the named columns of a CSV file. Name them in lower case, with underscores for spaces."""
    return parse_table(read_bytes(path, MAX_BYTES), str(path), required, optional)


def parse_table(data: bytes, name: str, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Reads an upload, which messages call `name`, as `read_table` reads a file."""
    wanted = [*required, *optional]
    table = find_list(Text(name, data), wanted)
    header = [*map(column_name, table.headings)]
    if missing := [column for column in required if column not in header]:
        raise Problem(f"{name}: no column {missing[0]!r}; the header must name {', '.join(required)}")
    if twice := [column for column in wanted if header.count(column) > 1]:
        raise table.text.problem(table.first_line - 1, f"two columns are called {twice[0]!r}")
    places = {column: header.index(column) for column in wanted if column in header}
    absent = dict.fromkeys(wanted, "")
    return [
        Row(name, line, absent | {column: cells[at] for column, at in places.items()})
        for line, cells in table.records(MAX_ROWS)
    ]


def find_list(text: Text, expected: Collection[str]) -> Table:
    """Takes for the header the line, and the separator, that give the most of the `expected` columns."""
    head = text.head(MAX_TITLE_ROWS + 1)

    def likeness(place: tuple[int, str]) -> tuple[int, bool]:
        names = {*map(column_name, split(head[place[0]], place[1]))} - {""}
        return len(names.intersection(expected)), len(names) > 1

    line, separator = max(product(head, ",;\t|"), key=likeness)
    _, headings = next(_split_rows(text, separator, line))
    while headings and not headings[-1]:
        headings.pop()
    header_lines = 1 + "".join(headings).count("\n")
    return Table(text, separator, headings, line + header_lines, len(headings))


def column_name(cell: str) -> str:
    """A heading in lower case, with underscores for spaces."""
    return re.sub(r"[\s_-]+", "_", cell.strip('#" \t\r\n').casefold())


def is_marked_as_comment(start: str) -> bool:
    """A spreadsheet's errors, such as #N/A, start with the same sign."""
    return start.startswith("#") and re.split(r"[\s,;|]", start.lower())[0] not in MISSING


def split(line: str, separator: str) -> list[str]:
    """The cells of a line that may be a title, in which a stray quotation mark does no harm."""
    reader = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _split_rows(text: Text, separator: str, first_line: int) -> Iterator[Record]:
    lines, line = text.lines(first_line), first_line
    if separator == " ":
        lines = map(str.strip, map(str.expandtabs, lines))
    # Strict, because an unclosed quote would otherwise swallow the rows below it without a word.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield line, [*map(str.strip, cells)]
            line = first_line + reader.line_num
    except csv.Error as error:
        raise text.problem(line, f"check the quotation marks ({error})") from error
