"""Fingerprint modules on a serial line (R307, AS608, R503). Their own matcher is never used."""

import termios
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from doorward.bus.errors import cause_of
from doorward.services.fingerprint_sensor import packets
from doorward.services.fingerprint_sensor.link import Link, Silent
from doorward.services.fingerprint_sensor.packets import Command, Result
from doorward.services.fingerprint_sensor.speed import FACTORY, FAST, SilentSinceRaised, Speed
from doorward.shared import looks
from doorward.shared.samples import Image, Refusal
from doorward.shared.source import DeviceFault, OnLook, Source, SourceOptions

Size = tuple[int, int]

MAX_STEP_RATIO = 0.75
SIZES_DPI = {(256, 288): 500.0, (192, 192): 508.0, (208, 288): 500.0, (160, 160): 500.0}
"""By width and height. The number of pixels tells them apart; only the R503 can be asked for its size."""


class UartOptions(SourceOptions):
    port: str
    baud: Literal[9600, 19200, 38400, 57600, 115200] | None = None
    """Holds the module at this rate. Without it, the rate is the fastest that works."""
    stop_bits: Literal[1, 2] = 1
    address: int = Field(packets.FACTORY_ADDRESS, ge=0, lt=2**32)
    password: int = Field(0, ge=0, lt=2**32, repr=False)
    size: tuple[PositiveInt, PositiveInt] | None = None
    dpi: float | None = Field(None, gt=0)


class UartModule(Source[UartOptions]):
    """Takes fingerprints from a serial module. `sense` takes the picture, and `capture` spends seconds fetching it."""

    options_type = UartOptions
    modalities = ("fingerprint",)
    must_lift = True

    def __init__(self, modality: str, options: UartOptions) -> None:
        super().__init__(modality, options)
        self._link = Link(options.port, options.stop_bits, options.address)
        self._speed = Speed(self._link, options.password, options.baud)
        self._sizes = [options.size] if options.size else list(SIZES_DPI)
        self._touched = self._has_picture = False

    def open(self) -> None:
        with self._faults():
            self._link.line.open()
            self._check(self._speed.connect())
        shortfall = self._speed.shortfall()
        self.notice = shortfall and self._about(shortfall)

    def sense(self) -> bool:
        with self._faults():
            result = self._check(self._link.ask(Command.CAPTURE)[0], Result.NO_FINGER, Result.CAPTURE_FAILED)
        self._has_picture = result == Result.OK
        if result != Result.CAPTURE_FAILED:  # A failed picture does not show that the finger has lifted.
            self._touched = self._has_picture
        return self._touched

    def capture(self) -> list[Image]:
        return self.capture_with_looks(lambda *_: None)

    def capture_with_looks(self, on_look: OnLook) -> list[Image]:
        if not self._has_picture:
            self.sense()
        if not self._has_picture:
            raise Refusal("no finger on the sensor: lay it flat and hold it there")
        self.forget()
        with self._faults():
            pixels = packets.unpack_pixels(self._upload(on_look))
        for width, height in self._sizes:
            if width * height == len(pixels):
                return [self._image(pixels, (width, height))]
        raise self._fault(
            f"sent a picture of {len(pixels)} pixels: set `size` to suit it, or check its wiring"
        )

    def forget(self) -> None:
        self._has_picture = False

    def close(self) -> None:
        self.forget()
        self._link.line.close()

    def _check(self, result: int, *also_good: Result) -> int:
        if result in (Result.WRONG_PASSWORD, Result.PASSWORD_NEEDED):
            raise self._fault("wants its password: check `password`, and its power if it has restarted")
        if result not in (Result.OK, *also_good):
            raise self._fault(f"reports error 0x{result:02X}: check its wiring and power")
        return result

    def _upload(self, on_look: OnLook) -> bytes:
        """Reads to the end even once the door has opened, since the module cannot be stopped."""
        data = b""
        stops = sorted(
            (look.rows(size[1]) * size[0], number, size)
            for size in self._sizes
            for number, look in enumerate(looks.EARLY)
        )
        try:
            self._check(self._link.ask(Command.UPLOAD_IMAGE)[0])
            for piece in self._link.data():
                data += piece
                while stops and stops[0][0] <= 2 * len(data):
                    count, number, size = stops.pop(0)
                    pixels = packets.unpack_pixels(data)[:count]
                    if likely_size(pixels, self._sizes) == size:
                        on_look(number, self._image(pixels, size))
        except packets.Garbled:
            self._speed.note_picture(damaged=True)
            raise
        self._speed.note_picture(damaged=False)
        return data

    def _image(self, pixels: NDArray[np.uint8], size: Size) -> Image:
        return Image(pixels.reshape(-1, size[0]), self.options.dpi or SIZES_DPI.get(size, 500.0))

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except packets.Garbled as error:
            raise self._fault("sends damaged packets: check its wiring, and switch it off and on") from error
        except SilentSinceRaised as error:
            raise self._fault(
                f"has been silent since it was set to {FAST} baud, which its wiring may not bear: switch it off and"
                f" on, or else connect it by a short cable for one start with `baud = {FACTORY}`, and keep that line"
            ) from error
        except Silent as error:
            raise self._fault(
                f"does not answer: check its power, that TX goes to RX, `address`, and that the cable bears {FAST} baud"
            ) from error
        except (OSError, termios.error) as error:
            raise self._fault(
                f"cannot be reached: check the cable, `port` and who may use it ({cause_of(error)})"
            ) from error

    def _fault(self, text: str) -> DeviceFault:
        return DeviceFault(self._about(text))

    def _about(self, text: str) -> str:
        return f"the fingerprint module on {self.options.port} {text}"


def likely_size(pixels: NDArray[np.uint8], sizes: list[Size]) -> Size | None:
    """Tells the size from a picture's beginning: only at the true width is each pixel much like the one below it."""
    levels = pixels.astype(np.int16)
    steps = {size: np.abs(levels[size[0] :] - levels[: -size[0]]).mean() for size in sizes}
    best, *others = sorted(sizes, key=steps.__getitem__)
    return best if all(steps[best] < MAX_STEP_RATIO * steps[other] for other in others) else None
