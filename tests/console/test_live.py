"""Live says what is true: of each way in, of old notices, and of what happened at the doors."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from doorward.bus import procedures as p
from doorward.bus.changes import PersonChange
from doorward.bus.reports import DoorMode, DoorState, Status
from doorward.services.console.door_status import DoorStatus
from doorward.services.console.outages import outage
from doorward.services.console.pages import demo
from doorward.services.console.web import templates
from doorward.shared.site.offline import OfflineStatus
from doorward.shared.site.settings import Settings

expect = pytest.importorskip("playwright.sync_api").expect

BOTH, CARD = {"require": ["fingerprint", "face"]}, {"require": ["card"]}
SOURCES = dict.fromkeys(("fingerprint", "face", "vein", "ecg", "card"), "files")
READY = ("registry", "fusion-decider", "fingerprint-sensor", "camera", "biosignal-sensor", "card-reader")


def settings_of(ways, sources=SOURCES, **door):
    sensors = {modality: {"source": source} for modality, source in sources.items()}
    return Settings(doors={"d": {"lock": {"simulated": True}, "sensors": sensors, "policy": ways, **door}})


def card_text(settings, status, outage=None):
    values = {"door": "d", "settings": settings, "troubles": [], "until": None}
    html = templates.get_template("live/state.html").render(status=status, outage=outage, **values)
    return " ".join(html.replace("<b>", "").replace("</b>", "").split())


def said(ways, down, sources=SOURCES, **state):
    """A door's card, with each service ready but those that are `down`."""
    settings, state = settings_of(ways, sources), DoorState(**{"lock": "locked"} | state)
    keys = [(name, "main" if name in READY[:2] else "d") for name in READY]
    keys += [(f"{m}-matcher", settings.algorithms(m)[0]) for m in settings.modalities]
    services = {}
    for key in keys:
        condition, *faulty = down.get(key[0], "ready").split()
        services[key] = Status(state=condition, faulty=tuple(faulty), time=0)
    found = outage("d", settings, state, services, has_screen=False)
    return card_text(settings, DoorStatus(state, DoorMode(mode=state.mode)), found)


@pytest.mark.parametrize(
    ("ways", "down", "state", "expected"),
    [
        ([BOTH], {}, {}, None),
        ([CARD], {"face-matcher": "offline", "camera": "offline"}, {}, None),
        ([CARD], {"fusion-decider": "offline"}, {}, "Nobody can get in: the fusion decider is offline."),
        ([CARD], {"registry": "offline"}, {}, "Nobody can get in: the registry is offline."),
        ([CARD], {}, {"lock": "unknown"}, "Nobody can get in: the lock is not answering."),
        ([CARD], {"card-reader": "fault card"}, {}, "remote opening: the card reader has a fault."),
        ([CARD], {"registry": "offline"}, {"mode": "released"}, "Once it locks, nobody can get in:"),
        ([BOTH], {"face-matcher": "starting"}, {}, "remote opening: the face matcher is still starting."),
        ([BOTH], {"face-matcher": "fault"}, {}, None),
        (
            [BOTH, CARD],
            {"face-matcher": "offline"},
            {},
            "Nobody can get in by fingerprint and face: the face",
        ),
        ([BOTH | {"rule": "any"}], {"face-matcher": "offline"}, {}, None),
        ([BOTH | {"extra": ["ecg"]}], {"ecg-matcher": "offline"}, {}, None),
        ([BOTH | {"extra": ["vein"]}], {"fingerprint-sensor": "offline"}, {}, "except by a stand-in, a code"),
        ([BOTH], {"camera": "fault vein"}, {}, None),
        ([BOTH], {"camera": "fault face"}, {}, "the camera has a fault."),
        ([BOTH], {"fusion-decider": "offline", "face-matcher": "offline"}, {"decider": "door"}, None),
        ([BOTH], {"camera": "offline"}, {"decider": "door"}, "except by a code: the camera is offline."),
    ],
)
def test_a_door_is_out_of_order_only_for_what_its_ways_need(ways, down, state, expected):
    text = said(ways, down, **state)
    assert expected in text if expected else "can get in" not in text and "Out of order" not in text


def test_a_way_that_needs_a_screen_is_out_of_order_without_one():
    assert "no screen is paired to take the face" in said([BOTH], {}, SOURCES | {"face": "screen"})


@pytest.mark.parametrize(
    ("hours", "status", "expected"),
    [
        (0, DoorStatus(None, None), "Nobody can get in: the door is offline"),
        (0, DoorStatus(None, None, is_visible=False), "Not known"),
        (9, DoorStatus(None, None), "It may be deciding alone"),
        (9, DoorStatus(None, None, OfflineStatus(on_its_own=True, hours_left=0)), "may still admit"),
    ],
)
def test_a_door_that_is_not_heard_is_called_shut_only_if_it_must_be(hours, status, expected):
    text = card_text(settings_of([CARD], offline_hours=hours), status)
    assert expected in text and ("Nobody" in text) == ("Nobody" in expected)


def test_the_demo_presents_the_finger_only_once_the_heart_is_scored(tmp_path):
    sources = {m: {"source": "files", "folder": m} for m in ("fingerprint", "ecg")}
    way = {"require": ["fingerprint"], "extra": ["ecg"]}
    settings = Settings(doors={"d": {"lock": {"simulated": True}, "sensors": sources, "policy": way}})
    seen = []

    async def changes(_):
        for _ in range(3):
            seen.append(sorted(link.parent.name for link in tmp_path.glob("*/*")))
            yield

    monitor = SimpleNamespace(
        changes=changes, scored=lambda _: {"ecg"} if len(seen) > 1 else set(), recent=list
    )
    console = SimpleNamespace(
        settings=settings,
        site=SimpleNamespace(folder=tmp_path),
        monitor=monitor,
        scenes={"d": SimpleNamespace(began=0)},
        admin=SimpleNamespace(bus=SimpleNamespace(publish=lambda *_, **__: None)),
    )
    with ThreadPoolExecutor(1) as thread:  # Playwright may have this thread's event loop.
        thread.submit(
            asyncio.run, demo._play(console, "d", dict.fromkeys(sources, tmp_path / "sample"))
        ).result()
    assert seen[:3] == [["ecg"], ["ecg"], ["ecg", "fingerprint"]]


def test_a_notice_goes_when_somebody_else_ends_what_it_told(manager, open_page, ask):
    ask(p.SAVE_PEOPLE, p.SavePeople(people=(PersonChange(id="a", name="A"),)))
    key = ask(p.GET_PERSON, p.RecordId(id="a")).key
    manager.post("/person/code", data={"id": "a", "key": key, "door": "gate", "allow": True})
    assert ask(p.SEARCH_AUDIT, p.AuditQuery(kind="code-granted", door="gate")).rows
    live = open_page(manager)
    live.goto("/")
    expect(live.locator("#state-front")).to_contain_text("no screen is paired to take the face")
    live.get_by_role("button", name="Lock down gate").click()
    expect(live.locator("#recent")).to_contain_text("Locked down")
    expect(live.get_by_role("status")).to_have_text("Locked down gate.")
    expect(live.locator("#recent")).not_to_contain_text("Code granted")
    ask(p.LOCK_DOWN, p.LockDown(door="gate", on=False))
    expect(live.get_by_role("status")).to_have_count(0)
