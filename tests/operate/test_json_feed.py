"""The JSON topics, as the command that `doorward dashboard` prints shows them."""

import json
import subprocess
import sys
from contextlib import contextmanager

import msgpack
import pytest

from doorward.bus.acl import is_allowed
from doorward.bus.identity import Role, ServiceIdentity
from doorward.bus.link import Link
from doorward.bus.messages import Decision, new_token
from doorward.bus.reports import Alarm, Alarms, DoorEvent, DoorState
from doorward.bus.topics import ALARMS, DECISION, EVENT, JSON_TOPICS, STATE
from doorward.lab.mosquitto import mosquitto
from doorward.lab.simulated_site import free_port
from doorward.services.json_feed import service as feed
from doorward.shared.site.folder import DECIDER, JSON_FEED, METRICS, REGISTRY

NAME = 'Zoë <b>"Z"</b>'
UNKNOWN = {"state": "unknown", "alarms": None, "services": None}


@pytest.fixture(params=["embedded", "mosquitto", "mosquitto with TLS"])
def site(request, new_site, tool, broker, running, doorward, tmp_path):
    """A site with its broker running. `site.command` is the line to paste."""
    tool("mosquitto_sub")
    kind, *tls = request.param.split()
    site = new_site(broker={"kind": kind, "tls": bool(tls), "host": "127.0.0.1", "port": free_port()})
    said = doorward(site, "dashboard", "wall", "--out", tmp_path / "a wall's login")[1]
    assert site.secrets("dashboard-wall").password not in said
    (site.command,) = [line for line in said.splitlines() if "mosquitto_sub" in line]
    if kind == "embedded":
        broker(site)
    else:
        tool("mosquitto")
        running(mosquitto(site))
    return site


@pytest.fixture
def watch(site, tmp_path):
    """`with watch() as printed:` runs that line. `printed(type)` gives the messages of one type so far."""

    @contextmanager
    def run():
        path = tmp_path / new_token()

        def printed(kind=None):
            messages = map(json.loads, path.read_bytes().split(b"\n")[:-1])
            return [message for message in messages if kind in (None, message["type"])]

        with (
            path.open("wb") as out,
            subprocess.Popen(f"exec env {site.command}", shell=True, stdout=out) as shell,
        ):
            try:
                yield printed
            finally:
                shell.terminate()

    return run


@pytest.fixture
def retained(watch, eventually):
    """What a newcomer is told first: the door's lock, the alarms and the services."""

    def read():
        with watch() as printed:
            eventually(lambda: len(printed()) >= 3)
            assert {message["type"] for message in printed()} == UNKNOWN.keys()
            return {kind: printed(kind)[0][kind.replace("state", "lock")] for kind in UNKNOWN}

    return read


@contextmanager
def locked_door(site):
    with site.bus(site.door_identities("front")[-1], "front") as actuator:
        actuator.wait_connected()
        actuator.report("ready")
        actuator.publish(STATE, DoorState(lock="locked"), door="front")
        yield actuator


def test_the_printed_command_shows_json_and_readers_of_msgpack_get_none(
    site, watch, retained, running, eventually
):
    packed = {}
    old = Link(
        site.endpoint,
        site.secrets("dashboard-wall"),
        lambda name, payload, _: packed.update({name: payload}),
        lambda: None,
        lambda: None,
    )
    old.subscribe("doorward/v1/#", 1)
    decider, registry = running(site.bus(DECIDER)), running(site.bus(REGISTRY, "main"))
    with feed.serve(site), watch() as printed:
        with locked_door(site) as actuator:
            eventually(lambda: any(state["lock"] == "locked" for state in printed("state")))
            old.start()
            assert old.ready.wait(10)
            who = {"person": "7", "name": NAME, "reason": "known", "outcome": "accept", "cause": "allowed"}
            decision = Decision(attempt=new_token(), door="front", time=0, ms=9, **who)
            decider.publish(DECISION, decision, door="front")
            actuator.publish(EVENT, DoorEvent(kind="exit-button"), door="front")
            alarms = [
                Alarm(id=new_token(), kind=kind, door="front", time=0, count=1, name=NAME)
                for kind in ("duress", "fire")
            ]
            registry.publish(ALARMS, Alarms(alarms=alarms))
            assert eventually(lambda: printed("decision"))[0].items() >= who.items()
            assert eventually(lambda: printed("event"))[0]["kind"] == "exit-button"
            eventually(lambda: printed("alarms")[-1]["alarms"])
            kept = retained()
            assert (kept["state"], [alarm["kind"] for alarm in kept["alarms"]]) == ("locked", ["fire"])
            assert "Zoë" not in str(kept) and "duress" not in str(printed())
        eventually(lambda: not printed("state")[-1]["online"])
        assert retained()["state"] == "unknown"
    old.stop()
    assert "doorward/v1/door/front/decision" in packed
    assert all("signature" in msgpack.unpackb(payload) for payload in packed.values())


@pytest.mark.parametrize("site", ["embedded", "mosquitto"], indirect=True)
def test_a_feed_that_stops_or_dies_leaves_every_state_unknown(site, retained, eventually):
    with locked_door(site):
        with feed.serve(site):
            eventually(lambda: retained()["state"] == "locked")
        assert retained() == UNKNOWN

        command = [sys.executable, "-m", "doorward.cli", "run", "json-feed", "--site", site.folder]
        with subprocess.Popen(command) as process:
            try:
                eventually(lambda: (kept := retained())["state"] == "locked" and kept["services"])
            finally:
                process.kill()
        eventually(lambda: retained() == UNKNOWN)


def test_only_the_feed_publishes_them_and_only_dashboards_read_them():
    everyone = [JSON_FEED, METRICS, *(ServiceIdentity(service="other", role=role) for role in Role)]
    for topic in JSON_TOPICS:
        name = topic.name({"door": "front"})
        assert [one for one in everyone if is_allowed(one, name, publishing=True)] == [JSON_FEED]
        assert [one.role for one in everyone if is_allowed(one, name, publishing=False)] == [Role.DASHBOARD]
