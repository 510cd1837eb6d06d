"""What the PC may say of a door's standby, on a clock that the test turns."""

from types import SimpleNamespace

from doorward.bus.reports import DoorState
from doorward.bus.standbys import Standby, Standbys
from doorward.shared.site import offline

AWAY = Standby(
    door="d", on_its_own=True, out_of_reach=True, has_heard=False, seconds_left=0, admits_until=None
)


def test_a_standby_is_blamed_only_when_it_stays_silent_after_its_door_is_back(monkeypatch):
    world = SimpleNamespace(now=100.0, state=None)
    monkeypatch.setattr(offline, "time", SimpleNamespace(monotonic=lambda: world.now))
    bus = SimpleNamespace(connected=True, subscribe=lambda _, handler: setattr(world, "tell", handler))
    watch = offline.StandbyWatch(bus, lambda _: world.state)

    def trouble_after_the_next_word():
        world.now += 2
        world.tell(SimpleNamespace(message=Standbys(doors=(AWAY,))))
        return watch.status("d").trouble

    assert [trouble_after_the_next_word() for _ in range(4)] == [None] * 4
    world.state = DoorState(lock="locked")
    assert watch.status("d").remarks("UTC") == []
    assert [trouble_after_the_next_word() for _ in range(3)] == [None, None, offline.STANDBY_AWAY]


def test_hours_that_ran_out_by_the_pcs_count_do_not_prove_a_door_shut():
    cut_off = offline.offline_status(AWAY, None)
    assert "may still admit" in cut_off.remarks("UTC")[0] and cut_off.is_behind
    in_reach, locked_down = ({"out_of_reach": False}, {"holds_lock_down": True})
    for known in (in_reach, locked_down):
        assert (
            "admits nobody" in offline.offline_status(AWAY.model_copy(update=known), None).remarks("UTC")[0]
        )
