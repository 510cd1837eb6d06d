"""An open mode lasts only while it is renewed, and a fire overrules everything."""

import asyncio

import pytest

from doorward.bus import procedures as p
from doorward.bus.reports import DoorMode
from doorward.bus.topics import EVENT, MODE, STATE
from doorward.services.door_actuator import sounds
from doorward.shared.site.simulated_inputs import work_input


@pytest.fixture
def board(site, eventually):
    board = site.simulation.boards["front"]
    eventually(lambda: not board.unlocked)
    site.recorder.clear()
    yield board
    set_mode(site, "normal")
    eventually(lambda: not board.unlocked)


def set_mode(site, mode):
    asyncio.run(site.simulation.admin.set_mode("front", mode))


def test_a_release_lasts_only_while_the_actuator_and_the_registry_run(site, board, eventually):
    set_mode(site, "released")
    site.recorder.first(STATE, mode="released", lock="unlocked")
    site.recorder.first(EVENT, kind="kept-open")
    assert site.walk_up(1, 1)[0].outcome == "accept"
    with site.stopped("door-actuator", "front"):
        eventually(lambda: not board.unlocked, timeout_s=10)
    eventually(lambda: board.unlocked)
    with site.stopped("registry"), site.bus_with(site.simulation.site.secrets("registry")) as replayer:
        replayer.wait_connected(30)

        def is_locked_despite_a_replay():
            replayer.publish(MODE, DoorMode(mode="released"), door="front")
            return not board.unlocked

        eventually(is_locked_despite_a_replay, timeout_s=20)
        site.recorder.clear()
        replayer.publish(MODE, DoorMode(mode="locked-down"), door="front")
        site.recorder.first(STATE, mode="locked-down")
        replayer.publish(MODE, DoorMode(mode="released"), door="front")
        assert not site.recorder.until(lambda: board.unlocked, 1.5)
    eventually(lambda: board.unlocked)
    site.recorder.clear()
    set_mode(site, "normal")
    site.recorder.first(EVENT, kind="locked-again")


def test_a_fire_releases_a_door_that_is_locked_down(site, board):
    set_mode(site, "locked-down")
    site.recorder.first(STATE, mode="locked-down")
    work_input(site.simulation.site, "front", "fire", True)
    site.recorder.first(STATE, mode="fire", lock="unlocked")
    site.recorder.first(EVENT, kind="fire")
    site.recorder.clear()
    work_input(site.simulation.site, "front", "fire", False)
    site.recorder.first(STATE, mode="locked-down", lock="locked")
    site.recorder.first(EVENT, kind="fire-ended")


def test_a_forced_door_sounds_until_it_is_acknowledged(site, board, eventually):
    def is_forced():
        board.set_door_open(True)
        board.set_door_open(False)
        return any(alarm.kind == "forced-open" for alarm in site.ask(p.GET_ALARMS, p.Nothing()).alarms)

    def is_quiet():
        board.tones.clear()
        return not site.recorder.until(lambda: sounds.ALARM[0] in board.tones, 1.5)

    def is_quiet_once_acknowledged():
        alarms = site.ask(p.GET_ALARMS, p.Nothing()).alarms
        if alarms:
            site.ask(p.ACKNOWLEDGE, p.Acknowledge(alarms=tuple(alarm.id for alarm in alarms)))
        return is_quiet()

    eventually(is_forced)
    eventually(lambda: not is_quiet())
    eventually(is_quiet_once_acknowledged)
