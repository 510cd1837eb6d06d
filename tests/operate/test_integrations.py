import json
import ssl
import subprocess
import time
import urllib.request

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from prometheus_client.parser import text_string_to_metric_families

from doorward.bus.acl import allowed_filters
from doorward.bus.embedded import embedded_broker
from doorward.bus.errors import Problem
from doorward.bus.messages import Decision, new_token
from doorward.bus.reports import Alarm, Alarms, DoorEvent, DoorState
from doorward.bus.topics import ALARMS, DECISION, EVENT, STATE
from doorward.lab.simulated_site import free_port
from doorward.ops.certificates.authority import BROKER_LIFE, Authority
from doorward.services.home_assistant import service as bridge
from doorward.services.metrics import service as metrics
from doorward.shared.site.addresses import HomeAssistant, Metrics
from doorward.shared.site.folder import DECIDER, HOME_ASSISTANT, METRICS, REGISTRY

PASSWORD = "test only"
DOORS = {
    "front": {
        "lock": {"simulated": True, "contact": True},
        "sensors": {"fingerprint": {"source": "files"}, "face": {"source": "files"}},
    }
}


def join(running, site, identity, instance="main"):
    bus = running(site.bus(identity, instance))
    bus.wait_connected()
    bus.report("ready")
    return bus


def decide(bus, outcome="accept", cause="allowed"):
    who = {"person": "badge-7", "name": "<b>=1+1/#", "reason": "badge-7 was recognised"}
    decision = Decision(
        attempt=new_token(), door="front", outcome=outcome, cause=cause, time=0, ms=300, **who
    )
    bus.publish(DECISION, decision, door="front")


def raise_duress(registry):
    alarm = Alarm(id=new_token(), kind="duress", door="front", time=0, count=1, person="badge-7")
    registry.publish(ALARMS, Alarms(alarms=(alarm,)))


class Home:
    """A real Mosquitto with a password, and a client that keeps all that it hears there."""

    def __init__(self, folder, tool):
        self.port, self.heard, self._folder, self._program = free_port(), [], folder, tool("mosquitto")
        subprocess.run(
            [tool("mosquitto_passwd"), "-b", "-c", folder / "passwords", "door", PASSWORD], check=True
        )
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.username_pw_set("door", PASSWORD)
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_message = lambda _client, _data, m: self.heard.append((m.topic, m.payload.decode()))
        self.client.reconnect_delay_set(0.05, 0.05)

    def start(self, *more):
        lines = [
            "user root",
            f"password_file {self._folder}/passwords",
            f"listener {self.port} 127.0.0.1",
            *more,
        ]
        (self._folder / "home.conf").write_text("\n".join([*lines, ""]))
        self.process = subprocess.Popen(
            [self._program, "-c", self._folder / "home.conf"], stderr=subprocess.DEVNULL
        )
        self.client.connect_async("127.0.0.1", self.port)
        self.client.loop_start()
        while not self.client.is_connected():
            assert self.process.poll() is None
            time.sleep(0.02)

    def stop(self):
        self.client.disconnect()
        self.client.loop_stop()
        self.process.terminate()
        self.process.wait()

    def last(self, topic):
        return dict(self.heard).get(topic)

    def settings(self, **more):
        return {"host": "127.0.0.1", "port": self.port, "user": "door", "password": PASSWORD} | more


@pytest.fixture
def home(tmp_path, tool):
    home = Home(tmp_path, tool)
    yield home
    home.stop()


@pytest.mark.parametrize("identity", [HOME_ASSISTANT, METRICS])
def test_an_observer_may_publish_only_its_status(identity):
    assert allowed_filters(identity, publishing=True) == [f"doorward/v1/status/{identity.service}/+"]


