"""The commands that run a site with no browser."""

import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from doorward.bus import procedures as p
from doorward.bus.errors import Problem
from doorward.bus.reports import Alarm, Alarms, DoorState
from doorward.bus.topics import ALARMS, STATE
from doorward.cli.launch import launch
from doorward.cli.news import News
from doorward.lab.devices.board import SimulatedBoard
from doorward.lab.people.generators import GENERATORS
from doorward.lab.simulated_site import SimulatedSite, door_settings
from doorward.shared.site import door_control

CARD = "8061239"


@pytest.fixture
def site(new_site, tmp_path, broker, start):
    """`front` takes a card, and `lab` a finger and a face. Only the registry runs."""
    doors = {
        "front": door_settings(tmp_path, "front", {"card": "files"}) | {"policy": {"require": ["card"]}},
        "lab": door_settings(tmp_path, "lab", {"fingerprint": "files", "face": "files"}),
    }
    doors["front"]["lock"]["fire"] = True
    site = new_site(doors=doors, timezone="Asia/Tokyo")
    broker(site)
    start(site, "registry")
    return site


@pytest.fixture
def run(site, doorward):
    def command(*words, fails=False, **options):
        code, said = doorward(site, *words, **options)
        assert bool(code) == fails and CARD not in said, said
        return said

    return command


@pytest.fixture
def people(run):
    return lambda: {one["person"]["id"]: one for one in json.loads(run("people", "--json"))}


@pytest.fixture
def front(site, tmp_path, running, start, run, eventually):
    """Runs that door, and gives its board. `lab` stays offline."""
    board = running(SimulatedBoard(tmp_path / "front.lock"))
    start(site, "fusion-decider")
    running(launch(site, "door-actuator", "front", None, None))
    eventually(lambda: "locked" in run("doors"))
    return board


def test_each_door_says_what_it_really_did(run, front, monkeypatch):
    monkeypatch.setattr(door_control, "FIRST_WORD_S", 0.5)
    assert "front: unlocked, hold-open until" in run("doors", "hold-open", "front", "--for", "1h")
    assert front.unlocked
    said = run("doors", "lock-down", fails=True)
    assert "front: locked, locked-down" in said and "error: lab: the order (locked-down) is stored" in said
    assert not front.unlocked
    assert [(one["door"], one["lock"], one["mode"]) for one in json.loads(run("doors", "--json"))] == [
        ("front", "locked", "locked-down"),
        ("lab", "unknown", "locked-down"),
    ]
    assert "locked down" in run("doors", "open", "front", fails=True)
    assert "front: locked, normal" in run("doors", "normal", "nowhere", "front", fails=True)
    assert "name a door" in run("doors", "open", fails=True)
    assert "has passed" in run("doors", "hold-open", "front", "--until", "00:00", fails=True)
    assert "front: unlocked, released" in run("doors", "release", "front")
    run("doors", "normal", "front")
    assert "front: unlocked, normal" in run("doors", "open", "front")
    run("doors", "schedule", "front", "--hours", "daily 00:00-24:00")
    assert "front: unlocked, scheduled" in run("doors", "normal", "front")


def test_a_card_is_added_at_a_reader_and_lost(site, run, front, running, eventually):
    running(launch(site, "card-reader", "front", None, None))
    stage = SimulatedSite(site, None, {"front": front})
    running(stage.admin.bus).wait_connected(10)
    run("enrol", "7", "--card", "123:999")
    with ThreadPoolExecutor(1) as thread:
        adding = thread.submit(run, "people", "cards", "7", "--present")
        eventually(lambda: any(heard.message.attempt for heard in stage.recorder.heard(STATE)))
        stage.present_card("front", CARD)
        assert "239     active" in adding.result()
    assert "239     lost" in run("people", "cards", "7", "--lost", "239")
    assert "choose one" in run("people", "cards", "7", "--remove", "9999239", fails=True)
    assert "239     active" in run("people", "cards", "7", "--found", "123:311")
    assert "239     lost" in run("people", "cards", "7", "--lost", CARD)
    assert "lost" not in run("people", "cards", "7", "--remove", "239")


