"""The serial line to a fingerprint module: commands and their replies, at whichever rate the module is set to."""

import time
from collections.abc import Iterator

import serial

from doorward.services.fingerprint_sensor import packets
from doorward.services.fingerprint_sensor.packets import Command, Kind, Packet

REPLY_S = 1.5
GREETING_S = 0.25
QUIET_S = 0.05
"""Longer than any pause within a picture, also through a USB adapter."""
MAX_IMAGE_BYTES = 65_536
STRAY_BYTES = 1
"""What power-up sends. Any more is a damaged reply, however short: a poor line loses bytes too."""
MAX_BUSY_S = 4.0
"""How long a greeting waits for the line to fall quiet. A slower picture is waited out by the next."""


class Silent(Exception):
    """No packet came in time."""


class Link:
    """Its calls raise `Silent`, `Garbled` or the port's own errors."""

    def __init__(self, port: str, stop_bits: int, address: int) -> None:
        self.line = serial.Serial(
            None, stopbits=stop_bits, timeout=QUIET_S, write_timeout=REPLY_S, exclusive=True
        )
        self.line.port = port
        self._address = address
        self._received = bytearray()

    def ask(self, command: Command, argument: bytes = b"", wait_s: float | None = None) -> bytes:
        """Gives the reply, which begins with its result."""
        # Replies do not name their command, so a late one must not be taken for this one's.
        self.line.reset_input_buffer()
        self._received.clear()
        self.line.write(packets.encode(Packet(Kind.COMMAND, bytes([command]) + argument), self._address))
        kind, content = self._next_packet(wait_s or REPLY_S)
        if kind != Kind.REPLY or not content:
            raise packets.Garbled
        return content

    def greet(self, baud: int, password: int) -> int:
        """Changes to this rate and gives the password. The result says whether that was right."""
        self.line.baudrate = baud
        # A picture cannot be stopped, and the module hears nothing until it is through.
        deadline = time.monotonic() + MAX_BUSY_S
        while self.line.read(self.line.in_waiting or 1):
            if time.monotonic() > deadline:
                raise Silent
        return self.ask(Command.VERIFY_PASSWORD, password.to_bytes(4), GREETING_S)[0]

    def data(self) -> Iterator[bytes]:
        """The pieces of a picture, as they arrive. A gap or a missing end raises `Garbled`."""
        size, deadline = 0, time.monotonic() + REPLY_S + 2 * MAX_IMAGE_BYTES * 10 / self.line.baudrate
        while size < MAX_IMAGE_BYTES and time.monotonic() < deadline:
            try:
                kind, content = self._next_packet(REPLY_S, may_skip=False)
            except Silent:
                break
            if kind not in (Kind.DATA, Kind.FINAL_DATA):
                break
            size += len(content)
            yield content
            if kind == Kind.FINAL_DATA:
                return
        raise packets.Garbled

    def _next_packet(self, wait_s: float, *, may_skip: bool = True) -> Packet:
        deadline, heard = time.monotonic() + wait_s, 0
        while may_skip or packets.begins_as_packet(self._received, self._address):
            if packet := packets.take_packet(self._received, self._address):
                return packet
            if (time.monotonic() > deadline and not self.line.in_waiting) or heard > MAX_IMAGE_BYTES:
                raise packets.Garbled if heard > STRAY_BYTES else Silent
            piece = self.line.read(self.line.in_waiting or 1)
            self._received += piece
            heard += len(piece)
        raise packets.Garbled
