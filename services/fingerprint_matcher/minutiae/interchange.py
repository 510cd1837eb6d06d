"""Minutiae in the formats that other matchers read: ISO/IEC 19794-2:2005 and NIST's .xyt."""

import struct
from typing import NamedTuple

import numpy as np

from doorward.services.fingerprint_matcher.minutiae.spirals import find_minutiae
from doorward.services.fingerprint_matcher.prints import DPI, Floats
from doorward.services.fingerprint_matcher.quality import usable_touch
from doorward.shared.samples import Image

ISO_ENDING, ISO_BIFURCATION = 1, 2
LOOK_PX = np.arange(2, 9)  # Along a minutia's own ridge or valley, before it curves away.


class Minutia(NamedTuple):
    x: float
    y: float
    """In pixels at 500 dpi, from the picture's top left."""
    degrees: float
    """Anticlockwise from the right. It points into the ridge that ends, or into the valley of a fork."""
    is_ending: bool
    quality: int
    """From 1 to 100."""


def located_minutiae(image: Image) -> list[Minutia]:
    """A print's minutiae where they lie in its picture, the best first."""
    ridges, _, waves = usable_touch(image)
    left, top = ridges.corner
    return [
        Minutia(
            left + x,
            top + y,
            # The matcher's directions point out of the ridge, and run clockwise.
            float(180 - np.degrees(direction)) % 360,
            _is_ending(ridges.height, complex(x, y), direction),
            max(1, round(100 * quality)),
        )
        for x, y, direction, quality in find_minutiae(waves).tolist()
    ]


def _is_ending(height: Floats, place: complex, direction: float) -> bool:
    """An ending has its ridge behind it and a valley ahead. A fork is a valley that ends."""

    def along(sign: int) -> float:
        points = place + sign * LOOK_PX * np.exp(1j * direction)
        rows = np.rint(points.imag).astype(int).clip(0, height.shape[0] - 1)
        columns = np.rint(points.real).astype(int).clip(0, height.shape[1] - 1)
        return float(height[rows, columns].sum())

    return along(-1) > along(1)


def as_iso(image: Image, minutiae: list[Minutia]) -> bytes:
    """A record of one view, in the picture's own pixels and resolution. The finger's position is left unknown."""
    scale = image.dpi / DPI
    quality = round(sum(minutia.quality for minutia in minutiae) / max(1, len(minutiae)))
    view = struct.pack(">4B", 0, 0, quality, len(minutiae))
    for x, y, degrees, is_ending, minutia_quality in minutiae:
        kind = ISO_ENDING if is_ending else ISO_BIFURCATION
        column, row = (round((value + 0.5) * scale - 0.5) for value in (x, y))
        view += struct.pack(
            ">HHBB", kind << 14 | column, row, round(degrees * 256 / 360) % 256, minutia_quality
        )
    view += bytes(2)  # No extended data.
    rows, columns = image.pixels.shape[:2]
    per_cm = round(image.dpi / 2.54)
    header = struct.Struct(">4s4sI5H2B")
    return header.pack(b"FMR", b" 20", header.size + len(view), 0, columns, rows, per_cm, per_cm, 1, 0) + view


def as_xyt(image: Image, minutiae: list[Minutia]) -> bytes:
    """Lines of x, y, angle and quality, as MINDTCT writes them: from the bottom left, and pointing against ISO.

    They are at 500 dpi whatever the picture's resolution, since the format cannot state one.
    """
    rows = image.pixels.shape[0] * DPI / image.dpi
    return "".join(
        f"{round(x)} {round(rows - y)} {round(degrees + 180) % 360} {quality}\n"
        for x, y, degrees, _, quality in minutiae
    ).encode()
