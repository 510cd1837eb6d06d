"""QFingerMap16: the ridge directions around the core, in 1024 bits.

Arjona, López-González, Arcenegui and Baturone, TAEE 2024, doi:10.1109/TAEE59541.2024.10604972.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from doorward.services.fingerprint_matcher import pictures
from doorward.services.fingerprint_matcher.kernels import kernel
from doorward.services.fingerprint_matcher.minutiae.pairing import count_bits
from doorward.services.fingerprint_matcher.prints import CELL_PX, Floats, each_pixel
from doorward.services.fingerprint_matcher.quality import Touch, synthetic_touch, usable_touch
from doorward.services.fingerprint_matcher.waves import redrawn
from doorward.shared.algorithm import Algorithm
from doorward.shared.calibration import Calibration
from doorward.shared.samples import Image
from doorward.shared.stages import Picture, Stage

Directions = Floats
"""From 0 to 16. They are rounded only in a vector, once it has been tilted."""
Mask = NDArray[np.bool_]
Words = NDArray[np.uint64]

# The paper's constants.
DIRECTIONS = 16
NEIGHBOURHOOD_PX = 9
VOTE_PX = 27
STEP_PX = 8
SIDE = 16
BITS = 1024

# Our choices. The paper lets a touch have several vectors: ours are the window tilted and shifted.
SMOOTHING_PX = 2.0  # In place of the vote, which blurs the bends that tell two loops apart.
TILTS = np.arange(-8, 9) / 2  # In directions, of 11.25 degrees each.
NUDGES = (0, STEP_PX / 2 * (1 + 1j))  # They fill in between the shifts, which go by whole steps.
PLACINGS = [(nudge, tilt) for nudge in NUDGES for tilt in TILTS]
VOTED_PLACINGS = [(0j, float(tilt)) for tilt in range(-2, 3)]
MOST_SHIFT = 8  # In steps.
INWARDS = 0.3  # A core at the rim would leave half the window empty, so it moves towards the middle.
MIN_SHARED_BITS = 256
UNSEEN_WEIGHT = 0.04  # An unseen bit counts as this much of a coin toss, so that a small overlap proves less.
NIBBLES = np.arange(0, 64, 4, dtype=np.uint64)
GRAY_CODE = np.array([n ^ (n >> 1) for n in range(DIRECTIONS)], np.uint64)
"""Neighbouring directions, the last and the first included, differ in one bit."""


class Vectors(NamedTuple):
    """A template's vectors, of one word a row. Index 0 holds the bits, and index 1 which of them lay on the finger."""

    tilted: Words
    """[2, tilt and nudge, row]."""
    shifted: Words
    """[2, shift to the right, row]: taller than a vector, and any 16 rows on end are one."""
    voted_tilted: Words = np.empty(0, np.uint64)
    voted_halves: Words = np.empty(0, np.uint64)
    """The same after the paper's vote, to compare with a template of release 0.1.0, whose only two arrays are such.

    The first shift and the last hold all that the others do.
    """

    @property
    def voted(self) -> "Vectors":
        if not self.voted_tilted.size:
            return self
        left, right = np.moveaxis(self.voted_halves[..., None] >> NIBBLES & np.uint64(15), 1, 0)
        return Vectors(self.voted_tilted, _shifts(np.concatenate([left, right], axis=-1)))


