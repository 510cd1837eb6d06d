"""Writes the audit log as CSV or as lines of JSON, a page at a time, for the console, the API and the command."""

import json
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from doorward.bus import procedures as p
from doorward.bus.errors import Problem
from doorward.bus.records import AuditRow
from doorward.shared.audit import words
from doorward.shared.audit.late_rows import Log
from doorward.shared.readers.writers import format_table

T = TypeVar("T")
PER_REQUEST = 1000
TIMEOUT_S = 30.0
COLUMNS = (*AuditRow.model_fields, "what", "zone")


def period(first: date | None, last: date | None, zone: ZoneInfo) -> tuple[float | None, float | None]:
    """Gives a query's `since` and `until`. Each end is a moment, or a day that is included whole."""

    def seconds(end: date, days_on: int) -> float:
        if not 1970 < end.year < 9998:
            raise Problem(f"{end} is not a likely date; write it like 2031-12-31")
        moment = (
            end if isinstance(end, datetime) else datetime.combine(end + timedelta(days_on), time(), zone)
        )
        return moment.timestamp()

    since, until = seconds(first, 0) if first else None, seconds(last, 1) if last else None
    if since and until and since >= until:
        raise Problem(f"the period ends ({last}) before it begins ({first})")
    return since, until


async def pages(log: Log, query: p.AuditQuery) -> AsyncIterator[Sequence[AuditRow]]:
    """Gives all the rows that match, whatever the query's limit. With `after`, the oldest come first."""
    cursor = "before" if query.after is None else "after"
    query = query.model_copy(update={"limit": PER_REQUEST})
    while rows := (await log.ask(p.SEARCH_AUDIT, query, timeout_s=TIMEOUT_S)).rows:
        yield rows
        query = query.model_copy(update={cursor: rows[-1].number})


async def table_text(
    columns: Sequence[str], source: AsyncIterator[Sequence[T]], cells: Callable[[T], Iterable[object]]
) -> AsyncIterator[str]:
    """Gives CSV in pieces. The first waits for the first page, so a fault can be told before anything is written."""
    header = format_table(columns, [])
    yield "\N{BYTE ORDER MARK}" + format_table(columns, map(cells, await anext(source, [])))
    async for rows in source:
        yield format_table(columns, map(cells, rows)).removeprefix(header)


def as_csv(source: AsyncIterator[Sequence[AuditRow]], zone: ZoneInfo) -> AsyncIterator[str]:
    return table_text(COLUMNS, source, lambda row: _cells(row, zone))


async def as_json_lines(source: AsyncIterator[Sequence[AuditRow]], zone: ZoneInfo) -> AsyncIterator[str]:
    async for rows in source:
        yield "".join(f"{json.dumps(as_object(row, zone))}\n" for row in rows)


def as_object(row: AuditRow, zone: ZoneInfo) -> dict[str, Any]:
    when = datetime.fromtimestamp(row.time, zone).isoformat(timespec="milliseconds")
    return row.model_dump() | {"time": when, "what": words.what(row)}


def as_cell(seconds: float, zone: ZoneInfo) -> str:
    """A time that a spreadsheet opens as one. With a T or an offset, it would be text."""
    return datetime.fromtimestamp(seconds, zone).isoformat(" ")[:19]


def _cells(row: AuditRow, zone: ZoneInfo) -> Iterable[object]:
    when = datetime.fromtimestamp(row.time, zone).isoformat(" ", "seconds")
    written = {
        "time": when[:19],
        "reason": words.reason(row),
        "evidence": "; ".join(f"{modality} {value:g}" for modality, value in row.evidence.items()),
        "erased": "yes" * row.erased,
        "late": "yes" * row.late,
        "offline": "yes" * row.offline,
        "time_unsure": "yes" * row.time_unsure,
        "changes": " | ".join(map(words.change, row.changes)),
        "what": words.what(row),
        # It tells apart the two times of an hour that the end of daylight saving repeats.
        "zone": f"UTC{when[19:].replace(':', '')}",
    }
    return (vars(row) | written).values()
