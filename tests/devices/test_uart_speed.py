"""The module is moved to its fastest rate, whatever happens on the way, and its first rows are handed over early."""

from contextlib import closing, nullcontext, suppress
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from doorward.lab.devices import fingerprint
from doorward.lab.devices.fingerprint import FingerprintModule
from doorward.lab.people.generators import GENERATORS
from doorward.services.fingerprint_sensor import link, packets, speed
from doorward.services.fingerprint_sensor.packets import Command, Kind, Packet, Parameter
from doorward.services.fingerprint_sensor.uart import UartModule, UartOptions
from doorward.shared import looks
from doorward.shared.sensing import runner
from doorward.shared.source import DeviceFault

FINGER = GENERATORS["fingerprint"](0, 0)


class Port:
    """Joins the driver to the module with no thread between, so that a busy machine cannot miss a reply."""

    def __init__(self, module):
        self.module, self.heard, self.baudrate, self.commands = module, bytearray(), 9600, []
        self.garbles_at, self.lost, self.power_for = None, 0, float("inf")
        module.host_is_at = lambda baud: baud == self.baudrate
        module.send = self.hear
        module.reset()
        module.tick()

    def hear(self, data):
        if self.power_for > 0:
            self.heard += bytes(len(data))[self.lost :] if self.baudrate == self.garbles_at else data
        return len(data)

    def write(self, data):
        if self.power_for > 0:
            self.commands += [data[9]] * (self.baudrate == self.module.baud)
            self.module.receive(data)
            self.power_for -= 1  # The last command is carried out, but its reply is lost.
            self.module.tick()

    def read(self, count):
        data, self.heard = self.heard[:count], self.heard[count:]
        return data

    def restart(self):
        self.power_for = float("inf")
        self.module.reset()
        self.module.tick()

    in_waiting = property(lambda self: len(self.heard))

    def reset_input_buffer(self):
        self.heard.clear()

    def open(self):
        pass

    close = open


@pytest.fixture
def port(tmp_path, monkeypatch):
    module = FingerprintModule(tmp_path / "port")
    module.platen.present(FINGER)
    port = Port(module)
    monkeypatch.setattr(link.serial, "Serial", lambda *_, **__: port)
    for name in "REPLY_S", "GREETING_S":
        monkeypatch.setattr(link, name, 0.001)
    return port


def started(**options):
    sensor = UartModule("fingerprint", UartOptions(port="port", **options))
    sensor.open()
    return sensor


def works(sensor):
    return sensor.capture()[0].pixels.shape == (288, 256)


@pytest.mark.parametrize("changes_at_restart", [False, True])
@pytest.mark.parametrize("cut_after", range(1, 13))
def test_a_power_cut_at_any_step_loses_nothing(port, cut_after, changes_at_restart):
    port.module.changes_at_restart, port.power_for = changes_at_restart, cut_after
    with suppress(DeviceFault):
        started()
    for _ in range(2):
        port.restart()
        assert works(started())
    assert (port.module.baud, port.module.stored[Parameter.PACKET_SIZE]) == (115200, 3)
    assert port.commands.count(Command.SET_PARAMETER) == 2


@pytest.mark.parametrize("baud", speed.BAUDS)
def test_a_stated_baud_leaves_the_module_as_it_is(port, baud):
    port.module.stored[Parameter.BAUD] = baud // 9600
    port.restart()
    assert works(started(baud=baud)) and Command.SET_PARAMETER not in port.commands


@pytest.mark.parametrize(("unknown", "writes"), [(Command.READ_PARAMETERS, 0), (Command.SET_PARAMETER, 2)])
def test_a_module_that_ignores_its_settings_is_tried_once_and_works_at_its_own_rate(port, unknown, writes):
    answer = port.module.answer
    port.module.answer = lambda command: b"" if command[0] == unknown else answer(command)
    sensor = started()
    for _ in range(3):
        sensor.open()
    assert works(sensor) and "runs at 57600 baud, since it has not taken 115200" in sensor.notice
    assert port.commands.count(Command.SET_PARAMETER) == writes
    port.power_for = 0
    with pytest.raises(DeviceFault, match="check its power"):
        sensor.open()


def test_a_stated_baud_brings_a_moved_module_back_only_while_it_is_stated(port):
    started()
    assert works(sensor := started(baud=57600)) and (port.module.baud, sensor.notice) == (57600, "")
    assert works(sensor := started()) and (port.module.baud, sensor.notice) == (115200, "")


@pytest.mark.parametrize("lost", [0, 2, 10])
def test_unreadable_replies_at_the_fast_rate_move_it_back_until_the_next_start(port, lost):
    port.garbles_at, port.lost = 115200, lost
    sensor = started()
    port.restart()
    port.commands.clear()
    sensor.open()
    assert works(sensor) and port.module.baud == 57600 and Command.SET_PARAMETER not in port.commands
    assert "its wiring failed at 115200" in sensor.notice
    port.garbles_at = None
    assert works(started()) and port.module.baud == 115200


