"""Reads days, moments and lengths of time as people write them. What could mean two things is refused."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from doorward.bus.errors import Problem
from doorward.shared.site.hours import TIME, read_time

CLEARS = ("none", "never")
"""What people write to take a value away."""
DAY_FIRST, MONTH_FIRST = "%d %m %Y", "%m %d %Y"

_ORDERS = ("%Y %m %d", DAY_FIRST, MONTH_FIRST, "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_MIDNIGHT = r"[T ]+(0?0:00(:00(\.0+)?)?|12:00(:00)? ?AM)$"


def read_date(text: str, order: str | None = None) -> date:
    """Reads a date in any spelling that can mean only one day. `order` is what `settled_order` gave."""
    readings = possible_dates(text)
    days = {readings[order]} if order in readings else set(readings.values())
    if len(days) > 1:
        raise Problem(f"{text!r} could be {min(days)} or {max(days)}; write it in that form")
    if not days:
        raise Problem(f"{text!r} {_fault(text)}")
    return days.pop()


def read_day(text: str, order: str | None = None) -> date | None:
    """Reads a first or last day, which may be `none`."""
    return None if text.strip().lower() in CLEARS else read_date(text, order)


def settled_order(column: Iterable[str]) -> str | None:
    """Whether a column puts the day or the month first, if some of it needs to know, and the rest proves it."""
    numeric = {
        text: orders for text in set(column) if (orders := {DAY_FIRST, MONTH_FIRST} & {*possible_dates(text)})
    }
    proven = {order for orders in numeric.values() if len(orders) == 1 for order in orders}
    is_needed = any(len({*possible_dates(text).values()}) > 1 for text in numeric)
    return proven.pop() if is_needed and len(proven) == 1 and _are_written_alike(numeric) else None


def read_moment(text: str, now: datetime) -> datetime:
    """Reads `17:30`, which is today, or a day and a time. Without an offset it is in the time zone of `now`."""
    with suppress(ValueError):
        if (exact := datetime.fromisoformat(text)).tzinfo:
            return exact.astimezone(now.tzinfo)
    found = re.fullmatch(rf"(?:(.+?)[ t]+)??{TIME}(?::(\d\d))?", text.strip().lower())
    if not (found and (found[3] or found[4])):
        raise Problem(f"{text!r} is not a time; write it like 17:30 or '2031-12-31 17:30'")
    try:
        clock = read_time(found[2], found[3], found[4]).replace(second=int(found[5] or 0))
    except ValueError as error:
        raise Problem(str(error)) from None
    day = (read_date(found[1]) if found[1] else now.date()) + timedelta(days=found[2] == "24")
    moment = datetime.combine(day, clock, now.tzinfo)
    if moment.astimezone(UTC).astimezone(now.tzinfo).time() != clock:
        raise Problem(f"there is no {clock:%H:%M} on {day}, as the clocks go forward")
    return moment


def read_seconds(text: str) -> float:
    """Reads a length of time such as `45m`, `2h` or `1h30m`."""
    units = {"d(?:ays?)?": 86_400, "h(?:ours?|rs?)?": 3600, "m(?:inutes?|ins?)?": 60, "s(?:econds?|ecs?)?": 1}
    found = re.fullmatch(
        "".join(rf"(?:(\d{{1,5}}(?:\.\d+)?){unit})?" for unit in units), "".join(text.lower().split())
    )
    if not (found and any(found.groups())):
        raise Problem(f"{text!r} is not a length of time; write it like 45m, 2h or 1h30m")
    return sum(float(count or 0) * size for count, size in zip(found.groups(), units.values(), strict=True))


def _fault(text: str) -> str:
    """Why a text is no date. One that reads well with the 1st in its day's place has only the wrong day."""
    if possible_dates(re.sub(r"(?<!\d)(29|3\d)(?!\d)", "01", text, count=1)):
        return "is not in the calendar; that month has fewer days"
    if re.search(r"\d", text) and not re.search(r"\d{4}", text):
        return "is not a date with a four-digit year; write it like 2031-12-31"
    return "is not a date; write it like 2031-12-31"


@lru_cache(maxsize=8192)
def possible_dates(text: str) -> dict[str, date]:
    """The day that a text means in each order of day, month and year that can read it."""
    day = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", re.sub(_MIDNIGHT, "", text))
    words, readings = " ".join(re.findall(r"[^\s,./-]+", day)), {}
    for order in _ORDERS:
        with suppress(ValueError):
            readings[order] = datetime.strptime(words, order).date()
    return readings


def _are_written_alike(dates: Collection[str]) -> bool:
    """Dates with different separators come from different hands, so one proves nothing of another."""
    return len({text.lstrip("0123456789")[:1] for text in dates}) == 1