def test_a_fire_overrules_an_order_and_alarms_until_acknowledged(run, front, eventually, monkeypatch):
    monkeypatch.setattr(door_control, "OBEY_S", 0.2)
    front.set_input("fire", True)
    (alarm,) = eventually(lambda: json.loads(run("alarms", "--json")))
    assert "(unlocked, fire); its fire input" in run("doors", "lock-down", "front", fails=True)
    run("enrol", "7", "--card", CARD)
    said = run("why", "7")
    assert "front: allowed: the door's fire input" in said and said.count("the door is offline") == 1
    run("alarms", "acknowledge", "12345678", fails=True)
    assert "front  fire" in run("alarms")
    run("alarms", "acknowledge", alarm["id"][:8])
    assert run("alarms") == "No alarms.\n"


def test_news_tells_each_change_once():
    handlers, said = {}, []
    News(SimpleNamespace(subscribe=handlers.__setitem__), "UTC", said.append)
    alarm = Alarm(id="a" * 32, kind="forced-open", door="front", time=0, count=1)
    heard = [(STATE, DoorState(lock="locked", mode=mode)) for mode in ("normal", "fire", "fire", "normal")]
    for topic, message in heard + [(ALARMS, Alarms(alarms=some)) for some in ([alarm], [alarm], [])]:
        handlers[topic](SimpleNamespace(message=message, address={"door": "front"}))
    assert [line[20:].split(";")[0] for line in said] == [
        "front mode: fire",
        "front mode: normal",
        "front ALARM: forced-open",
        "front alarm ended: forced-open",
    ]


def test_groups_holidays_and_days_decide_and_why_says_which(run, people):
    run("groups", "set", "Day staff", "--door", "front", "--hours", "Mon-Fri 08:00-18:00")
    assert "front       Mon-Fri 08:00-18:00  no" in run("groups", "set", "day staff", "--no-holidays")
    run("holidays", "set", "--country", "Spain", "--region", "MD")
    run("holidays", "close", "2031-03-12", "13 Mar 2031", "--name", "Stocktaking")
    assert {"2031-05-02", "Stocktaking"} <= {*run("holidays", "--year", "2031").split()}
    run("enrol", "7", "--name", "Ada", "--card", CARD, "--group", "Day staff", "--first-day", "2031-03-11")

    def allowed(at):
        return json.loads(run("why", "7", "--door", "front", "--at", f"2031-03-{at}", "--json"))[0]["allowed"]

    assert [*map(allowed, ("10 09:00", "11 09:00", "11 19:00", "12 09:00"))] == [False, True, False, False]
    run("holidays", "reopen", "2031-03-12")
    before = people()["7"]["person"]
    run("people", "set", "7", "--first-day", "none")
    assert people()["7"]["person"] == before | {"first_day": None}
    assert allowed("10 09:00") and allowed("12 09:00")
    assert "nobody has" in run("people", "set", "8", "--name", "Typo", fails=True)
    run("groups", "delete", "Day staff", "--yes")
    assert "front: refused" in run("why", "7")


def test_a_schedule_changes_only_what_is_named(run, ask):
    run("doors", "schedule", "front", "--hours", "weekdays 9am-5pm")
    assert "Mon-Fri 09:00-17:00  no           yes" in run("doors", "schedule", "front", "--first-person")
    run("doors", "schedule", "front", "--hours", "none")
    assert not ask(p.GET_RULES).schedules["front"].windows


def test_pins_and_passes(run, people, ask):
    run("enrol", "7", "--card", CARD)
    assert "4815" not in run("people", "pin", "7", input="481516\n")
    run("people", "pin", "7", "--duress", input="481517\n")
    assert ask(p.CHECK_PIN, p.PinCheck(id="7", pin="481516")).key and people()["7"]["has_duress_pin"]
    for _ in range(5):
        with pytest.raises(Problem):
            ask(p.CHECK_PIN, p.PinCheck(id="7", pin="000000"))
    assert "their PIN is blocked for 5 minutes" in run("people", "blocks", "7")
    assert "nothing is blocked" in run("people", "blocks", "7", "--lift")
    made = json.loads(run("visitors", "add", "Guest", "--door", "lab", "--json"))
    assert "lab: allowed" in run("why", made["id"]) and "Guest" in run("visitors")
    run("visitors", "end", "7", fails=True)
    assert "`doorward visitors`" in run("visitors", "end", "Guest", fails=True)
    run("visitors", "end", made["id"])
    assert list(people()) == ["7"]


