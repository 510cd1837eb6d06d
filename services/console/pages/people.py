"""Finding, adding, changing, suspending and erasing people; their PINs and codes."""

import re
from datetime import date, datetime
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel

from doorward.bus import procedures as p
from doorward.bus.errors import Problem
from doorward.bus.messages import UnlockSeconds
from doorward.bus.records import Label, Person, Profile
from doorward.services.console.credentials import Notice
from doorward.services.console.web import BlankIsNone, Field, TheConsole, Ticked, go, link, page
from doorward.shared.policy import Policy

PER_PAGE = 50

router = APIRouter()


class Details(BaseModel):
    """Suspension is not among them, so a form that was opened before one cannot lift it."""

    id: Label
    name: Label
    groups: tuple[Label, ...] = ()
    expires: Annotated[date | None, BlankIsNone] = None
    unlock_s: Annotated[UnlockSeconds | None, BlankIsNone] = None


def lacking(profile: Profile, policy: Policy) -> list[str]:
    """What this person must still enrol to meet a door's policy."""
    held = {
        enrolled.stands_in_for if enrolled.stands_in_for and modality in policy.extra else modality
        for modality, enrolled in profile.enrolled.items()
    }
    missing = [modality for modality in policy.require if modality not in held]
    return missing if len(policy.require) - len(missing) < policy.votes else []


@router.get("/people")
async def people_page(
    request: Request,
    console: TheConsole,
    search: str = "",
    group: str = "",
    outdated: bool = False,
    offset: Annotated[int, Query(ge=0, le=10**6)] = 0,
) -> Response:
    query = p.PeopleQuery(
        search=search, group=group or None, outdated=outdated, offset=offset, limit=PER_PAGE
    )
    return page(
        request,
        "people.html",
        query=query,
        found=await console.ask(p.LIST_PEOPLE, query),
        left=(await console.ask(p.LIST_PEOPLE, p.PeopleQuery(outdated=True, limit=1))).total,
        groups=(await console.rules()).groups,
        today=datetime.now(console.zone).date(),
    )


@router.get("/people/new")
async def new_page(request: Request, console: TheConsole) -> Response:
    return page(request, "person_new.html", groups=(await console.rules()).groups)


@router.post("/people/new")
async def add(request: Request, console: TheConsole, details: Annotated[Details, Form()]) -> Response:
    await console.ask(p.SAVE_PEOPLE, p.SavePeople(people=(Person(**dict(details)),), only_new=True))
    return go(request, link("/person", id=details.id), f"Added {details.name}.")


@router.get("/person")
async def person_page(request: Request, console: TheConsole, id: str) -> Response:
    profile, groups = await console.profile(id), (await console.rules()).groups
    theirs = [group for group in groups if group.name in profile.person.groups]
    doors = {
        name: ([g for g in theirs if g.doors is None or name in g.doors], lacking(profile, door.policy))
        for name, door in console.settings.doors.items()
    }
    today = datetime.now(console.zone).date()
    return page(request, "person.html", profile=profile, groups=groups, doors=doors, today=today)


@router.post("/person")
async def change(request: Request, console: TheConsole, details: Annotated[Details, Form()]) -> Response:
    person = (await console.profile(details.id)).person.model_copy(update=dict(details))
    await console.ask(p.SAVE_PEOPLE, p.SavePeople(people=(person,)))
    return go(request, link("/person", id=person.id), "Saved.")


@router.post("/person/suspend")
async def suspend(request: Request, console: TheConsole, id: Field, on: Ticked = False) -> Response:
    person = (await console.profile(id)).person.model_copy(update={"suspended": on})
    await console.ask(p.SAVE_PEOPLE, p.SavePeople(people=(person,)))
    return go(request, link("/person", id=id), f"{person.name} is {'' if on else 'no longer '}suspended.")


@router.post("/person/pin")
async def set_pin(
    request: Request, console: TheConsole, id: Field, pin: Field = "", remove: Ticked = False
) -> Response:
    if not remove and not re.fullmatch("[0-9]{4,12}", pin):
        raise Problem("a PIN has 4 to 12 digits")
    await console.ask(p.SET_PIN, p.Pin(id=id, pin=None if remove else pin))
    return go(request, link("/person", id=id), "Removed the PIN." if remove else "Set the PIN.")


@router.post("/person/code")
async def grant_code(
    request: Request, console: TheConsole, id: Field, door: Field, allow: Ticked = False
) -> Response:
    code = (await console.ask(p.GRANT_CODE, p.CodeGrant(id=id, door=console.door(door), allow=allow))).code
    text = f"Their code for {door}. Hand it over now: it is shown only once." if code else "Removed the code."
    return go(request, link("/person", id=id), Notice(text, secret=code))


@router.get("/person/erase")
async def erase_page(request: Request, console: TheConsole, id: str) -> Response:
    return page(request, "erase.html", person=(await console.profile(id)).person)


@router.post("/person/erase")
async def erase(request: Request, console: TheConsole, id: Field) -> Response:
    profile = await console.profile(id)
    await console.ask(p.ERASE, p.Who(id=id))
    console.drafts.sweep(lambda draft: draft.profile.key == profile.key)
    return go(request, "/people", f"Erased {profile.person.name}.")
