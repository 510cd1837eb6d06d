"""The small rules by which a door goes without its PC."""

from hypothesis import given
from hypothesis import strategies as st

from doorward.bus.messages import Command, Trigger
from doorward.bus.reports import DoorMode
from doorward.services.door_actuator.attempts import Attempts
from doorward.services.door_actuator.sides import SILENCE_S, Sides
from doorward.services.registry.standby.allowance import Allowance

NORMAL = DoorMode(mode="normal")


def accept(live):
    return Command(attempt=live.id, outcome="accept", cause="allowed")


def test_a_door_obeys_only_the_decider_that_it_named():
    attempts = Attempts(10)
    first = attempts.begin(Trigger(), 0, "pc")
    assert not attempts.close(accept(first), 1, "door") and not attempts.move("pc")
    moved = attempts.move("door")
    assert (moved.continues, moved.ends_at) == (first.id, first.ends_at) and not attempts.move("pc")
    assert not any(
        attempts.close(accept(live), 1, side)
        for live, side in ((first, "pc"), (first, "door"), (moved, "pc"))
    )
    assert attempts.close(accept(moved), 1, "door")


def test_an_administrator_s_attempt_stays_with_the_pc():
    attempts = Attempts(10)
    assert attempts.begin(Trigger(purpose="remote"), 0).decider == "pc" and not attempts.move("door")


def test_a_late_answer_does_not_bring_the_pc_back():
    sides, now = Sides(), SILENCE_S + 1
    sides.hear("door", NORMAL, now)
    sides.hear("pc", NORMAL, asked_at=0)
    assert sides.decider(now) == "door" and sides.is_on_its_own(now)
    sides.hear("pc", DoorMode(mode="normal", can_decide=False), now)
    assert sides.decider(now) == "door" and not sides.is_on_its_own(now)
    sides.hear("pc", NORMAL, now + 0.1)
    assert sides.decider(now + 0.2) == "pc"


def test_a_standby_carries_a_release_on_but_never_begins_one():
    sides = Sides()
    assert [sides.mode_from_standby(mode) for mode in ("released", "scheduled")] == ["normal", "scheduled"]
    sides.hear("pc", DoorMode(mode="released"), 0)
    assert sides.mode_from_standby("released") == "released"
    sides.hear_broadcast("normal")
    sides.hear_broadcast("released")
    assert sides.mode_from_standby("released") == "normal"


@given(runs=st.lists(st.tuples(st.integers(0, 60), st.floats(0, 1e6)), max_size=8))
def test_power_cuts_never_stretch_the_allowance(tmp_path_factory, runs):
    path, usable_s = tmp_path_factory.mktemp("door") / "allowance.json", 0
    assert not Allowance(path, 100, 0).left_s(0)
    Allowance(path, 100, 0).renew(7, 0)
    for seconds, uptime_s in runs:
        allowance = Allowance(path, 100, uptime_s)
        for second in range(seconds):
            allowance.charge(uptime_s + second)
            usable_s += allowance.left_s(uptime_s + second) > 0
        assert allowance.number == 7
    assert min(sum(seconds for seconds, _ in runs), 100 - 11 * (len(runs) + 1)) <= usable_s <= 100


def test_an_allowance_that_cannot_be_charged_or_read_has_run_out(tmp_path):
    allowance = Allowance(tmp_path / "allowance.json", 100, 0)
    allowance.renew(1, 0)
    assert (allowance.left_s(5), allowance.left_s(11)) == (95, 0)
    (tmp_path / "allowance.json").write_text("{")
    assert not Allowance(tmp_path / "allowance.json", 100, 0).left_s(0)