def test_home_assistant_follows_a_door(new_site, broker, running, home, eventually):
    site = new_site(doors=DOORS, home_assistant=home.settings())
    home.start()
    broker(site)
    *others, actuator_identity, _ = site.identities()
    buses = {
        identity.name: join(
            running, site, identity, identity.door or ("main" if identity == REGISTRY else "replica")
        )
        for identity in others
    }
    with bridge.serve(site):
        eventually(lambda: home.last("doorward/bridge") == "online")
        eventually(lambda: home.last("doorward/front/faults") == '{"services": ["door-actuator"]}')
        assert home.last("doorward/front/availability") == "offline"

        with site.bus(actuator_identity, "front") as actuator:
            actuator.wait_connected()
            actuator.report("ready")
            actuator.publish(
                STATE, DoorState(lock="locked", contact="open", alarm="forced-open"), door="front"
            )
            eventually(lambda: home.last("doorward/front/availability") == "online")
            shown = [
                home.last(f"doorward/front/{x}")
                for x in ("lock", "contact", "forced-open", "held-open", "fault")
            ]
            assert shown == ["OFF", "ON", "ON", "OFF", "OFF"]
            actuator.publish(STATE, DoorState(lock="unlocked", contact="closed", mode="fire"), door="front")
            eventually(lambda: home.last("doorward/front/mode") == "fire")
            assert home.last("doorward/front/alarm") == "None"
            raise_duress(buses[REGISTRY.name])
            eventually(lambda: home.last("doorward/front/alarm") == "ON")
            assert home.last("doorward/front/alarms") == '{"kinds": ["duress"]}'
            eventually(lambda: home.last("doorward/front/lock") == "ON")
            actuator.publish(EVENT, DoorEvent(kind="exit-button"), door="front")
            decide(buses[DECIDER.name])
            assert json.loads(eventually(lambda: home.last("doorward/front/event"))) == {
                "event_type": "exit-button"
            }
            access = json.loads(eventually(lambda: home.last("doorward/front/access")))
            assert access == {"event_type": "granted", "cause": "allowed"}
        eventually(lambda: home.last("doorward/front/availability") == "offline")
        assert (home.last("doorward/front/lock"), home.last("doorward/front/fault")) == ("None", "ON")
        assert "badge-7" not in repr(home.heard)

        home.heard.clear()
        home.client.publish("homeassistant/status", "online")
        eventually(lambda: home.last("doorward/bridge") == "online")
    eventually(lambda: home.last("doorward/bridge") == "offline")

    configurations = {
        topic: json.loads(text) for topic, text in home.heard if topic.endswith("/config") and text
    }
    assert {topic.split("/")[1] for topic in configurations} == {"binary_sensor", "sensor", "event"}
    assert len({c["unique_id"] for c in configurations.values()}) == 9
    assert "command" not in repr(configurations)
    lock = configurations["homeassistant/binary_sensor/doorward/front_lock/config"]
    assert (lock["state_topic"], lock["device_class"], lock["availability_mode"]) == (
        "doorward/front/lock",
        "lock",
        "all",
    )
    assert lock["availability"] == [{"topic": "doorward/bridge"}, {"topic": "doorward/front/availability"}]


def test_the_bridge_uses_tls_and_a_password_file_and_gives_names_if_asked(
    new_site, broker, running, home, eventually, doorward
):
    secure = free_port()
    options = {"port": secure, "tls": True, "authority": "tls/authority.crt", "names": True}
    site = new_site(
        home_assistant={"host": "127.0.0.1", "user": "door", "password_file": "secret", **options}
    )
    certificate = site.folder / "home.crt"
    Authority(site).certify(certificate, ["127.0.0.1"], BROKER_LIFE)
    home.start(f"listener {secure} 127.0.0.1", f"certfile {certificate}", f"keyfile {site.folder}/home.key")
    broker(site)

    def health():
        return doorward(site, "doctor", "--service", "home-assistant")[1]

    with pytest.raises(Problem, match="secret: no such file"), bridge.serve(site):
        pass
    (site.folder / "secret").write_text("wrong")
    with bridge.serve(site):
        eventually(lambda: "refused the bridge" in health())
    (site.folder / "secret").write_bytes(f"\ufeff{PASSWORD} \r\n\r\n".encode())
    running(bridge.serve(site))
    eventually(lambda: "is ready" in health())
    decide(join(running, site, DECIDER), "reject", "not-allowed")
    access = json.loads(eventually(lambda: home.last("doorward/front/access")))
    assert access == {
        "event_type": "denied",
        "cause": "not-allowed",
        "person": "badge-7",
        "name": "<b>=1+1/#",
    }
    assert home.last("homeassistant/binary_sensor/doorward/front_contact/config") == ""


