"""Searching and exporting the audit log, and its two reports."""

from collections.abc import AsyncIterator
from datetime import date
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from doorward.bus import procedures as p
from doorward.bus.errors import Problem
from doorward.services.console.console import Console
from doorward.services.console.downloads import begin_export
from doorward.services.console.routes import needs
from doorward.services.console.web import BlankIsNone, TheConsole, download, page
from doorward.shared.audit import export, reports
from doorward.shared.audit.filters import check_filters
from doorward.shared.audit.late_rows import newest_first

PER_PAGE = 50
REPORT_ROWS = 200

router = APIRouter()
Day = Annotated[Annotated[date, Field(ge=date(1971, 1, 1), le=date(9997, 1, 1))] | None, BlankIsNone]


class Filter(BaseModel):
    search: str = ""
    person: str = ""
    door: str = ""
    kind: str = ""
    first: Day = None
    last: Day = None
    before: int | None = Field(default=None, ge=0, lt=2**63)

    def query(self, zone: ZoneInfo) -> p.AuditQuery:
        since, until = export.period(self.first, self.last, zone)
        return p.AuditQuery(
            search=self.search,
            person=self.person or None,
            door=self.door or None,
            kind=self.kind or None,
            since=since,
            until=until,
            before=self.before,
            limit=PER_PAGE + 1,
        )

    def days(self, today: date) -> tuple[date, date]:
        """The first and the last of a report of entries, which is for one day unless it says otherwise."""
        last = self.last or today
        return self.first or last, last


Wanted = Annotated[Filter, Query()]


@router.get("/audit")
@needs(p.SEARCH_AUDIT)
async def audit_page(request: Request, console: TheConsole, wanted: Wanted) -> Response:
    try:
        query, warnings = await _checked(console, wanted)
    except Problem as problem:
        return _filters_refused(request, wanted, problem)
    rows = (await console.ask(p.SEARCH_AUDIT, query)).rows
    before = rows[PER_PAGE - 1].number if len(rows) > PER_PAGE else None
    shown = newest_first(rows[:PER_PAGE])
    return page(request, "audit.html", wanted=wanted, rows=shown, before=before, mistakes=warnings)


@router.get("/audit.csv")
@needs(p.SEARCH_AUDIT)
async def audit_export(request: Request, console: TheConsole, wanted: Wanted) -> Response:
    try:
        query, _ = await _checked(console, wanted)
    except Problem as problem:
        return _filters_refused(request, wanted, problem)
    text = export.as_csv(export.pages(console.admin, query), console.zone)
    return await _download(console, "the audit log", "audit.csv", text)


@router.get("/reports/access")
@needs(p.REPORT_ACCESS)
async def access_page(request: Request, console: TheConsole, wanted: Wanted) -> Response:
    return await _report_page(request, console, wanted, reports.access(console.admin, wanted.door or None))


@router.get("/reports/access.csv")
@needs(p.REPORT_ACCESS)
async def access_export(console: TheConsole, wanted: Wanted) -> Response:
    report = reports.access(console.admin, wanted.door or None)
    return await _download(console, report.title, "access.csv", report.as_csv())


@router.get("/reports/entries")
@needs(p.REPORT_ENTRIES)
async def entries_page(request: Request, console: TheConsole, wanted: Wanted) -> Response:
    first, last = wanted.days(console.now().date())
    wanted = wanted.model_copy(update={"first": first, "last": last})
    try:
        return await _report_page(request, console, wanted, _entries(console, wanted))
    except Problem as problem:  # The filters stay, to be put right.
        values = {"title": reports.ENTRIES, "by_day": True, "rows": [], "more": False}
        return page(request, "report.html", 400, wanted=wanted, mistake=str(problem), **values)


@router.get("/reports/entries.csv")
@needs(p.REPORT_ENTRIES)
async def entries_export(console: TheConsole, wanted: Wanted) -> Response:
    report = _entries(console, wanted)
    return await _download(console, report.title, "entries.csv", report.as_csv())


async def _checked(console: Console, wanted: Filter) -> tuple[p.AuditQuery, list[str]]:
    console.monitor.require_registry()
    _require_order(wanted.first, wanted.last)
    query = wanted.query(console.zone)
    return query, await check_filters(console.admin, query, console.settings.doors)


def _filters_refused(request: Request, wanted: Filter, problem: Problem) -> Response:
    return page(request, "audit.html", 400, wanted=wanted, rows=[], before=None, mistakes=[str(problem)])


def _entries(console: Console, wanted: Filter) -> reports.Report:
    first, last = wanted.days(console.now().date())
    _require_order(first, last)
    return reports.entries(console.admin, first, last, wanted.door or None, wanted.person or None)


def _require_order(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise Problem("From is after To, so nothing can match. Swap them")


async def _report_page(
    request: Request, console: Console, wanted: Filter, report: reports.Report
) -> Response:
    console.monitor.require_registry()
    rows: list[dict[str, str]] = []
    async for some in report.pages:
        rows += [dict(zip(report.columns, row, strict=True)) for row in some[: REPORT_ROWS + 1]]
        if len(rows) > REPORT_ROWS:
            break
    more = len(rows) > REPORT_ROWS
    values = {
        "title": report.title,
        "by_day": "day" in report.columns,
        "rows": rows[:REPORT_ROWS],
        "more": more,
    }
    return page(request, "report.html", wanted=wanted, mistake=None, **values)


async def _download(console: Console, title: str, name: str, pieces: AsyncIterator[str]) -> Response:
    return StreamingResponse(await begin_export(console, title, pieces), headers=download(name))