def test_a_failed_enrolment_saves_nothing(site, run, people, start, prints):
    start(site, "fingerprint-matcher")
    run("enrol", "7", "--card", CARD)
    words = ("enrol", "8", "fingerprint", *prints("a1", "a2"), "--consent", "--first-day", "2031-02-01")
    assert "belongs to" in run(*words, "--card", CARD, fails=True)
    assert list(people()) == ["7"]
    run(*words, "--group", "none", "--card", "5550")
    eight = people()["8"]
    assert (eight["person"]["first_day"], eight["person"]["groups"], len(eight["cards"])) == (
        "2031-02-01",
        [],
        1,
    )


def test_an_import_stops_at_an_unknown_column_and_round_trips(run, people, tmp_path):
    (sheet := tmp_path / "staff.csv").write_text(
        f"Employee ID,Name,Inicio,Email,Card\n1001.0,Ada,2031-02-01,a,{CARD}"
    )
    assert "'Inicio' is not understood" in run("people", "import", sheet, "--yes", fails=True)
    run("people", "import", sheet, "--ignore", "inicio", input="n\n", fails=True)
    assert not people()
    assert "Columns ignored: Email" in run("people", "import", sheet, "--yes", "--map", "Inicio=first day")
    assert people()["1001"]["person"]["first_day"] == "2031-02-01" and people()["1001"]["cards"]
    run("people", "export", sheet)
    assert CARD not in sheet.read_text() and "0 to change, 1 unchanged" in run("people", "import", sheet)


def test_a_refused_photo_costs_only_itself(site, run, people, start, tmp_path, models):
    start(site, "face-matcher")
    pictures = {"a": GENERATORS["face"](0, 0).pixels, "blank": np.zeros((200, 200), np.uint8)}
    for name, pixels in pictures.items():
        cv2.imwrite(str(tmp_path / f"{name}.jpg"), pixels)
    (sheet := tmp_path / "staff.csv").write_text(
        "id,name,photo\n1,A,a.jpg\n2,B,blank.jpg\n3,C,../a.jpg\n4,D,b.jpg"
    )
    said = run("people", "import", sheet, input="y\n")
    assert "Cannot use front: lacks" in said and "(1 of 1)" in said
    assert "1 enrolled, 3 refused" in said and "Line 4, 3, '../a.jpg': it is outside" in said
    first = people()["1"]
    assert (
        len(people()) == 4 and "operator who imported their photo confirmed" in first["consent"]["statement"]
    )
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        for name, person, take in (("a", 0, 1), ("b", 1, 0), ("blank", 0, 2)):
            archive.writestr(
                f"staff/{name}.jpg",
                cv2.imencode(".jpg", GENERATORS["face"](person, take).pixels)[1].tobytes(),
            )
    said = run("people", "import", sheet, "--yes", "--photos", tmp_path / "photos.zip")
    assert "already enrolled for 1 (A)" in said and people()["1"] == first and people()["4"]["enrolled"]
    run("people", "import", sheet, "--yes", "--replace-faces")
    assert people()["1"]["consent"]["time"] > first["consent"]["time"]


def test_an_export_asks_before_it_replaces_a_file(site, run, tmp_path, monkeypatch):
    monkeypatch.setattr("doorward.cli.roster.is_at_a_terminal", lambda: True)
    (sheet := tmp_path / "staff.csv").write_text("from HR")
    run("people", "export", sheet, input="n\n", fails=True)
    assert sheet.read_text() == "from HR"
    run("people", "export", sheet, input="y\n")
    assert "id,name" in sheet.read_text()
