"""Simulated fingerprint sensors: the FPC1011 on its SPI bus, and a module on its serial line."""

import struct
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.lab.devices.wire import SerialDevice
from doorward.services.fingerprint_sensor import fpc1011, packets
from doorward.services.fingerprint_sensor.fpc1011 import Op
from doorward.services.fingerprint_sensor.packets import Command, Kind, Packet, Parameter, Result
from doorward.shared.samples import Image
from doorward.shared.sensing.scaling import shrink

LIFT_S = 0.3


class Platen:
    """The surface that a finger lies on. One finger must leave it before another arrives."""

    def __init__(self, rows: int, columns: int, dpi: float) -> None:
        self.blank = np.full((rows, columns), 255, np.uint8)
        self._dpi = dpi
        self._finger: NDArray[np.uint8] | None = None
        self._lands_at = 0.0

    def present(self, finger: Image | None) -> None:
        swapped = self._finger is not None and finger is not None
        self._lands_at = time.monotonic() + LIFT_S * swapped
        self._finger = self._middle_of(finger) if finger else None

    def finger(self) -> NDArray[np.uint8] | None:
        return self._finger if time.monotonic() >= self._lands_at else None

    def _middle_of(self, finger: Image) -> NDArray[np.uint8]:
        grey = cv2.cvtColor(finger.pixels, cv2.COLOR_BGR2GRAY) if finger.pixels.ndim == 3 else finger.pixels
        pixels = shrink(np.asarray(grey, np.uint8), self._dpi / finger.dpi)
        rows, columns = self.blank.shape
        padded = np.pad(pixels, ((rows, rows), (columns, columns)), constant_values=255)
        top, left = (len(padded) - rows) // 2, (padded.shape[1] - columns) // 2
        return padded[top : top + rows, left : left + columns].copy()

    def in_sixteen_greys(self, finger: Image) -> Image:
        """The picture that a serial module gives of this finger."""
        return Image(self._middle_of(finger) // 16 * 17, self._dpi)


class Fpc1011Chip:
    """Stands in for `spidev.SpiDev`. It is written from the same public drivers as ours, not from a chip.

    `chunk_skip` is how many dummy bytes open each further transfer of a picture, which those drivers leave
    in doubt. `fault` is a data line that is stuck "low" or "high", "rubbish", or a scan that is "stalled".
    """

    POLLS_UNTIL_READY = 16

    def __init__(self, chunk_skip: int = 0) -> None:
        self.platen = Platen(fpc1011.ROWS, fpc1011.COLUMNS, fpc1011.DPI)
        self.fault: Literal["low", "high", "rubbish", "stalled"] | None = None
        self.registers: dict[int, int] = dict.fromkeys(range(Op.WRITE_DRIVE, Op.WRITE_DRIVE + 16), 0)
        self._chunk_skip = chunk_skip
        self._fifo = b""
        self._polls = 0
        self._streaming = False
        self._random = np.random.default_rng(0)

    def xfer3(self, values: Sequence[int], /) -> bytes:
        if self.fault == "rubbish":
            return self._random.bytes(len(values))
        if self.fault in ("low", "high"):
            return (b"\0" if self.fault == "low" else b"\xff") * len(values)
        return self._answer(bytes(values)).ljust(len(values), b"\0")

    def close(self) -> None:
        self._fifo = b""

    def _answer(self, sent: bytes) -> bytes:
        self._polls += sent[0] == Op.READ_STATUS
        ready = self._polls >= self.POLLS_UNTIL_READY and self.fault != "stalled"
        match sent[0]:
            case Op.SCAN:
                finger = self.platen.finger() if self.registers[Op.WRITE_DRIVE] else None
                self._fifo = (self.platen.blank if finger is None else finger).tobytes()
                self._polls, self._streaming = 0, False
            case Op.READ_STATUS:
                return bytes([0, 0, 3 if ready and self._fifo else 0])
            case Op.READ_DATA if ready:
                skip = self._chunk_skip if self._streaming else 2
                data, self._fifo = self._fifo[: len(sent) - skip], self._fifo[len(sent) - skip :]
                self._streaming = True
                return bytes(skip) + data
            case Op.READ_REGISTERS if sent[2] == Op.READ_DATA:
                return bytes(4) + bytes(self.registers.values())
            case register if register in self.registers:
                self.registers[register] = sent[1]
        return b""


class FingerprintModule(SerialDevice):
    """A serial fingerprint module, by default an R307. It understands the host only at its own baud rate.

    If `paced`, it takes a real module's time to capture and to send. `stored` is its flash, which outlasts
    `unplug`. Set `changes_at_restart` for a module that keeps its old rate until then.
    """

    CAPTURE_S = 0.3  # The R307 data sheet's limit. An empty sensor is taken to need as long.
    BITS_A_BYTE = 10

    def __init__(
        self,
        link: Path,
        rows: int = 288,
        columns: int = 256,
        dpi: float = 500.0,
        password: int = 0,
        *,
        paced: bool = False,
    ) -> None:
        super().__init__(link)
        self.platen = Platen(rows, columns, dpi)
        self.stored: dict[int, int] = {Parameter.BAUD: 6, Parameter.PACKET_SIZE: 2}
        self.changes_at_restart = False
        self.mangle_upload: Callable[[bytes], bytes] = lambda data: data
        """Replace it to damage a picture's packets on their way."""
        self._password, self._paced = password, paced

    def reset(self) -> None:
        self.baud = 9600 * self.stored[Parameter.BAUD]
        self._received = bytearray()
        self._unsent, self._sent_until = b"\x55", 0.0
        self._picture: NDArray[np.uint8] | None = None
        self._admitted = self._password == 0

    def receive(self, data: bytes) -> None:
        if self._unsent or not self.host_is_at(self.baud):
            return
        self._received += data
        self._sent_until = time.monotonic() + len(data) * self._byte_s
        try:
            while packet := packets.take_packet(self._received):
                self._unsent += self.answer(packet.content)
        except packets.Garbled:
            self._unsent += _reply(Result.GARBLED)

    def tick(self) -> float | None:
        due = int((time.monotonic() - self._sent_until) / self._byte_s) if self._paced else len(self._unsent)
        if self._unsent and due > 0:
            data = self._unsent[:due]
            sent = self.send(data if self.host_is_at(self.baud) else bytes(len(data)))
            self._unsent, self._sent_until = self._unsent[sent:], self._sent_until + sent * self._byte_s
        if self._unsent:
            return 0.004
        if not self.changes_at_restart:
            self.baud = 9600 * self.stored[Parameter.BAUD]
        return None

    @property
    def _byte_s(self) -> float:
        return self.BITS_A_BYTE / self.baud

    def answer(self, command: bytes) -> bytes:
        match list(command):
            case [Command.VERIFY_PASSWORD, *password]:
                self._admitted = int.from_bytes(password) == self._password
                return _reply(Result.OK if self._admitted else Result.WRONG_PASSWORD)
            case _ if not self._admitted:
                return _reply(Result.PASSWORD_NEEDED)
            case [Command.READ_PARAMETERS]:
                size, baud = self.stored[Parameter.PACKET_SIZE], self.stored[Parameter.BAUD]
                return _reply(
                    Result.OK, struct.pack(">4HI2H", 0, 9, 200, 3, packets.FACTORY_ADDRESS, size, baud)
                )
            case [Command.SET_PARAMETER, parameter, value] if parameter in self.stored:
                self.stored[parameter] = value
                return _reply(Result.OK)
            case [Command.CAPTURE]:
                self._picture = self.platen.finger()
                self._sent_until += self.CAPTURE_S
                return _reply(Result.NO_FINGER if self._picture is None else Result.OK)
            case [Command.UPLOAD_IMAGE]:
                if self._picture is None:
                    return _reply(Result.CANNOT_UPLOAD)
                return _reply(Result.OK) + self.mangle_upload(self._data_packets(self._picture))
        return _reply(Result.GARBLED)

    def _data_packets(self, picture: NDArray[np.uint8]) -> bytes:
        data = (picture[:, ::2] & 0xF0 | picture[:, 1::2] >> 4).tobytes()
        size = 32 << self.stored[Parameter.PACKET_SIZE]
        *most, last = (data[at : at + size] for at in range(0, len(data), size))
        pieces = [*(Packet(Kind.DATA, content) for content in most), Packet(Kind.FINAL_DATA, last)]
        return b"".join(map(packets.encode, pieces))


def _reply(result: Result, more: bytes = b"") -> bytes:
    return packets.encode(Packet(Kind.REPLY, bytes([result]) + more))
