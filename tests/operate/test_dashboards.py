"""The shipped dashboards: the flow in a real Node-RED, and Grafana's queries in a real Prometheus."""

import asyncio
import html
import json
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from doorward.bus import procedures as p
from doorward.bus.changes import PersonChange
from doorward.bus.messages import Decision, new_token
from doorward.bus.reports import Alarm, Alarms, DoorEvent, DoorState
from doorward.bus.standbys import Standby, Standbys
from doorward.bus.topics import ALARMS, DECISION, EVENT, STANDBYS, STATE
from doorward.lab.mosquitto import mosquitto
from doorward.lab.simulated_site import SimulatedSite, door_settings, free_port
from doorward.ops.backup import service as backup
from doorward.ops.backup.schedule import read_series, write_series
from doorward.ops.bundles import make_login
from doorward.services.metrics import service as metrics
from doorward.services.registry.database import open_database
from doorward.shared.site.folder import DECIDER, REGISTRY, Site

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "dashboards"
NAME = "<img src=x onerror=alert(1)> {{door}} & Zoë"
WEB = httpx.Client(trust_env=False, timeout=30)


@contextmanager
def server(*command):
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield
        finally:
            process.kill()


def get(url, **params):
    """The answer's text, which is empty until the server is ready."""
    with suppress(httpx.HTTPError):
        return WEB.get(url, params=params).raise_for_status().text
    return ""


def filled_in_flow(login, authority):
    """The flow, with what the manual tells a user to type in."""
    nodes = json.loads((EXAMPLES / "node-red.json").read_text())
    by_type = {node["type"]: node for node in nodes}
    by_type["mqtt-broker"] |= {"broker": login.host, "port": login.port, "usetls": login.tls}
    by_type["mqtt-broker"]["credentials"] = {"user": login.username, "password": login.password}
    by_type["tls-config"]["credentials"] = {"cadata": authority.read_text()}
    return nodes


def test_node_red_shows_doors_and_decisions_as_text(
    tool, new_site, tmp_path, running, start, services, eventually
):
    node_red, port, _ = tool("node-red"), free_port(), tool("mosquitto")
    door = door_settings(tmp_path, "front", {"card": "files"})
    door |= {"policy": {"require": ["card"]}, "lock": {"simulated": True}}
    tls = {"kind": "mosquitto", "tls": True, "host": "127.0.0.1", "port": free_port()}
    site = new_site(doors={"front": door}, broker=tls)
    login = make_login(site, "wall", tmp_path / "wall")
    flow, url = filled_in_flow(login, tmp_path / "wall" / "authority.crt"), f"http://127.0.0.1:{port}"
    options = ["--userDir", tmp_path / "red", "--port", port, "-D", "uiHost=127.0.0.1", "--no-telemetry"]
    running(server(node_red, *options, "-D", "mqttReconnectTime=200"))

    def rows():
        time.sleep(0.05)
        page = get(f"{url}/doorward")
        assert "<img" not in page
        cells = (re.findall(r"<td>(.*?)</td>", row) for row in page.splitlines())
        return [list(map(html.unescape, row)) for row in cells if row]

    def shows_door(lock, mode):
        eventually(lambda: ["front", lock, "unknown", mode, ""] in rows(), why=rows)

    broker = running(ExitStack())
    broker.enter_context(mosquitto(site))
    stage = SimulatedSite(site, None, {})
    running(stage.admin.bus).wait_connected(10)
    start(site, *(identity.service for identity in site.identities()))
    people = p.SavePeople(people=[PersonChange(id="7", name=NAME, add_cards=["1234"])])
    asyncio.run(stage.admin.ask(p.SAVE_PEOPLE, people))
    eventually(lambda: get(f"{url}/flows"))
    WEB.post(f"{url}/flows", json=flow).raise_for_status()  # As the editor's Deploy does.
    with services(site, "json-feed"):
        shows_door("locked", "normal")
        for count, card in enumerate(("999", "1234"), 2):
            stage.present_card("front", card)
            eventually(lambda count=count: len(rows()) == count, why=rows)
        newest, older = rows()[1:]
        assert newest[1:4] == ["front", "accept", NAME]
        assert older[1:] == ["front", "reject", "", "nobody has this card"]
        asyncio.run(stage.admin.set_mode("front", "released"))
        shows_door("unlocked", "released")
    shows_door("unknown", "unknown")
    start(site, "json-feed")
    shows_door("unlocked", "released")
    broker.close()
    shows_door("unknown", "unknown")
    broker.enter_context(mosquitto(site))
    shows_door("unlocked", "released")


class Grafana:
    """Asks Prometheus what Grafana would, and names each series as its legend would."""

    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}/api/v1"
        self.dashboard = json.loads((EXAMPLES / "grafana.json").read_text())

    def ask(self, path, **params):
        return json.loads(get(f"{self._url}/{path}", **params) or "{}").get("data")

    def series(self, expression):
        return (self.ask("query", query=expression) or {}).get("result", [])

    def panels(self, door=".+"):
        return {panel["title"]: dict(self._values(panel, door)) for panel in self.dashboard["panels"]}

    def _values(self, panel, door):
        for target in panel["targets"]:
            expression = re.sub(r"\$__(range|rate_interval)", "5m", target["expr"].replace("$door", door))
            legend = target["legendFormat"].replace("{{", "{").replace("}}", "}")
            for one in self.series(expression):
                yield legend.format(**one["metric"]), float(one["value"][1])


