import time
import tomllib

import pytest

from doorward.bus.reports import Status
from doorward.cli.launch import extra_units
from doorward.lab.devices.board import SimulatedBoard
from doorward.lab.simulated_site import free_port
from doorward.ops.bundles import make_bundle, revoke_door
from doorward.ops.doctor.statuses import judge
from doorward.services.registry.database import open_database
from doorward.shared.site.folder import CONSOLE, JSON_FEED, unmade_marker


@pytest.fixture(autouse=True)
def no_long_wait_for_a_broker(monkeypatch):
    monkeypatch.setattr("doorward.bus.client.Bus.wait_connected.__defaults__", (1.0,))


def door(**lock):
    sensors = {"vein": {"source": "files", "folder": "inbox/vein"}}
    return {"front": {"lock": lock, "sensors": sensors, "policy": {"require": ["vein"]}}}


def faults(said):
    return dict(line[5:].split(": ", 1) for line in said.splitlines() if line.startswith("FIX"))


def test_a_sound_site_passes_until_a_service_has_a_fault(
    new_site, broker, start, running, doorward, eventually
):
    site = new_site(doors=door(simulated=True))
    broker(site)
    start(site, "registry", "door-actuator", "camera")
    identities = {identity.service: identity for identity in (*site.identities(), CONSOLE, JSON_FEED)}
    others = [("fusion-decider", "main"), ("vein-matcher", "replica")]
    buses = [
        running(site.bus(identities[s], i))
        for s, i in others + [(u.service, u.instance) for u in extra_units(site)]
    ]
    for bus in buses:
        bus.report("ready")
    eventually(lambda: doorward(site, "doctor")[0] == 0)

    (site.folder / "inbox" / "vein").rmdir()
    buses[0].report("offline", "stopped")
    found = eventually(lambda: len(f := faults(doorward(site, "doctor")[1])) == 2 and f)
    assert "no such file" in found["camera (front)"]
    assert "start it" in found["fusion-decider (main)"]


def test_a_stopped_site_has_its_files_models_and_devices_tried(new_site, doorward, tmp_path, monkeypatch):
    doors = door(port=str(tmp_path / "no lock"))
    doors["front"]["sensors"] |= {
        "fingerprint": {"source": "uart", "port": str(tmp_path / "no reader")},
        "face": {"source": "files", "foldr": "x"},
    }
    site = new_site(doors=doors)
    monkeypatch.setenv("DOORWARD_MODELS", str(tmp_path))
    site.storage_key_path.chmod(0o644)
    site.secrets_path("registry").unlink()
    unmade_marker(site.database_path).unlink()
    code, said = doorward(site, "doctor")
    expected = {
        "modalities and sources": "did you mean 'folder'?",
        "key of registry": "doorward init",
        "permissions": f"chmod 600 {site.storage_key_path}",
        "database": "missing",
        "broker": "doorward up",
        "face algorithm sface": "doorward models",
        "lock of front": "check the cable",
        "fingerprint sensor of front": "no reader",
        "face sensor of front": "sensors.face.fold",
    }
    assert (code, faults(said).keys()) == (1, expected.keys())
    assert all(cure in faults(said)[subject] for subject, cure in expected.items())
    assert "ok   vein sensor of front" in said


def test_a_door_on_a_pi_is_checked_there_and_not_from_the_pc(
    new_site, doorward, tmp_path, running, monkeypatch
):
    link = tmp_path / "lock"
    site = new_site(
        doors=door(port=str(link)), broker={"kind": "mosquitto", "host": "pc.example", "tls": True}
    )
    open_database(site.database_path).close()
    bundle = make_bundle(site, "front", tmp_path / "pi")
    monkeypatch.setenv("DOORWARD_BROKER__HOST", "127.0.0.1")
    monkeypatch.setenv("DOORWARD_BROKER__PORT", str(free_port()))
    running(SimulatedBoard(link))
    on_pi, on_pc = (doorward(one, "doctor")[1] for one in (bundle, site))
    assert list(faults(on_pi)) == ["broker"]
    assert list(faults(on_pc)) == ["broker", "bundle of front"]  # A bundle made now would name that broker.
    assert "ok   lock of front" in on_pi
    assert "lock of front" not in on_pc
    revoke_door(site, "front")
    assert "revoked" in faults(doorward(site, "doctor")[1])["key of door-actuator.front"]


def test_a_bundle_has_no_setting_that_was_not_written_since_an_older_pi_may_not_know_it(new_site, tmp_path):
    doors = door(port="/dev/lock")
    site = new_site(doors=doors, broker={"kind": "mosquitto", "host": "pc.example", "tls": True})
    bundle = make_bundle(site, "front", tmp_path / "pi")
    written, bundled = (tomllib.loads(one.settings_path.read_text())["doors"] for one in (site, bundle))
    assert bundled == written and bundle.settings.doors == site.settings.doors


def test_broken_settings_are_the_only_finding(new_site, doorward):
    site = new_site()
    site.settings_path.write_text("doors = [")
    assert list(faults(doorward(site, "doctor")[1])) == ["settings"]


@pytest.mark.parametrize(("ahead_s", "text"), [(-4, "ready"), (-3600, "3,600 s behind"), (90, "90 s ahead")])
def test_a_wrong_clock_is_named(ahead_s, text):
    now = time.time()
    finding = judge(("camera", "front"), Status(state="ready", time=now + ahead_s), now)
    assert finding.ok == (text == "ready")
    assert text in finding.text
