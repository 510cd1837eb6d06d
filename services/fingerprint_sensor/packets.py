"""The packets of ZFM-20, R30x, AS608 and R503 modules, from Hangzhou Grow's R503 manual."""

import struct
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

START = b"\xef\x01"
FACTORY_ADDRESS = 0xFFFFFFFF
MAX_CONTENT_BYTES = 256

_HEADER = struct.Struct(">6sBH")


class Kind(IntEnum):
    COMMAND = 0x01
    DATA = 0x02
    REPLY = 0x07
    FINAL_DATA = 0x08


class Command(IntEnum):
    CAPTURE = 0x01
    UPLOAD_IMAGE = 0x0A
    SET_PARAMETER = 0x0E
    READ_PARAMETERS = 0x0F
    VERIFY_PASSWORD = 0x13


class Parameter(IntEnum):
    BAUD = 4
    PACKET_SIZE = 6


class Result(IntEnum):
    OK = 0x00
    GARBLED = 0x01
    NO_FINGER = 0x02
    CAPTURE_FAILED = 0x03
    CANNOT_UPLOAD = 0x0F
    WRONG_PASSWORD = 0x13
    PASSWORD_NEEDED = 0x21


class Packet(NamedTuple):
    kind: int
    content: bytes


class Garbled(ValueError):
    """A packet's length or checksum is wrong."""


def encode(packet: Packet, address: int = FACTORY_ADDRESS) -> bytes:
    summed = struct.pack(">BH", packet.kind, len(packet.content) + 2) + packet.content
    return START + address.to_bytes(4) + summed + (sum(summed) % 65536).to_bytes(2)


def take_packet(received: bytearray, address: int = FACTORY_ADDRESS) -> Packet | None:
    """Removes the first whole packet and what lies before it, such as the R503's lone byte at power-up."""
    start = received.find(START + address.to_bytes(4))
    del received[: start if start >= 0 else -_HEADER.size]
    if start < 0 or len(received) < _HEADER.size:
        return None
    _, kind, length = _HEADER.unpack_from(received)
    if not 2 <= length <= MAX_CONTENT_BYTES + 2:
        received.clear()
        raise Garbled
    end = _HEADER.size + length
    if len(received) < end:
        return None
    whole = bytes(received[:end])
    del received[:end]
    packet = Packet(kind, whole[_HEADER.size : -2])
    if encode(packet, address) != whole:
        raise Garbled
    return packet


def begins_as_packet(received: bytearray, address: int) -> bool:
    """Whether nothing lies before the next packet, as far as that has arrived."""
    start = START + address.to_bytes(4)
    return start.startswith(received[: len(start)])


def unpack_pixels(data: bytes) -> NDArray[np.uint8]:
    """Decodes a picture. Each byte holds two pixels of 16 grey levels, the left one in its high half."""
    pairs = np.frombuffer(data, np.uint8)
    return (np.column_stack([pairs >> 4, pairs & 15]).ravel() * 17).astype(np.uint8)
