"""What `up` says of a Pi's services while they reach for the broker."""

from pathlib import Path

from doorward.bus.reports import Status
from doorward.ops import local_health
from doorward.shared.site.folder import Site


def test_a_service_is_starting_until_its_first_try_fails_or_is_overdue(doorward, monkeypatch):
    doorward("init", "--broker-host", "127.0.0.1")
    doorward("bundle", "front")
    bundle = Site(Path("door-front"))
    health = local_health.LocalHealth(bundle)

    def state_when(status):
        monkeypatch.setattr(local_health, "probe", lambda _: status)
        return health.status("door-actuator", "front").state

    unanswered = bundle.bus(bundle.door_identities("front")[0]).status
    assert state_when(unanswered) == "starting"
    assert state_when(Status(state="offline", detail="lost the broker", time=0)) == "fault"
    monkeypatch.setattr(local_health, "FIRST_TRY_S", 0)
    assert state_when(unanswered) == "fault"
