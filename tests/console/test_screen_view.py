"""What a door screen shows and says, in every situation."""

import re
from dataclasses import replace
from itertools import product
from typing import get_args

import pytest

from doorward.bus.messages import Cause
from doorward.bus.reports import DoorState, ShownMode
from doorward.services.console.screen_view import CAMERA_FAULTS, Phase, obstacle, view
from doorward.services.console.situation import CameraFault, Ending, Progress, Situation
from doorward.services.console.steps import Steps, next_steps
from doorward.shared.site.settings import Door

SENSORS = {"card": "files", "fingerprint": "files", "face": "screen", "vein": "screen"}
LOCKED = DoorState(lock="locked")
NEXT_STEP = re.compile(
    r"(?i)\b(press (start|repeat)|hold your|type your|look at|put your|keep your|show your|try again|wait"
    r"|ask for help|ask a manager|come in\.|do not go in)"
)


def door(*ways):
    sensors = {name: {"source": source} for name, source in SENSORS.items() if name in " ".join(ways)}
    return Door(lock={"simulated": True}, sensors=sensors, policy=[{"require": way.split()} for way in ways])


USUAL, MIXED = door("fingerprint face"), door("fingerprint face", "card pin")


def attempt(door, begun=None, done=(), **more):
    steps = next_steps(door, (), {begun, *done}, done)
    camera = next((step for step in steps.every if SENSORS.get(step) == "screen"), None)
    return Progress("a", begun_with=begun, steps=steps, camera=camera, **more)


def said(now):
    return " ".join(text for text, _ in view(now).speech)


def situations():
    states = [None, DoorState(lock="locked", slowed=True), DoorState(lock="locked", slowed_for_phones=True)]
    states += [
        DoorState(lock=lock, mode=mode)
        for lock, mode in product(("locked", "unlocked", "unknown"), get_args(ShownMode))
    ]
    for one in (USUAL, MIXED, door("card vein")):
        moments = [{}, {"is_taken": True}, {"closed_ways": tuple(way.name for way in one.ways)}]
        moments += [{"link": "lost"}, {"link": "unpaired"}, {"decider": "door"}, {"decider": "nobody"}]
        moments += [{"progress": Progress("a", "capture", "face")}, {"progress": Progress("a", "code")}]
        for begun, done in ((None, ()), ("fingerprint", ()), ("fingerprint", ("face",)), ("card", ("card",))):
            moments.append({"progress": attempt(one, begun, done)})
        for cause, blocked_s in product((None, *get_args(Cause)), (0, 200)):
            moments.append({"ending": Ending("a", cause=cause), "blocked_s": blocked_s})
        for personal, state, fault, moment in product((False, True), states, (None, "refused"), moments):
            yield Situation(one, personal, state=state, camera_fault=fault, **moment)


def test_every_situation_has_a_next_step_that_can_be_taken():
    phases = set()
    for now in situations():
        shown, words = view(now), said(now)
        phases.add(shown.phase)
        # Only the moment before an outcome has nothing to ask.
        assert NEXT_STEP.search(words) or shown.title == "One moment", now
        assert all(button == shown.button for button in re.findall("Press (Start|Repeat)", words)), now
        assert not (now.personal and "PIN or code" in words), now
        assert not (
            now.camera_fault and (shown.camera or ("at the camera" in words and shown.title != "Enrolling"))
        ), now
        assert shown.phase != "open" or (
            now.state.lock == "unlocked" and now.state.mode not in ("fire", "locked-down")
        ), now
        assert shown.phase != "idle" or (
            now.state.mode not in ("fire", "locked-down") and not now.state.slowed
        ), now
    assert phases == set(get_args(Phase))


@pytest.mark.parametrize("fault", get_args(CameraFault))
def test_a_camera_fault_gives_its_cause_and_another_way_in_before_during_and_after(fault):
    idle = Situation(MIXED, False, state=LOCKED, camera_fault=fault)
    during = replace(idle, progress=attempt(MIXED, "fingerprint"))
    for now in (idle, during, replace(idle, ending=Ending("a", cause="no-sample"))):
        assert CAMERA_FAULTS[fault] in said(now) and "You can still come in by card and PIN." in said(now)
        assert said(now).endswith(
            ("card and PIN.", "Hold your card to the reader.")
        ) and "finger" not in said(now)
    assert view(replace(idle, progress=attempt(MIXED, "card", ("card",)))).button == "Type my PIN"


def test_a_finger_that_is_there_is_asked_for_only_if_it_could_not_be_used():
    now = Situation(USUAL, False, state=LOCKED, progress=attempt(USUAL, "fingerprint"))
    assert "finger" not in said(now)
    refused = attempt(USUAL, "fingerprint", advice=(("fingerprint", "press harder"),))
    assert said(replace(now, progress=refused)).endswith("finger on the sensor. Press harder.")
    assert view(replace(now, progress=Progress("a", steps=Steps(("fingerprint",))))).phase == "attempt"


def test_a_block_is_told_beside_the_doors_shorter_pause():
    now = Situation(USUAL, False, state=DoorState(lock="locked", slowed=True), pause_s=18, blocked_s=288)
    assert "Wait 20 seconds" in said(now) and "in 5 minutes" in said(now)
    assert obstacle(now) == view(now)
    assert "in 5 minutes" in said(replace(now, ending=Ending("a", "code", cause="not-allowed")))


def test_a_pause_for_phones_stops_a_phone_and_not_the_fixed_screen():
    fixed = Situation(USUAL, False, state=DoorState(lock="locked", slowed_for_phones=True), pause_s=18)
    phone = replace(fixed, personal=True)
    assert obstacle(fixed) is None and view(fixed).phase == "idle"
    assert "Wait 20 seconds" in said(phone) and obstacle(phone).button == "Start"


@pytest.mark.parametrize(
    ("one", "last"), [(USUAL, "ask for help."), (MIXED, ("card and PIN.", "to the reader."))]
)
def test_with_a_matcher_down_only_a_way_that_works_is_invited_and_said_last(one, last):
    idle = Situation(one, False, state=LOCKED, broken_ways=("fingerprint and face",))
    during = [replace(idle, progress=attempt(one, begun)) for begun in (None, "fingerprint")]
    for now in (idle, *during, replace(idle, ending=Ending("a", cause="fault"))):
        assert "is out of order" in said(now) and said(now).endswith(last)
        assert not (re.search("(?i)camera|your finger|press start", said(now)) or view(now).camera)


def test_a_way_in_that_is_out_of_order_is_told_and_never_offered_instead():
    now = Situation(MIXED, False, state=LOCKED, broken_ways=("card and PIN",))
    assert "card and PIN is out of order" in said(now)
    assert "still come in" not in said(replace(now, camera_fault="stopped"))
