"""Two doors on one machine never share a device, or a person at one could open the other."""

import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
import tomli_w

from doorward.bus.errors import Problem
from doorward.cli.launch import launch
from doorward.ops.doctor import examine
from doorward.ops.shared_devices import check_unshared
from doorward.shared.site.folder import Site

TLS = {"kind": "mosquitto", "tls": True}


def door(name, lock=None, **sensors):
    return {
        "policy": {"require": ["card"]},
        "lock": {"port": lock} if lock else {"simulated": True},
        "sensors": {"card": {"source": "files", "folder": f"inbox/{name}"}, **sensors},
    }


def site_of(front, back, **more):
    Path("site").mkdir(exist_ok=True)
    doors = {"front": door("front", **front), "back": door("back", **back)}
    Path("site/doorward.toml").write_text(tomli_w.dumps({"doors": doors, **more}))
    return Site(Path("site"))


def test_one_lock_under_two_names_stops_init_doctor_up_and_the_actuator(doorward):
    site_of({"lock": "board"}, {"lock": "link"})
    doorward("init")
    Path("link").symlink_to("board")
    site, message = Site(Path("site")), f"doors.front.lock and doors.back.lock both use {Path.cwd()}/board"
    with pytest.raises(Problem, match=message):
        doorward("init")
    *_, devices = islice(examine(site, None, list), 3)
    assert not devices.ok and message in devices.text
    with pytest.raises(Problem, match=message), launch(site, "door-actuator", "back", None, None):
        pass
    up = subprocess.run(
        [sys.executable, "-m", "doorward.cli", "up"], capture_output=True, text=True, timeout=60
    )
    assert up.returncode == 1 and message in up.stderr and not Path("site/logs").exists()


def face(source="camera", **keys):
    return {"face": {"source": source, **keys}}


def usb(**keys):
    return {"fingerprint": {"source": "libfprint", "continuous": True, **keys}}


@pytest.mark.parametrize(
    ("front", "back"),
    [
        ({"lock": "/dev/none"}, {"fingerprint": {"source": "uart", "port": "/dev/none"}}),
        ({"fingerprint": {"source": "fpc1011"}},) * 2,
        ({}, {"card": {"source": "files", "folder": "inbox/back/../front/"}}),
        (face(), face(device="/dev/video0")),
        (face("rpicam"), face("rpicam", device="0")),
        (face(device="rtsp://me:secret@127.0.0.1/a"),) * 2,
        (usb(), usb()),
        (usb(reader="UPEK"), usb()),  # With its own unplugged, the back door would take the front's.
        (usb(reader="upek"), usb(reader="UPEK TouchChip")),
    ],
)
def test_any_shared_device_or_folder_is_refused(doorward, front, back):
    site_of(front, back)
    with pytest.raises(Problem, match=r"doors\.front\.\S+ and doors\.back\.\S+ both use") as caught:
        doorward("init")
    assert "secret" not in str(caught.value)


def test_one_door_may_use_a_device_twice_and_two_kinds_of_camera_count_apart(doorward):
    heart = {"source": "bitalino", "port": "/dev/none", "channel": 1}
    check_unshared(site_of({"ecg": heart, "pulse": heart, **face()}, face("rpicam")))


def test_usb_readers_with_names_of_their_own_count_apart(doorward):
    check_unshared(site_of(usb(reader="UPEK"), usb(reader="U.are.U")))


def test_two_pis_may_use_the_same_names(doorward):
    same = {"lock": "/dev/none", **usb()}
    site = site_of(same, same, broker=TLS)
    doorward("init")
    with pytest.raises(Problem, match="run `doorward bundle`"):
        check_unshared(site)
    doorward("bundle", "back")
    check_unshared(site)


def test_init_refuses_a_device_that_is_here_even_if_pis_may_follow(doorward):
    site_of({"lock": "/dev/null"}, {"lock": "/dev/null"}, broker=TLS)
    with pytest.raises(Problem, match="both use /dev/null"):
        doorward("init")
