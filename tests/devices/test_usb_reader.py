"""The `libfprint` source, on the real library and its virtual reader."""

import time
from contextlib import ExitStack, closing, nullcontext
from ctypes.util import find_library
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from doorward.bus.errors import Problem
from doorward.lab.devices.usb_reader import VARIABLE, VirtualReader
from doorward.lab.people.fingers import finger
from doorward.lab.simulated_site import make_site
from doorward.ops.devices.survey import usb_fingerprint_readers
from doorward.ops.installed_names import check_names
from doorward.services.fingerprint_sensor import fprint, usb
from doorward.services.fingerprint_sensor.usb import UsbOptions, UsbReader
from doorward.shared.samples import Image, Refusal
from doorward.shared.source import DeviceFault

pytestmark = pytest.mark.skipif(not find_library("fprint-2"), reason="needs libfprint")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.monotonic())
    monkeypatch.setattr(usb, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def rig(tmp_path, monkeypatch, clock, eventually):
    """`rig(**options)` opens the source. `wait(seconds)` lets that long pass once the reader looks for a finger."""
    monkeypatch.setenv(VARIABLE, str(tmp_path / "reader"))
    with ExitStack() as stack:

        def make(**options):
            source = stack.enter_context(closing(UsbReader("fingerprint", UsbOptions(**options))))
            source.open()

            def wait(seconds):
                eventually(lambda: source._empty_since <= clock.now and not source._is_new_finger, 20)
                clock.now += seconds

            return source, stack.enter_context(closing(VirtualReader(tmp_path / "reader"))), wait

        yield make


@pytest.mark.parametrize(("options", "dpi"), [({}, 500), ({"dpi": 512}, 512)])
def test_each_touch_gives_one_picture_before_the_finger_lifts(rig, eventually, options, dpi):
    source, reader, wait = rig(**options)
    for touch in finger(1, 0), finger(2, 0):
        wait(0.5)
        assert not source.sense()
        reader.press(touch)
        eventually(source.sense, 20)
        [image] = source.capture()
        assert np.array_equal(image.pixels, touch.pixels) and image.dpi == dpi
        assert not source.sense()
        with pytest.raises(Refusal, match="lift your finger"):
            source.capture()
        reader.lift()


def test_a_finger_that_was_there_already_does_not_count(rig, eventually, monkeypatch):
    source, reader, _ = rig()
    offered, offer = [], source._offer
    monkeypatch.setattr(source, "_offer", lambda result: offered.append(offer(result)))
    reader.press(finger(1, 0))
    eventually(lambda: offered, 20)
    assert source._newest is None and not source.sense()


def test_an_old_touch_is_not_used(rig, eventually, clock):
    source, reader, wait = rig()
    wait(0.5)
    reader.press(finger(1, 0))
    eventually(source.sense, 20)
    clock.now += 3
    assert not source.sense()


def test_an_unused_touch_outlasts_an_attempt_only_while_the_finger_stays(rig, eventually):
    source, reader, wait = rig()
    wait(0.5)
    reader.press(finger(1, 0))
    eventually(source.sense, 20)
    source.forget()
    assert source.sense()
    reader.lift()
    wait(0)
    assert not source.sense()


@pytest.fixture
def idles(eventually):
    """Tells whether the reader stops looking when no attempt wants it."""

    def idles(source):
        scan = eventually(lambda: source._active, 20)
        source.want(False)
        if scan.is_cancelled:
            eventually(lambda: source._awake._cond._waiters, 20)
        return scan.is_cancelled

    return idles


@pytest.mark.parametrize("continuous", [False, True])
def test_it_idles_between_attempts_unless_it_is_continuous(rig, idles, continuous):
    source, _, wait = rig(continuous=continuous)
    wait(0.5)
    assert idles(source) != continuous and not source.sense()


def test_a_finger_that_lies_there_when_it_wakes_serves_that_attempt_and_no_later_one(
    rig, eventually, idles, clock
):
    source, reader, wait = rig()
    assert not idles(source)  # It has not been seen empty yet.
    for touch in finger(1, 0), finger(2, 0):
        wait(0.5)
        assert idles(source)
        reader.press(touch)
        clock.now += 10
        assert not source.sense()
        source.want(True)
        eventually(lambda: source._newest, 20)
        assert not source.sense()
        clock.now += 0.3
        eventually(source.sense, 20)
        assert np.array_equal(source.capture()[0].pixels, touch.pixels)
        source.forget()
        clock.now += 10
        assert not idles(source)  # It waits for the finger to lift.
        source.want(True)
        assert not source.sense()
        reader.lift()


@pytest.mark.parametrize("was_idle", [False, True], ids=["stalled", "idle"])
def test_a_touch_that_waited_in_a_queue_is_dropped(rig, eventually, idles, clock, monkeypatch, was_idle):
    source, reader, wait = rig()
    offered, offer = [], source._offer
    monkeypatch.setattr(source, "_offer", lambda result: offered.append(offer(result)))
    wait(0.5)
    assert not was_idle or idles(source)
    clock.now += 25
    reader.press(finger(1, 0))
    reader.lift()
    source.want(True)
    eventually(lambda: source.sense() or offered, 20)
    assert not source.sense()
    wait(0.5)
    eventually(lambda: source._listened_at == clock.now, 20)
    assert not source.sense()
    reader.press(finger(2, 0))
    reader.lift()
    eventually(source.sense, 20)


def test_an_idle_reader_that_is_unplugged_is_noticed(rig, eventually, idles, monkeypatch):
    source, reader, wait = rig()
    monkeypatch.setattr(usb, "CHECK_S", 0.3)
    wait(0.5)
    assert idles(source)
    reader.unplug()
    reader.fail(0)
    with pytest.raises(DeviceFault, match="was unplugged"):
        eventually(source.sense, 20)


def test_a_scan_is_not_cancelled_while_the_reader_activates(rig, eventually, idles, monkeypatch):
    """libfprint would ignore that, and the scan could then never be ended. Its virtual reader activates at once."""
    source, _, wait = rig()
    wait(0.5)
    assert idles(source)
    activating, activated, scan = [], Event(), fprint.Reader.scan

    def slow_scan(reader, cancellable, on_scan):
        activating.append(cancellable)
        activated.wait(20)
        scan(reader, cancellable, on_scan)

    monkeypatch.setattr(fprint.Reader, "scan", slow_scan)
    source.want(True)
    eventually(lambda: activating, 20)
    source.want(False)
    was_cancelled = activating[0].is_cancelled
    activated.set()
    assert not was_cancelled
    eventually(lambda: source.want(False) or activating[0].is_cancelled, 20)


def door_with(tmp_path, keys, *ways):
    sensors = {
        "fingerprint": keys,
        "face": {"source": "camera"},
        "card": {"source": "files", "folder": "cards"},
    }
    policy = {"policy": [{"require": way.split()} for way in ways]} if ways else {}
    return make_site(
        tmp_path / "site", doors={"front": {"lock": {"simulated": True}, "sensors": sensors, **policy}}
    )


@pytest.mark.parametrize(
    ("keys", "ways", "is_refused"),
    [
        ({}, [], True),
        ({"continuous": True}, [], False),
        ({"triggers": False}, [], False),
        ({}, ["card fingerprint"], False),
        ({"triggers": True}, ["card fingerprint"], True),
        ({}, ["card face", "fingerprint face"], True),
    ],
)
def test_a_door_that_only_a_touch_begins_needs_a_continuous_reader(tmp_path, keys, ways, is_refused):
    with (
        pytest.raises(Problem, match=r"sensors\.fingerprint: .*`continuous = true`")
        if is_refused
        else nullcontext()
    ):
        check_names(door_with(tmp_path, {"source": "libfprint", **keys}, *ways))


def test_a_poor_touch_gets_advice_and_is_no_fault(rig, eventually):
    source, reader, wait = rig()
    wait(0.5)
    reader.press(Image(np.full((200, 200), 255, np.uint8)))
    reader.lift()
    eventually(source.sense, 20)
    with pytest.raises(Refusal, match="touch the reader again"):
        source.capture()
    wait(0.5)
    reader.press_badly(2)
    eventually(source.sense, 20)
    with pytest.raises(Refusal, match="middle of the reader"):
        source.capture()


def test_an_unplugged_reader_is_a_fault_until_it_is_back(rig, eventually, tmp_path, monkeypatch):
    source, reader, wait = rig()
    reader.unplug()
    reader.fail(0)  # As a real driver's transfer does.
    with pytest.raises(DeviceFault, match="was unplugged"):
        eventually(source.sense, 20)
    source.close()
    monkeypatch.delenv(VARIABLE)
    with pytest.raises(DeviceFault, match="is not found"):
        source.open()
    source.close()
    monkeypatch.setenv(VARIABLE, str(tmp_path / "reader"))
    source.open()
    wait(0.5)
    with closing(VirtualReader(tmp_path / "reader")) as back:
        back.press(finger(1, 0))
        eventually(source.sense, 20)


def test_a_reader_that_libfprint_calls_hot_rests(rig, eventually, clock):
    source, reader, _ = rig()
    reader.fail(fprint.TOO_HOT)
    with pytest.raises(DeviceFault, match="continuous = true"):
        eventually(source.sense, 20)
    source.close()
    with pytest.raises(DeviceFault, match="rests for 9 minutes"):
        source.open()
    clock.now += usb.COOLING_S
    source.open()


def test_a_continuous_reader_goes_on(rig, eventually):
    source, reader, _ = rig(continuous=True)
    source._looking.clear()
    reader.fail(fprint.TOO_HOT)
    eventually(lambda: reader._socket.recv(1) == b"", 20)  # libfprint has closed it.
    assert source._looking.wait(20) and not source.sense()


def test_a_reader_that_matches_on_its_chip_is_named_as_such(rig, monkeypatch):
    monkeypatch.setattr(fprint, "FEATURE_CAPTURE", 0)  # Debian builds no virtual reader of that kind.
    with pytest.raises(DeviceFault, match="matches on its own chip"):
        rig()
    [found] = usb_fingerprint_readers()
    assert "matches on its own chip" in found.text and found.table is None


def test_one_of_several_readers_must_be_named():
    readers = [SimpleNamespace(name=name, gives_pictures=True) for name in ("U.are.U 4500", "Eikon Touch")]
    assert usb._chosen(readers, "eikon") is readers[1]
    with pytest.raises(DeviceFault, match="set `reader`"):
        usb._chosen(readers, "")


def test_the_reader_is_listed_with_settings_that_work(rig, tmp_path):
    [found] = usb_fingerprint_readers()
    check_names(door_with(tmp_path, found.keys))
    keys = dict(found.keys)
    assert (found.table, keys.pop("source")) == ("sensors.fingerprint", "libfprint")
    assert not rig(**keys)[0].sense()
