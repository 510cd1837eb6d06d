"""Reads a column of times of day, with any dates and time zones."""

import math
import re
from array import array
from functools import cache

import numpy as np

from doorward.shared.readers.days import possible_dates
from doorward.shared.readers.numbers import Floats
from doorward.shared.readers.tables import MISSING, Table

CLOCK = re.compile(
    r"""'? (?:(?P<date>.*?)[ T])?? \[?
    (?:(?P<hours>\d{1,6}):)? (?P<minutes>\d{1,6}) : (?P<seconds>\d\d (?:[.,]\d+ | :\d{3})?)
    [ ]? (?i:(?P<half>[ap])m)? [ ]? (?i:z|utc)? (?P<offset>[+-]\d\d(?::?\d\d)?)?
    (?:[ ](?P<date_after>\d+/\d+/\d+))? \]? '?""",
    re.VERBOSE,
)
DATE = re.compile(r"\d{1,4}([-./])\w{1,3}\1\d{1,4}")


class ClockColumn:
    """Collects times as seconds from the first row's midnight. The dates may have a column of their own."""

    def __init__(self, table: Table, at: int, date_at: int | None) -> None:
        self._text, self._at, self._date_at = table.text, at, date_at
        self._values = array("d")
        self._date, self._days, self._has_zone = "", 0, False

    def add(self, line: int, cells: list[str]) -> None:
        cell = cells[self._at]
        if not (clock := CLOCK.fullmatch(cell)):
            if cell.lower() not in MISSING:
                raise self._text.problem(line, f"{cell[:30]!r} is not a time")
            self._values.append(math.nan)
            return
        date, hours, minutes, seconds, half, offset, date_after = clock.groups("")
        if date and not hours and len(seconds) == 2:  # A spreadsheet saves a dated time without its seconds.
            hours, minutes, seconds = minutes, seconds, "0"
        date = (date or date_after) if self._date_at is None else cells[self._date_at]
        if date != self._date and date and hours:
            self._days += _days_between(self._date, date) if self._date else 0
            self._date = date
        self._has_zone = bool(offset) or cell[-1] in "Zz"
        hour = int(hours or 0) % 12 + 12 * (half in "pP") if half else int(hours or 0)
        minute = 60 * (24 * self._days + hour) + int(minutes) - _offset_minutes(offset)
        self._values.append(60 * minute + float(seconds.replace(",", ".").replace(":", ".")))

    def values(self) -> Floats:
        """Times with no zone skip one hour, on the hour, when the clocks go forward. That is no gap."""
        times = np.array(self._values)
        if not self._has_zone:
            steps = np.diff(times, prepend=times[:1])
            times -= 3600 * np.cumsum((steps > 3600) & (steps <= 3601) & (times % 3600 < 1))
        return times


def _days_between(earlier: str, later: str) -> int:
    """Of the ways to read two rows' dates, takes the one that puts them nearest. Unreadable ones are a day apart."""
    first, second = (
        possible_dates(re.sub(r"^(\d\d?\W\w+\W)(\d\d)$", r"\g<1>20\2", date.strip("[,")))
        for date in (earlier, later)
    )
    return min(((second[order] - first[order]).days for order in first.keys() & second), key=abs, default=1)


@cache
def _offset_minutes(offset: str) -> int:
    hours, minutes = int(offset[1:3] or 0), int(offset[3:].lstrip(":") or 0)
    return (60 * hours + minutes) * (-1 if offset.startswith("-") else 1)