def test_a_module_that_stays_unreadable_is_not_written_to_for_ever(port):
    sensor = started()
    port.garbles_at, port.module.changes_at_restart = 115200, True
    port.commands.clear()
    for _ in range(10):
        with pytest.raises(DeviceFault, match="switch it off and on"):
            sensor.open()
    assert port.commands.count(Command.SET_PARAMETER) == speed.UNHEARD_TRIES
    port.restart()
    sensor.open()
    assert works(sensor) and port.module.baud == 57600


def test_a_module_that_is_deaf_at_the_fast_rate_is_told_from_one_that_is_unplugged(port):
    receive, sensor = port.module.receive, UartModule("fingerprint", UartOptions(port="port"))
    port.module.receive = lambda data: port.baudrate == 115200 or receive(data)
    for _ in range(2):
        with pytest.raises(
            DeviceFault, match=r"since it was set to 115200 baud.*short cable.*`baud = 57600`"
        ):
            sensor.open()
    port.module.receive = receive
    sensor.open()
    port.power_for = 0
    with pytest.raises(DeviceFault, match="check its power"):
        sensor.open()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:5000] + data[5001:],
        lambda data: data[:267] + b"\0" + data[268:],
        lambda data: data[:270] + data[271:],
        lambda data: data[:-267],
    ],
    ids=["lost byte", "changed header", "lost byte of a header", "lost last packet"],
)
def test_two_damaged_pictures_in_a_row_move_it_back(port, damage):
    sensor = started()
    for damaged, baud in [(True, 115200), (False, 115200), (True, 115200), (True, 57600)]:
        port.module.mangle_upload = damage if damaged else bytes
        with pytest.raises(DeviceFault, match="damaged packets") if damaged else nullcontext():
            sensor.capture()
        sensor.open()
        assert (port.module.baud, "wiring failed" in sensor.notice) == (baud, baud == 57600)
    port.module.mangle_upload = bytes
    assert works(sensor)


def test_a_module_that_stays_fast_on_poor_wiring_gets_a_notice(port):
    sensor = started()
    port.module.changes_at_restart, port.module.mangle_upload = True, lambda data: data[:-5]
    for _ in range(2):
        with pytest.raises(DeviceFault, match="damaged packets"):
            sensor.capture()
        sensor.open()
    assert "has not taken 57600: switch it off and on" in sensor.notice


def test_the_service_s_status_shows_a_lowered_rate(port, monkeypatch, eventually):
    port.garbles_at, site = 115200, MagicMock()
    port.module.platen.present(None)
    monkeypatch.setattr(runner, "make_source", lambda *_: UartModule("fingerprint", UartOptions(port="port")))
    with runner.serve(site, SimpleNamespace(door="front", modalities=["fingerprint"])):
        eventually(lambda: site.bus().report.called)
    state, detail, faulty = site.bus().report.call_args.args
    assert (state, faulty) == ("ready", ()) and "runs at 57600 baud, since its wiring failed" in detail


@pytest.mark.parametrize(("rows", "columns"), [(288, 256), (192, 192), (288, 208), (160, 160)])
def test_each_look_is_the_top_of_the_picture(port, rows, columns):
    port.module.platen = fingerprint.Platen(rows, columns, 500)
    port.module.platen.present(FINGER)
    seen = []
    (whole,) = started().capture_with_looks(lambda *look: seen.append(look))
    assert [number for number, _ in seen] == list(range(len(looks.EARLY)))
    for (_, part), look in zip(seen, looks.EARLY, strict=True):
        assert np.array_equal(part.pixels, whole.pixels[: look.rows(rows)]) and part.dpi == whole.dpi


def test_a_paced_module_takes_the_time_of_its_line_and_is_deaf_meanwhile(tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: clock.now, now=1.0)
    monkeypatch.setattr(fingerprint, "time", clock)
    port = Port(FingerprintModule(tmp_path / "port", paced=True))
    port.baudrate = 57600
    port.module.platen.present(FINGER)

    def seconds(command):
        began = clock.now
        port.heard.clear()
        port.write(packets.encode(Packet(Kind.COMMAND, bytes([command]))))
        while port.module.tick():
            port.module.receive(packets.encode(Packet(Kind.COMMAND, bytes([Command.CAPTURE]))))
            clock.now += 0.01
        return clock.now - began

    assert seconds(Command.CAPTURE) == pytest.approx(0.31, abs=0.011)
    assert seconds(Command.UPLOAD_IMAGE) == pytest.approx(6.96, abs=0.02)


def test_a_driver_that_starts_during_an_upload_waits_for_its_end(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with FingerprintModule(tmp_path / "port") as module:
        module.platen.present(FINGER)
        with closing(UartModule("fingerprint", UartOptions(port=module.port))) as sensor:
            sensor.open()
            with pytest.raises(KeyboardInterrupt):
                sensor.capture_with_looks(interrupt)
            sensor.close()
            sensor.open()
            assert works(sensor) and module.baud == 115200
