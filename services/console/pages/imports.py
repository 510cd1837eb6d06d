"""People from a spreadsheet, shown before anything changes; and to one."""

import asyncio

from fastapi import APIRouter, Request, Response, UploadFile

from doorward.bus import procedures as p
from doorward.bus.errors import Problem
from doorward.services.console import roster
from doorward.services.console.console import Console
from doorward.services.console.web import Field, TheConsole, download, go, link, page

SAVE_S = 120

router = APIRouter()


@router.get("/people/import")
async def import_page(request: Request, console: TheConsole, upload: str = "") -> Response:
    return page(request, "import.html", upload=upload, plan=await _plan(console, upload) if upload else None)


@router.post("/people/import")
async def receive(request: Request, console: TheConsole, file: UploadFile) -> Response:
    upload = console.imports.add((file.filename or "the file", await file.read(roster.MAX_BYTES + 1)))
    await _plan(console, upload)  # A file that cannot be read at all is refused beside the form.
    return go(request, link("/people/import", upload=upload))


@router.post("/people/import/confirm")
async def confirm(request: Request, console: TheConsole, upload: Field) -> Response:
    plan = await _plan(console, upload)  # Afresh: somebody may have been suspended since it was shown.
    if plan.faults:
        raise Problem(f"nothing was imported. {plan.faults[0]}")
    await console.ask(p.SAVE_PEOPLE, p.SavePeople(people=plan.people), timeout_s=SAVE_S)
    console.imports.remove(upload)
    return go(request, "/people", f"Imported: {len(plan.added):,} added, {len(plan.changed):,} changed.")


@router.get("/people.csv")
async def export(console: TheConsole) -> Response:
    text = roster.export(profile.person for profile in await console.everybody())
    return Response(text.encode("utf-8-sig"), headers=download("people.csv"))


async def _plan(console: Console, upload: str) -> roster.Plan:
    if not (held := console.imports.get(upload)):
        raise Problem("that file is no longer held; choose it again")
    name, data = held
    people = [profile.person for profile in await console.everybody()]
    groups = [group.name for group in (await console.rules()).groups]
    return await asyncio.to_thread(roster.plan_import, data, name, people, groups)