class Qfm16(Algorithm[Image, Vectors]):
    name = "qfm16"
    version = 1
    scoring = 2
    template_type = Vectors
    # At each level, the highest score that the strangers of any set reach.
    calibration = Calibration(((0.83, 0.0), (0.89, 1.0), (0.92, 2.0), (0.965, 3.0), (0.99, 4.0)))

    def extract(self, sample: Image) -> Vectors:
        return template_of(usable_touch(sample))

    def compare(self, enrolled: Vectors, probe: Vectors) -> float:
        """One less the paper's distance, so that higher means more alike."""
        if not (enrolled.voted_tilted.size and probe.voted_tilted.size):
            enrolled, probe = enrolled.voted, probe.voted
        forth = _least_distance(enrolled.tilted, probe.shifted)
        return 1 - min(forth, _least_distance(probe.tilted, enrolled.shifted))

    def explain(self, sample: Image, other: Image | None = None) -> list[Stage]:
        stages = _stages(usable_touch(sample))
        if other is not None:
            windows = pictures.side_by_side(stages[-2].pixels, _stages(usable_touch(other))[-2].pixels)
            distance = 1 - self.compare(self.extract(sample), self.extract(other))
            stages.append(Picture(f"Both windows: least distance {distance:.3f}", windows))
        return list(stages)

    def warm_up(self) -> None:
        template = template_of(synthetic_touch())
        self.compare(template, template)


def template_of(touch: Touch) -> Vectors:
    slopes, seen = doubled_slopes(redrawn(touch.waves)), _seen(touch)
    voted_tilted, voted_shifted = vectors(voted(slopes), seen, VOTED_PLACINGS)
    return Vectors(*vectors(smoothed(slopes), seen, PLACINGS), voted_tilted, voted_shifted[:, ::SIDE].copy())


def doubled_slopes(height: Floats) -> list[Floats]:
    """The gradient at twice its angle, as a cosine and a sine, so that a ridge's two flanks add up."""
    dx, dy = (np.asarray(cv2.Sobel(height, -1, *order), np.float32) for order in ((1, 0), (0, 1)))
    parts = dx * dx - dy * dy, 2 * dx * dy
    return [np.asarray(cv2.blur(part, (NEIGHBOURHOOD_PX,) * 2), np.float32) for part in parts]


def smoothed(slopes: Sequence[Floats]) -> Directions:
    cos, sin = (np.asarray(cv2.GaussianBlur(part, (0, 0), SMOOTHING_PX), np.float32) for part in slopes)
    return _directions(cos, sin)


def voted(slopes: Sequence[Floats]) -> Directions:
    """The most frequent direction around each pixel."""
    rough = np.rint(_directions(*slopes)) % DIRECTIONS
    best = np.zeros(rough.shape, np.uint16)
    for direction in range(DIRECTIONS):
        count = cv2.boxFilter(
            (rough == direction).view(np.uint8), cv2.CV_16U, (VOTE_PX,) * 2, normalize=False
        )
        best = np.maximum(best, np.asarray(count, np.uint16) * DIRECTIONS + direction)
    return (best % DIRECTIONS).astype(np.float32)


def _directions(cos: Floats, sin: Floats) -> Directions:
    return np.asarray(cv2.phase(cos, sin) * (DIRECTIONS / 2 / np.pi), np.float32)


def convex_core(directions: Directions, seen: Mask) -> complex:
    """Finds the core, where directions fan out upwards (Nilsson and Bigun, 2003). An arch has such a place too."""
    cells = np.s_[1::CELL_PX, 1::CELL_PX]
    doubled = directions[cells] * (2 * np.pi / DIRECTIONS)
    y, x = np.mgrid[-15:16, -15:16]
    fan = np.exp(-(x**2 + y**2) / 50) * (x - 1j * y) / np.maximum(np.hypot(x, y), 1)
    cos, sin = np.cos(doubled) * seen[cells], np.sin(doubled) * seen[cells]
    sideways = cv2.filter2D(cos, -1, fan.real) - cv2.filter2D(sin, -1, fan.imag)
    upwards = -cv2.filter2D(cos, -1, fan.imag) - cv2.filter2D(sin, -1, fan.real)
    strength = (np.hypot(sideways, upwards) + upwards) * seen[cells]
    row, column = divmod(int(np.argmax(strength)), strength.shape[1])
    return complex(column * CELL_PX + 1, row * CELL_PX + 1)


def window_centre(core: complex, seen: Mask) -> complex:
    rows, columns = np.nonzero(seen)
    return core + INWARDS * (complex(columns.mean(), rows.mean()) - core)


