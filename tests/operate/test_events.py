"""From the bus's messages to plain JSON."""

import json

import pytest

from doorward.bus.messages import Decision, new_token
from doorward.bus.reports import Alarm, Alarms, DoorEvent, DoorState
from doorward.bus.topics import ALARMS, DECISION, EVENT, STATE
from doorward.shared.site.events import Events
from doorward.shared.site.folder import ADMIN, DECIDER, REGISTRY


@pytest.fixture
def site(new_site, broker):
    site = new_site(timezone="Asia/Kolkata")
    broker(site)
    return site


@pytest.fixture
def join(site, running):
    def joined(identity, state="ready", detail=""):
        bus = running(site.bus(identity, identity.door or "main"))
        bus.wait_connected()
        bus.report(state, detail)
        return bus

    return joined


@pytest.fixture
def listen(site, running):
    """Gives `told(type)`: the messages of that type so far, as a program would parse them."""

    def begin(**options):
        bus, told = site.bus(ADMIN), []
        Events(bus, site, lambda message: told.append(json.loads(message.model_dump_json())), **options)
        running(bus).wait_connected()
        return lambda kind: [message for message in told.copy() if message["type"] == kind]

    return begin


def test_a_decision_is_told_whole_in_the_sites_time(join, listen, eventually):
    told = listen()
    fields = {"attempt": new_token(), "door": "front", "outcome": "accept", "cause": "allowed", "ms": 80.5}
    fields |= {"reason": "known", "person": "7", "name": 'Zoë "Z"', "evidence": {"face": 5.0}}
    join(DECIDER).publish(DECISION, Decision(time=86400.25, **fields), door="front")
    expected = {"type": "decision", "time": "1970-01-02T05:30:00.250000+05:30", **fields}
    assert eventually(lambda: told("decision")) == [expected]


def test_a_door_is_unknown_unless_its_actuator_runs_and_each_change_is_told_once(
    site, join, listen, eventually
):
    told, actuator = listen(), join(site.door_identities("front")[-1], "starting")

    def shown():
        return [(state["online"], state["lock"], state["mode"]) for state in told("state")]

    unknown = (False, "unknown", "unknown")
    actuator.publish(STATE, DoorState(lock="locked"), door="front")
    actuator.publish(EVENT, DoorEvent(kind="exit-button"), door="front")
    assert eventually(lambda: told("event"))[0]["kind"] == "exit-button"
    assert shown() == [unknown]
    actuator.report("ready")
    actuator.publish(STATE, DoorState(lock="locked", attempt=new_token()), door="front")
    actuator.publish(STATE, DoorState(lock="locked"), door="front")
    actuator.publish(STATE, DoorState(lock="unlocked", mode="fire", decider="door"), door="front")
    actuator.report("offline")
    eventually(lambda: len(shown()) >= 4)
    assert shown() == [unknown, (True, "locked", "normal"), (True, "unlocked", "fire"), unknown]
    assert [state["on_its_own"] for state in told("state")] == [False, False, True, False]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [[], ["fire"]]), ({"with_duress": True}, [[], ["duress"], ["fire", "duress"]])],
)
def test_duress_leaves_no_trace_unless_it_is_asked_for_and_no_state_names_anybody(
    options, expected, join, listen, eventually
):
    told, registry = listen(**options), join(REGISTRY, "fault", "badge-7 is damaged")
    duress = Alarm(
        id=new_token(), kind="duress", door="front", time=0, count=1, person="badge-7", name="badge"
    )
    fire = Alarm(id=new_token(), kind="fire", door="front", time=1, count=1)
    for alarms in ((), (duress,), (fire, duress)):
        registry.publish(ALARMS, Alarms(alarms=alarms))
    eventually(lambda: "fire" in str(told("alarms")) and "fault" in str(told("services")))
    known = [message["alarms"] for message in told("alarms") if message["alarms"] is not None]
    assert [[alarm["kind"] for alarm in alarms] for alarms in known] == expected
    states = {service["service"]: service["state"] for service in told("services")[-1]["services"]}
    assert (states["registry"], states["camera"]) == ("fault", "offline")
    assert "badge" not in str(told("alarms") + told("services"))
