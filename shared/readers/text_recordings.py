"""Reads a recording that is a table of numbers, as loggers, watches and spreadsheets save them."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import mode

import numpy as np

from doorward.shared.readers.channels import Choose
from doorward.shared.readers.clocks import DATE, ClockColumn
from doorward.shared.readers.layout import Layout, find_layout
from doorward.shared.readers.notes import Tell
from doorward.shared.readers.numbers import Floats, NumberColumn, is_number, number, read_plain_columns
from doorward.shared.readers.rates import MAX_SAMPLES, timed_signal
from doorward.shared.readers.tables import Table
from doorward.shared.readers.text import Text
from doorward.shared.samples import Refusal, Signal

_TIME_NAME = re.compile(
    r"time|zeit|tiempo|temps|elapsed|^(t|m?s|millis|micros|(milli)?sec(ond)?s?)(?![a-z])", re.IGNORECASE
)
_IN_SECONDS = re.compile(r"[(\[][mnuµμ\ufffd]?s[)\]]")
_COUNTER_NAME = re.compile(r"samples?( ?#| number)?|index|n|nr|no|nseq|#|row|id", re.IGNORECASE)
_UNIT = re.compile(r"[(\[]?(-|[mµu]?[sv]|sec(onds)?)[)\]]?", re.IGNORECASE)


class TextRecording:
    """Finds the columns and their names at once, and reads their numbers only when asked."""

    def __init__(self, text: Text, line_count: int) -> None:
        self._layout = layout = find_layout(text)
        if not layout.rows:
            raise Refusal("it holds no rows of numbers")
        self.title = [*layout.title.values()]
        header = layout.headings(max(layout.title)) if layout.title else []
        width = mode(map(len, layout.rows.values()))
        if layout.separator != " " and width > 1:  # Rows may leave out their last, empty cells.
            width = max(width, len(header))
        numeric = [at for at in layout.numeric if at < width] or [0]
        self._table = Table(text, layout.separator, header, min(layout.rows), width, numeric)
        self._row_count = line_count - min(layout.rows) + 1
        self._names = _find_names(layout, numeric)

    def signal(self, choose: Choose, given_hz: float | None, tell: Tell) -> Signal:
        self._refuse_interleaved()
        clocks, counters = self._clocks_and_counters()
        channels = [at for at in self._table.numeric if at not in clocks + counters]
        channel = channels[choose([self._names[at] for at in channels])]
        values, *times = self.columns([channel, *clocks[:1]], keep_empty=not (clocks or counters))
        headed_times = (self._names[clocks[0]].lower(), times[0]) if clocks else None
        return timed_signal(values, headed_times, self.title, given_hz, tell)

    def columns(self, places: Sequence[int], *, keep_empty: bool = False) -> list[Floats]:
        """A missing value gives NaN, as does one too large to be a measurement. So may an empty row."""
        lines = [*self._layout.rows]
        keep_empty &= any(b - a == 1 for a, b in pairwise(lines))  # Or else the file is double-spaced.
        found = read_plain_columns(self._table, places)
        if found is None or (keep_empty and len(found[0]) != self._row_count):  # It passes over empty lines.
            columns = [self._column(at) for at in places]
            for line, cells in self._table.records(MAX_SAMPLES, keep_empty=keep_empty):
                for column in columns:
                    column.add(line, cells)
            found = [column.values() for column in columns]
        if keep_empty and len(found[0]):  # Empty rows at the end are no gap.
            found = [values[: len(values) - np.isnan(found[0])[::-1].argmin()] for values in found]
        return [np.where(np.abs(values) < np.finfo(np.float32).max, values, np.nan) for values in found]

    def _column(self, at: int) -> NumberColumn | ClockColumn:
        if at not in self._layout.clocks:
            return NumberColumn(self._table, at, any_unit=True)
        first_row = self._layout.rows[self._table.first_line][: self._table.width]
        return ClockColumn(
            self._table, at, next((i for i, cell in enumerate(first_row) if DATE.fullmatch(cell)), None)
        )

    def _refuse_interleaved(self) -> None:
        """In a table's long form the signals take turns, and a column of a few words says whose each row is."""
        rows = [cells for cells in self._layout.rows.values() if len(cells) == self._table.width]
        for at in {*range(self._table.width)} - {*self._table.numeric}:
            labels = [cells[at] for cells in rows]
            turns = sum(a != b for a, b in pairwise(labels))
            if all(labels) and 1 < len({*labels}) <= len(labels) // 4 < turns:
                raise Refusal(
                    f"its rows mix signals, such as {labels[0][:20]!r} in column {at + 1}: give each its own column"
                )

    def _clocks_and_counters(self) -> tuple[list[int], list[int]]:
        names, numeric = self._names, self._table.numeric
        if len(numeric) == 1:
            return self._layout.clocks, []
        clocks = [at for at in numeric if _TIME_NAME.search(names[at]) or at in self._layout.clocks]
        if not clocks and _IN_SECONDS.search(names[numeric[0]]):
            clocks = [numeric[0]]
        counters = [at for at in numeric if _COUNTER_NAME.fullmatch(names[at])]
        if not names[0] and 0 in numeric and 0 not in clocks:
            starts = [cells[0] for cells in self._layout.rows.values() if cells and is_number(cells[0])]
            if all(a < b for a, b in pairwise(map(number, starts))):
                (counters if any(names) or clocks else clocks).append(0)
        return clocks, counters


def _find_names(layout: Layout, numeric: list[int]) -> list[str]:
    """Each column's heading, with its unit if a row of units follows, or an empty string."""
    width = numeric[-1] + 1
    rows: list[list[str]] = []
    for line in reversed([*layout.title][-2:]):
        words = [cell.strip(" '#") for cell in layout.headings(line)[:width]]
        # The first heading may be blank, as over a data frame's index.
        if len(words) < width or not all(words[at] for at in numeric if at):
            break
        rows.insert(0, words)
        if not any(map(_UNIT.fullmatch, words)):
            break  # Only a row of units has the names above it.
    return [" ".join(words[at] for words in rows) for at in range(width)]