def vectors(
    directions: Directions, seen: Mask, placings: Sequence[tuple[complex, float]]
) -> tuple[Words, Words]:
    """The window at the core: once for each nudge and tilt, and once for each shift."""
    centre = window_centre(convex_core(directions, seen), seen)
    tilted = [_words(_sample(directions, seen, centre + nudge, SIDE, tilt)) for nudge, tilt in placings]
    around = _sample(directions, seen, centre, SIDE + 2 * MOST_SHIFT, 0)
    return np.stack(tilted, axis=1), _shifts(around)


def _shifts(nibbles: Words) -> Words:
    return _words(sliding_window_view(nibbles, SIDE, axis=2)).transpose(0, 2, 1).copy()


def _sample(directions: Directions, seen: Mask, centre: complex, side: int, tilt: float) -> Words:
    """Four bits at every eighth pixel, and four more that are set if the finger was there."""
    steps = (np.arange(side) - (side - 1) / 2) * STEP_PX
    points = centre + np.exp(1j * np.pi * tilt / DIRECTIONS) * (steps + 1j * steps[:, None])
    rows, columns = np.rint(points.imag).astype(int), np.rint(points.real).astype(int)
    pixels = np.clip(rows, 0, seen.shape[0] - 1), np.clip(columns, 0, seen.shape[1] - 1)
    there = seen[pixels] & (rows == pixels[0]) & (columns == pixels[1])
    rounded = np.rint(directions[pixels] - tilt).astype(int) % DIRECTIONS
    return np.stack([GRAY_CODE[rounded], there * np.uint64(15)])


def _words(nibbles: Words) -> Words:
    return np.asarray((nibbles << NIBBLES).sum(axis=-1))


@kernel()
def _least_distance(tilted: Words, shifted: Words) -> float:
    """Hamming distance as a share of the bits that both touches saw: of 1024, if both cover the window."""
    least = 0.5
    for tilt, right, down in np.ndindex(tilted.shape[1], shifted.shape[1], shifted.shape[2] - SIDE + 1):
        count = differing = np.uint64(0)
        for row in range(SIDE):
            other_row = np.uint64(down + row)
            shared = tilted[1, tilt, row] & shifted[1, right, other_row]
            count += count_bits(shared)
            differing += count_bits((tilted[0, tilt, row] ^ shifted[0, right, other_row]) & shared)
        if count >= MIN_SHARED_BITS:
            doubt = UNSEEN_WEIGHT * (BITS - count)
            least = min(least, float((differing + doubt / 2) / (count + doubt)))
    return least


def _seen(touch: Touch) -> Mask:
    return each_pixel(touch.waves.quality > 0.06)


def _stages(touch: Touch) -> list[Picture]:
    directions, seen = smoothed(doubled_slopes(redrawn(touch.waves))), _seen(touch)
    hues = pictures.by_direction(
        np.rint(directions) % DIRECTIONS / DIRECTIONS, pictures.faded(touch.ridges.grey)
    )
    core = convex_core(directions, seen)
    centre = window_centre(core, seen)
    window = pictures.canvas(pictures.faded(touch.ridges.grey))
    pictures.ring(window, core, pictures.ORANGE)
    corners = [centre + SIDE * STEP_PX / 2 * (1 + 1j) * 1j**quarter for quarter in range(5)]
    for start, end in pairwise(corners):
        pictures.line(window, start, end, pictures.BLUE)
    codes, there = _sample(directions, seen, centre, SIDE, 0)
    kept = pictures.by_direction(np.argsort(GRAY_CODE)[codes] / DIRECTIONS, (17 * there).astype(np.uint8))
    return [
        Picture("The finger at 500 dpi", pictures.canvas(touch.ridges.grey)),
        Picture("16 directions", pictures.canvas(np.where(seen[..., None], hues, np.uint8(255)))),
        Picture("Core and window", window),
        Picture("The vector: 16 x 16 directions", kept.repeat(24, axis=0).repeat(24, axis=1)),
    ]