@pytest.fixture
def site_with_an_old_backup(new_site, tmp_path, doorward, monkeypatch):
    doors = {
        name: door_settings(tmp_path, name, {"card": "files"}) | {"policy": {"require": ["card"]}}
        for name in ("front", "back", "shed")
    }
    site = new_site(doors=doors, metrics={"port": free_port()})
    open_database(site.database_path).close()
    monkeypatch.setenv("DOORWARD_PASSPHRASE", "test only, never for a real site")
    monkeypatch.setattr("doorward.ops.backup.keys.MEMORY_BYTES", 8192)
    monkeypatch.setattr(backup, "HEARTBEAT_S", 0.2)
    (tmp_path / "disk").mkdir()
    assert doorward(site, "backups", "schedule", tmp_path / "disk")[0] == 0
    series = read_series(site)
    series.last.time -= 7200
    write_series(site, series)
    return Site(site.folder)


def act_out_a_morning(site, join):
    """`front` is in use, `back` is released and has alarms, and `shed` is on its own."""
    decider, registry = join(DECIDER), join(REGISTRY)
    front, back = (join(site.door_identities(door)[-1]) for door in ("front", "back"))
    front.publish(STATE, DoorState(lock="locked"), door="front")
    back.publish(STATE, DoorState(lock="unlocked", mode="released"), door="back")
    back.publish(EVENT, DoorEvent(kind="forced-open"), door="back")
    for door, outcome, cause, ms in [
        *[("front", "accept", "allowed", 300)] * 3,
        ("back", "accept", "allowed", 1500),
        *[("front", "reject", "no-match", 9000)] * 2,
    ]:
        fields = {"door": door, "outcome": outcome, "cause": cause, "ms": ms}
        decider.publish(DECISION, Decision(attempt=new_token(), reason="", time=0, **fields), door=door)
    alarms = [Alarm(id=new_token(), kind=k, door="back", time=0, count=1) for k in ("forced-open", "duress")]
    registry.publish(ALARMS, Alarms(alarms=alarms))
    standbys = [
        Standby(
            door=door,
            on_its_own=door == "shed",
            out_of_reach=door == "shed",
            has_heard=True,
            seconds_left=5400,
            admits_until=None,
        )
        for door in ("front", "shed")
    ]
    registry.every(0.2, lambda: registry.publish(STANDBYS, Standbys(doors=standbys)))


def test_every_panel_of_the_grafana_dashboard_shows_what_happened(
    tool, site_with_an_old_backup, tmp_path, broker, running, eventually
):
    site, prometheus, port = site_with_an_old_backup, tool("prometheus"), free_port()
    broker(site)
    running(metrics.serve(site))
    job = {
        "job_name": "doorward",
        "static_configs": [{"targets": [f"127.0.0.1:{site.settings.metrics.port}"]}],
    }
    settings = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    options = {
        "config.file": tmp_path / "prometheus.yml",
        "storage.tsdb.path": tmp_path / "tsdb",
        "web.listen-address": f"127.0.0.1:{port}",
        "scrape.discovery-reload-interval": "100ms",
    }
    running(server(prometheus, *(f"--{name}={value}" for name, value in options.items())))
    grafana = Grafana(port)
    eventually(lambda: grafana.series("doorward_broker_connected == 1"))
    assert grafana.panels()["Alarms"] == grafana.panels()["Backup age"] == {}  # Unknown is not shown as 0.

    def join(identity):
        bus = running(site.bus(identity, identity.door or "main"))
        bus.wait_connected()
        bus.report("ready")
        return bus

    running(backup.serve(site))
    act_out_a_morning(site, join)
    ready = ["registry (main)", "fusion-decider (main)", "metrics (main)", "backup (main)"]
    ready += ["door-actuator (front)", "door-actuator (back)"]
    absent = ["door-actuator (shed)", *(f"card-reader ({door})" for door in site.settings.doors)]
    expected = {
        "Doors offline": {"Doors offline": 1},
        "Alarms": {"Alarms": 1},
        "Services not ready": {"Services not ready": 4},
        "Doors on their own": {"Doors on their own": 1},
        "Backup age": {"Backup age": pytest.approx(7200, abs=200)},
        "Locks": {"front": 0, "back": 1, "shed": -1},
        "Modes": {"front: normal": 1, "back: released": 1},
        "Decisions a minute": pytest.approx({"accept": 4 / 5, "reject": 2 / 5}, rel=0.1),
        "Decisions by cause": {"allowed": 4, "no-match": 2},
        # Three lie in the bucket from 0.2 s to 0.35 s, and one in that from 1 s to 2 s.
        "Time to let somebody in": pytest.approx({"median": 0.3, "95th percentile": 1.8}, rel=0.01),
        "Door events": {"forced-open": 1},
        "Services": dict.fromkeys(ready, 1) | dict.fromkeys(absent, 0),
        "Alarms by door": {"back: forced-open": 1},
        "Time left on their own": {"shed": 5400},
    }
    eventually(lambda: time.sleep(0.2) or grafana.panels() == expected, 30, why=lambda: str(grafana.panels()))

    front = grafana.panels(door="front")
    assert front["Decisions by cause"] == {"allowed": 3, "no-match": 2} and front["Locks"] == {"front": 0}
    assert (front["Alarms"], front["Doors offline"]) == ({"Alarms": 0}, {"Doors offline": 0})
    choice = grafana.dashboard["templating"]["list"][-1]["query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", choice).groups()
    assert grafana.ask(f"label/{label}/values", **{"match[]": metric}) == ["back", "front", "shed"]
