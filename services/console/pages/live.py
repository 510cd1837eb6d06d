"""The doors, alarms, decisions and services as they are now."""

from collections.abc import AsyncIterator

from fastapi import APIRouter, Request, Response
from fastapi.sse import EventSourceResponse

from doorward.bus import procedures as p
from doorward.bus.permissions import May
from doorward.services.console.console import Console
from doorward.services.console.door_status import end_of_mode
from doorward.services.console.outages import outage
from doorward.services.console.routes import needs
from doorward.services.console.web import Choices, TheConsole, draw_alarms, page, regions, render

router = APIRouter()


def draw(console: Console) -> dict[str, str]:
    monitor, doors = console.monitor, console.monitor.doors()
    facts = [f"{door}:{fact}" for door, status in doors.items() for fact in status.facts]
    drawn: dict[str, str] = {"alarms": draw_alarms(console), "facts": " ".join(facts)}
    if not console.can("/"):
        return drawn
    services, screens = monitor.services(), {screen.door for screen in console.pairings.everything()}
    drawn["recent"] = render(console, "live/recent.html", rows=monitor.recent())
    drawn["services"] = render(console, "live/services.html", services=services, doors=doors)
    for door, status in doors.items():
        state = status.state
        values = {
            "door": door,
            "status": status,
            "outage": state and outage(door, console.settings, state, services, has_screen=door in screens),
            "troubles": [name for (name, at), its in services.items() if at == door and its.state != "ready"],
            "until": end_of_mode(door, status.order, monitor.rules, console.now()),
        }
        # Apart, so that a change of state does not take the keyboard's focus from a button.
        drawn[f"state-{door}"] = render(console, "live/state.html", **values)
        drawn[f"state-{door}"] += render(console, "live/cameras.html", faults=console.camera_faults(door))
        drawn[f"buttons-{door}"] = render(console, "live/buttons.html", **values)
    return drawn


@router.get("/")
@needs(May.WATCH)
async def live_page(request: Request, console: TheConsole) -> Response:
    await console.monitor.refresh(now=True)
    return page(request, "live.html", regions=draw(console))


@router.get("/events", response_class=EventSourceResponse)
@needs(May.SEE_SITE)
async def events(request: Request, console: TheConsole) -> AsyncIterator[dict[str, str]]:
    """Every signed-in page follows this one stream, and takes the regions that it has."""
    async for changed in regions(request, console, lambda: draw(console)):
        yield changed


@router.post("/alarms/acknowledge", status_code=204)
@needs(p.ACKNOWLEDGE)
async def acknowledge(console: TheConsole, alarms: Choices) -> None:
    """It leads to no other page, so that whatever is being typed on this one stays."""
    await console.change(p.ACKNOWLEDGE, p.Acknowledge(alarms=tuple(" ".join(alarms).split())))
