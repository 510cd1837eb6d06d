"""Tries each device that can safely be tried, and lists the rest."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from doorward.ops.devices import paths
from doorward.ops.devices.found import Found
from doorward.ops.devices.serial_ports import try_port
from doorward.services.camera import rpicam
from doorward.services.camera.video import Camera, CameraOptions
from doorward.services.fingerprint_sensor import fprint, usb
from doorward.shared.source import DeviceFault

KEYBOARD = "a keyboard, or a card reader that types. Not tried, as that would take its keys"
USB_READER = (
    "a USB fingerprint reader. `continuous` keeps it on all day, so ask its maker if it may be."
    " Set it to false if a card begins every attempt"
)
SPI = "an SPI port. Not tried, as that writes to whatever chip is there. `doorward doctor` tries an FPC1011F3"


def survey() -> list[Found]:
    found = try_ports(paths.serial_ports())
    found += [_try_camera(str(path), Camera, "camera", str(path)) for path in paths.usb_cameras()]
    found += _ribbon_cameras() + usb_fingerprint_readers()
    for path in map(str, paths.keyboards()):
        keys = {"source": "keyboard", "device": path, "numbers": "decimal"}
        found.append(Found(path, KEYBOARD, "sensors.card", keys, is_guess=True))
    for path in map(str, paths.spi_ports()):
        keys = {"source": "fpc1011", "device": path}
        found.append(Found(path, SPI, "sensors.fingerprint", keys, is_guess=True))
    return found


def try_ports(ports: Sequence[Path]) -> list[Found]:
    """All at once, since a silent port takes seconds."""
    with ThreadPoolExecutor(len(ports) or 1) as pool:
        return list(pool.map(try_port, ports))


def usb_fingerprint_readers() -> list[Found]:
    """Only libfprint can tell which USB devices are readers, so there are none without it."""
    try:
        with fprint.readers() as readers:
            return [
                Found(
                    one.name,
                    USB_READER,
                    "sensors.fingerprint",
                    {"source": "libfprint", "reader": one.name, "continuous": True},
                )
                if one.gives_pictures
                else Found(one.name, f"a fingerprint reader that {usb.MATCHES_ON_CHIP}")
                for one in readers
            ]
    except DeviceFault:
        return []


def _ribbon_cameras() -> list[Found]:
    try:
        cameras = rpicam.list_cameras()
    except DeviceFault as fault:
        return [Found(rpicam.PROGRAM, str(fault))]
    return [
        _try_camera(f"Ribbon camera {number} ({model})", rpicam.Rpicam, "rpicam", number)
        for number, model in cameras.items()
    ]


def _try_camera(place: str, kind: type[Camera], source: str, device: int | str) -> Found:
    """The picture is only looked at for its colour. Linux refuses a camera that another program is reading."""
    try:
        with closing(kind("vein", CameraOptions(device=device))) as camera:
            camera.open()
            is_grey = camera.capture()[0].pixels.ndim == 2
    except DeviceFault:
        text = "gives no picture. It may be in use, or this user may not be in the group video"
        return Found(place, text, may_be=("sensors.face",))
    text = "a camera" + " whose picture has no colour, so it may be dark or infrared" * is_grey
    return Found(place, text, "sensors.face", {"source": source, "device": device})
