"""The actuator's pure parts for open modes and alarms."""

from typing import get_args
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorward.bus.reports import OPEN_MODES, Mode
from doorward.services.door_actuator.alarms import SOUND_S, Alarms, Siren
from doorward.services.door_actuator.lease import LEASE_S, Lease
from doorward.services.door_actuator.lock import RENEWAL_S, Lock
from doorward.services.door_actuator.needs import unmet_need
from doorward.services.door_actuator.protocol import BoardState, parse_report
from doorward.shared.site.settings import Door

# Each is the wait before a message, its mode, and how long ago its question was asked; a broadcast has none.
MESSAGES = st.lists(
    st.tuples(st.integers(0, 12), st.sampled_from(get_args(Mode)), st.none() | st.integers(0, 15)),
    max_size=30,
)


@given(MESSAGES)
def test_a_door_is_open_exactly_while_a_fresh_answer_stands_unrevoked(messages):
    lease, now, questions, revocations = Lease(), 0, [], []
    for wait_s, mode, age_s in messages:
        now += wait_s
        if age_s is None:
            lease.hear_broadcast(mode, now)
        else:
            lease.hear_answer(mode, now - age_s, now)
        if mode not in OPEN_MODES:
            revocations.append(now)
        elif age_s is not None:
            questions.append(now - age_s)
        standing = [asked for asked in questions if all(asked > revoked for revoked in revocations)]
        assert lease.remaining_s(now) == max([0] + [asked + LEASE_S - now for asked in standing])
        assert (lease.mode(now) in OPEN_MODES) == (lease.remaining_s(now) > 0)
        assert lease.mode(now + LEASE_S) == "normal"


@pytest.fixture
def lock():
    lock = Lock(Mock(), Mock())
    lock.reported = BoardState("relay", unlocked=True, door_open=False)
    return lock


@pytest.mark.parametrize(("lease_s", "unlock_s"), [(LEASE_S, RENEWAL_S), (0.5, 0.5)])
def test_a_renewal_is_short_and_within_the_lease(lock, lease_s, unlock_s):
    lock.keep_open(lease_s, 0)
    lock._board.unlock.assert_called_once_with(unlock_s)
    lock.keep_open(0, 0.1)
    lock._board.lock.assert_called_once()


@pytest.mark.parametrize(
    "enter", [lambda lock: lock.unlock("a", 5, 0), lambda lock: lock.note_exit_button(0)]
)
def test_the_end_of_a_mode_waits_for_a_person_s_own_time(lock, enter):
    enter(lock)
    lock.keep_open(LEASE_S, 4)
    lock.keep_open(0, 4.5)
    lock._board.lock.assert_not_called()
    lock.keep_open(0, 5)
    lock._board.lock.assert_called_once()


def alarms_after(*steps, knows_exits=True):
    """Each step is a time, and the words for what is on from then."""
    alarms = Alarms(held_open_s=30, knows_exits=knows_exits)
    for now, on in steps:
        names = ("unlocked", "door_open", "leaving", "kept_open")
        alarms.observe(now=now, **{name: name in on for name in names})
    return alarms


def test_a_door_that_opens_while_locked_is_forced_only_if_exits_are_known():
    assert alarms_after((0, "door_open")).alarm(0) == "forced-open"
    assert alarms_after((0, "door_open"), (1, "")).alarm(1) is None
    unknowing = alarms_after((0, "door_open"), knows_exits=False)
    assert (unknowing.alarm(29), unknowing.alarm(31)) == (None, "held-open")


@pytest.mark.parametrize("excuse", ["unlocked", "leaving", "kept_open"])
def test_an_excuse_lasts_a_moment_beyond_its_end(excuse):
    assert alarms_after((0, excuse), (50, f"{excuse} door_open"), (51, "door_open")).alarm(51) is None
    assert alarms_after((0, excuse), (50, ""), (50.5, "door_open")).alarm(51) is None
    assert alarms_after((0, excuse), (50, ""), (54, "door_open")).alarm(54) == "forced-open"


def test_held_open_counts_from_the_end_of_an_open_mode():
    assert alarms_after((0, "door_open"), (1, "door_open kept_open")).alarm(99) is None
    alarms = alarms_after((0, "door_open kept_open"), (100, "door_open"))
    assert (alarms.alarm(129), alarms.alarm(131)) == (None, "held-open")


def test_a_forced_door_sounds_until_acknowledged_even_if_shut_or_unheard_of():
    siren = Siren()
    siren.start("forced-open", 0)
    for unacknowledged in ([], ["forced-open"]):
        siren.hear(unacknowledged, 1)
        assert siren.sounds(None, 2) and not siren.sounds("forced-open", SOUND_S)
    siren.hear([], 3)
    assert not siren.sounds("forced-open", 3)


def test_a_held_door_sounds_only_while_it_is_open():
    siren = Siren()
    siren.hear(["held-open"], 0)
    assert siren.sounds("held-open", 1) and not siren.sounds(None, 1)


@pytest.mark.parametrize(
    ("lock", "source", "report", "advice"),
    [
        ({"contact": True}, "osdp", "S 1 relay 0 0 7", None),
        ({"fire": True}, "osdp", "S 1 relay 0 0 7", "too old for lock.fire: stop the actuator and flash"),
        ({"request_to_exit": True}, "wiegand", "S 1 relay 0 0 7", "request_to_exit and a Wiegand reader"),
        ({"fire": True}, "wiegand", "S 2 relay 0 0 7 0 1", "never been closed"),
        ({"fire": True}, "wiegand", "S 2 relay 0 0 7 0 2", None),
    ],
)
def test_a_board_that_cannot_do_what_is_asked_says_how_to_put_it_right(lock, source, report, advice):
    door = Door(lock={"port": "p"} | lock, sensors={"card": {"source": source}}, policy={"require": ["card"]})
    need = unmet_need(door, parse_report(report).state)
    assert advice in need if advice else need is None
