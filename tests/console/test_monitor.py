"""Pages are drawn again for news, and not for each heartbeat of each door."""

from types import SimpleNamespace
from unittest.mock import Mock

from doorward.bus.reports import DoorMode, Status
from doorward.bus.topics import MODE, STATUS
from doorward.lab.simulated_site import door_settings, make_site
from doorward.services.console.monitor import Monitor


def test_only_a_report_that_differs_in_more_than_its_time_wakes_the_pages(tmp_path):
    door = door_settings(tmp_path, "front", {"card": "files"}) | {"policy": {"require": ["card"]}}
    admin = Mock()
    monitor = Monitor(make_site(tmp_path, doors={"front": door}), admin)
    monitor.changed = Mock()

    def wakes(topic, message, **address):
        monitor.changed.reset_mock()
        for call in admin.bus.subscribe.call_args_list:
            if call.args[0] is topic:
                call.args[1](SimpleNamespace(message=message, address=address))
        return monitor.changed.called

    registry = {"service": "registry", "instance": "main"}
    states = enumerate(("ready", "ready", "fault", "ready"))
    woken = [wakes(STATUS, Status(state=state, time=time), **registry) for time, state in states]
    assert woken == [True, False, True, True]
    orders = enumerate([("a", "normal"), ("b", "normal"), ("a", "normal"), ("a", "locked-down")])
    woken = [wakes(MODE, DoorMode(mode=mode, time=time), door=door) for time, (door, mode) in orders]
    assert woken == [True, True, False, True]
    assert monitor.order("a").mode == "locked-down"
