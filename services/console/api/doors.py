"""Doors, their modes and their alarms. An order is answered once the door has carried it out."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Depends

from doorward.bus import procedures as p
from doorward.bus.errors import NotFound, Unavailable
from doorward.bus.permissions import TO_TRIGGER
from doorward.bus.reports import Alarm
from doorward.services.console.api.bodies import Body, Items, Moment
from doorward.services.console.api.routes import new_router
from doorward.services.console.routes import needs
from doorward.services.console.web import TheConsole
from doorward.shared.site.admin import Order
from doorward.shared.site.door_control import DoorSummary, Outcome, require_done

ORDERS: dict[str, tuple[Order, str]] = {
    "release": ("released", "Keeps it unlocked until further notice."),
    "lock-down": ("locked-down", "Locks it, and lets nobody in."),
    "end-lock-down": ("end-lock-down", "Ends a lock-down."),
    "end-hold": ("end-hold", "Ends a hold or a release, but never a lock-down."),
    "normal": ("normal", "Ends a hold, a release and a lock-down alike."),
}

router = new_router("Doors and alarms", of_records=False)


async def _door(console: TheConsole, door: str) -> str:
    if door not in console.settings.doors:
        raise NotFound(f"there is no door {door[:40]!r}")
    return door


TheDoor = Annotated[str, Depends(_door)]


class Hold(Body):
    until: Moment


@router.get("/doors")
@needs(p.GET_MODE)
async def list_doors(console: TheConsole) -> Items[DoorSummary]:
    if not console.admin.bus.connected:
        raise Unavailable("the console cannot reach the broker")
    return Items[DoorSummary](items=await console.doors.summaries())


@router.get("/doors/{door}")
@needs(p.GET_MODE)
async def get_door(console: TheConsole, door: TheDoor) -> DoorSummary:
    (summary,) = await console.doors.summaries([door])
    return summary


@router.post("/doors/{door}/open")
@needs(TO_TRIGGER["remote"])
async def open_door(console: TheConsole, door: TheDoor) -> DoorSummary:
    """Unlocks it once, as for somebody who was recognised."""
    return await _after(console, await console.doors.open([door]))


@router.post("/doors/{door}/hold-open")
@needs(p.KEEP_OPEN)
async def hold_open(console: TheConsole, door: TheDoor, hold: Hold) -> DoorSummary:
    """Keeps it unlocked until a set time."""
    return await _after(console, await _give(console, [door], "hold-open", hold.until.timestamp()))


def _add_order(word: str, order: Order, meaning: str) -> None:
    @router.post(f"/doors/{{door}}/{word}", name=word.replace("-", "_"), description=meaning)
    @needs(p.LOCK_DOWN if "lock-down" in word else p.KEEP_OPEN)
    async def give_order(console: TheConsole, door: TheDoor) -> DoorSummary:
        return await _after(console, await _give(console, [door], order))


for _word, (_order, _meaning) in ORDERS.items():
    _add_order(_word, _order, _meaning)


@router.post("/lock-down")
@needs(p.LOCK_DOWN)
async def lock_down_all(console: TheConsole) -> Items[DoorSummary]:
    """Locks down every door. If any has not obeyed the answer is 503, and names it."""
    require_done(await _give(console, list(console.settings.doors), "locked-down"), "locking down")
    return await list_doors(console)


@router.get("/alarms")
@needs(p.GET_ALARMS)
async def list_alarms(console: TheConsole) -> Items[Alarm]:
    """Those that nobody has acknowledged, newest first."""
    return Items[Alarm](items=list((await console.ask(p.GET_ALARMS, p.Nothing())).alarms))


@router.post("/alarms/{id}/acknowledge", status_code=204)
@needs(p.ACKNOWLEDGE)
async def acknowledge(console: TheConsole, id: str) -> None:
    if id not in (alarm.id for alarm in (await list_alarms(console)).items):
        raise NotFound("there is no such alarm: it has ended, or has happened again under another id")
    await console.change(p.ACKNOWLEDGE, p.Acknowledge(alarms=(id,)))


async def _give(
    console: TheConsole, doors: list[str], order: Order, until: float | None = None
) -> list[Outcome]:
    console.monitor.require_registry()
    return await console.doors.order(doors, order, until)


async def _after(console: TheConsole, outcomes: Sequence[Outcome]) -> DoorSummary:
    (outcome,) = outcomes
    if outcome.trouble:
        raise outcome.kind(f"{outcome.door}: {outcome.trouble}")
    return await get_door(console, outcome.door)