def test_a_door_is_unavailable_while_the_bridge_has_lost_the_bus(new_site, running, home, eventually):
    site = new_site(home_assistant=home.settings())
    home.start()
    with embedded_broker("127.0.0.1", site.settings.broker.port, site.directory_path):
        running(bridge.serve(site))
        join(running, site, site.door_identities("front")[-1], "front").publish(
            STATE, DoorState(lock="locked"), door="front"
        )
        eventually(lambda: home.last("doorward/front/availability") == "online")
    eventually(lambda: home.last("doorward/front/faults") == '{"services": ["broker"]}')
    eventually(lambda: home.last("doorward/front/availability") == "offline")


def test_nothing_leaves_the_machine_in_the_clear_by_default():
    assert HomeAssistant(host="home.example").uses_tls
    assert Metrics().host == "127.0.0.1"
    with pytest.raises(ValueError, match="TLS"):
        Metrics(host="0.0.0.0")


def test_metrics_count_outcomes_and_follow_health(new_site, broker, running, eventually):
    site = new_site(doors=DOORS, metrics={"port": free_port()})
    broker(site)
    running(metrics.serve(site))

    def page():
        with urllib.request.urlopen(f"http://127.0.0.1:{site.settings.metrics.port}/metrics") as answer:
            return answer.read().decode()

    def value(name, **labels):
        samples = [s for family in text_string_to_metric_families(page()) for s in family.samples]
        return next(
            (s.value for s in samples if s.name == f"doorward_{name}" and labels.items() <= s.labels.items()),
            None,
        )

    eventually(lambda: value("broker_connected"))
    assert value("decisions_total", cause="spoof") == value("service_ready", service="fusion-decider") == 0
    decider = join(running, site, DECIDER)
    with site.bus(site.door_identities("front")[-1], "front") as actuator:
        actuator.wait_connected()
        actuator.publish(STATE, DoorState(lock="unlocked", contact="open", alarm="held-open"), door="front")
        actuator.publish(EVENT, DoorEvent(kind="held-open"), door="front")
        decide(decider)
        decide(decider)
        decide(decider, "reject", "spoof")
        eventually(
            lambda: value("decisions_total", cause="spoof") and value("door_events_total", kind="held-open")
        )
        assert value("decisions_total", door="front", outcome="accept") == 2
        assert [value("attempt_seconds_bucket", outcome="accept", le=le) for le in ("0.2", "0.35")] == [0, 2]
        assert [value(f"door_{x}") for x in ("online", "unlocked", "open", "held_open", "forced_open")] == [
            1,
            1,
            1,
            1,
            0,
        ]
        assert value("service_ready", service="fusion-decider") == 1
        actuator.publish(STATE, DoorState(lock="unlocked", mode="scheduled"), door="front")
        eventually(lambda: value("door_mode", mode="scheduled") == 1)
        assert (value("door_mode", mode="normal"), value("alarms_unacknowledged")) == (0, None)
        raise_duress(join(running, site, REGISTRY))
        eventually(lambda: value("alarms_unacknowledged", door="front", kind="duress") == 1)
        assert value("alarms_unacknowledged", kind="fire") == 0
    eventually(lambda: value("door_online") == 0)
    assert value("door_unlocked") is value("door_mode") is None
    assert "badge-7" not in page()
    with pytest.raises(Problem, match="cannot serve metrics"), metrics.serve(site):
        pass


def test_metrics_are_served_with_tls_if_given_a_certificate(new_site, running):
    site = new_site(metrics={"port": free_port(), "certificate": "tls/metrics.crt", "key": "tls/metrics.key"})
    Authority(site).certify(site.folder / "tls" / "metrics.crt", ["127.0.0.1"], BROKER_LIFE)
    running(metrics.serve(site))
    context = ssl.create_default_context(cafile=site.authority_path)
    with urllib.request.urlopen(
        f"https://127.0.0.1:{site.settings.metrics.port}/metrics", context=context
    ) as answer:
        assert b"doorward_broker_connected 0.0" in answer.read()
