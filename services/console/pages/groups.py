"""Groups: the doors that their members may use, and when."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from doorward.bus import procedures as p
from doorward.bus.changes import GroupChange
from doorward.bus.errors import Problem
from doorward.bus.records import Group
from doorward.services.console.console import Console
from doorward.services.console.credentials import Notice
from doorward.services.console.fields import read_name, read_periods
from doorward.services.console.routes import needs
from doorward.services.console.web import Choices, Field, TheConsole, Ticked, go, page
from doorward.shared.site import people
from doorward.shared.site.hours import may_mean_afternoon

router = APIRouter()


@router.get("/groups")
@needs(p.COUNT_MEMBERS)
async def groups_page(request: Request, console: TheConsole) -> Response:
    members = await _members(console)
    groups = [(group, members.get(group.name, 0)) for group in (await console.rules()).groups]
    return page(request, "groups.html", groups=groups)


@router.get("/group")
@needs(p.SAVE_GROUP)
async def group_page(request: Request, console: TheConsole, name: str = "") -> Response:
    group = await people.group(console.admin, name) if name else None
    members = (await _members(console)).get(group.name, 0) if group else 0
    return page(request, "group.html", group=group, members=members)


@router.post("/group")
@needs(p.SAVE_GROUP)
async def save(
    request: Request,
    console: TheConsole,
    name: Field = "",
    shown: Field = "",
    every_door: Ticked = False,
    any_time: Ticked = False,
    doors: Choices = (),
    on_holidays: Annotated[bool | None, Form()] = None,
) -> Response:
    """Saves a group. `shown` is the group as the page showed it, if it is not new, so that only edits are saved."""
    before = Group.model_validate_json(shown) if shown else Group(name=read_name(name, "the group's name"))
    form = await request.form()
    name = read_name(name, "the group's name") if "name" in form else before.name
    group = Group(
        name=name,
        doors=None if every_door else tuple(console.door(door) for door in doors),
        windows=None if any_time else read_periods(form),
        on_holidays=before.on_holidays if on_holidays is None else on_holidays,
    )
    if group.windows == ():
        raise Problem("tick the days of at least one period, or choose any time")
    if shown:
        change = GroupChange.between(before, group)
    else:
        change = GroupChange(**{name: value for name, value in group if name != "key"}, only_new=True)
    await console.change(p.SAVE_GROUP, change)
    done = f"Saved {name}." if name == before.name else f"Saved {before.name} as {name}."
    warnings = people.group_warnings(group, before.name) + [
        f"{one.start:%H:%M} to {one.end:%H:%M} runs through the night; check AM and PM."
        for one in group.windows or ()
        if may_mean_afternoon(one.start, one.end) and one not in (before.windows or ())
    ]
    return go(request, "/groups", Notice(" ".join([done, *warnings]), good=not warnings))


@router.post("/group/delete")
@needs(p.DELETE_GROUP)
async def delete(
    request: Request, console: TheConsole, name: Field, key: Field, sure: Ticked = False
) -> Response:
    if not sure:
        raise Problem("tick the box to confirm")
    await console.change(p.DELETE_GROUP, p.RecordId(id=name, key=key))
    return go(request, "/groups", f"Deleted {name}.")


async def _members(console: Console) -> dict[str, int]:
    return (await console.ask(p.COUNT_MEMBERS, p.Nothing())).members
