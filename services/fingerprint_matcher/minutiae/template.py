"""What is kept of a touch: its minutiae, a code for the surroundings of each, and a coarse map of its ridges."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorward.services.fingerprint_matcher.minutiae.waves import Waves
from doorward.services.fingerprint_matcher.prints import CELL_PX, Floats

MAP_PX = 2 * CELL_PX
MAX_MAP_CELLS = 5000  # 4.6 square cm, more than a flat finger touches.
CODE_WORDS = 4
PITCH_STEP, MIN_PITCH = 0.05, 0.4


class Template(NamedTuple):
    minutiae: Floats
    """Rows of x, y, direction and quality. The map's first cell is at (0, 0)."""
    codes: NDArray[np.uint64]
    """256 bits for each minutia."""
    ridges: NDArray[np.uint8]
    """Three bytes every `MAP_PX`: normal and phase in 256ths of a turn, then 4 bits each of quality and pitch."""


def make_template(waves: Waves, minutiae: Floats) -> Template:
    codes = np.packbits(surroundings(waves, minutiae) @ _projection() > 0, axis=1).view(np.uint64)
    rows, columns = _kept_area(waves.quality[::2, ::2])
    wave, normal, pitch, quality = (layer[::2, ::2][rows, columns] for layer in waves)
    pitch_steps = np.clip(np.rint((pitch - MIN_PITCH) / PITCH_STEP), 0, 15)
    layers = normal * (128 / np.pi), np.angle(wave) * (128 / np.pi), np.rint(quality * 15) * 16 + pitch_steps
    ridges = np.rint(np.dstack(layers)).astype(np.int16).astype(np.uint8)
    origin = np.array([columns.start * MAP_PX + 1, rows.start * MAP_PX + 1, 0, 0], np.float32)
    placed = minutiae - origin
    on_map = ((placed[:, :2] >= 0) & (placed[:, :2] <= (np.array(ridges.shape[1::-1]) - 1) * MAP_PX)).all(
        axis=1
    )
    return Template(placed[on_map], codes[on_map], ridges)


def _kept_area(quality: Floats) -> tuple[slice, slice]:
    """The box around the finger, less its poorest edges while it is too large."""
    top, left, (bottom, right) = 0, 0, quality.shape
    while True:
        box = quality[top:bottom, left:right]
        edges = [box[0].mean(), box[-1].mean(), box[:, 0].mean(), box[:, -1].mean()]
        if (min(edges) > 0 and box.size <= MAX_MAP_CELLS) or min(box.shape) == 1:
            return slice(top, bottom), slice(left, right)
        worst = edges.index(min(edges))
        top, bottom = top + (worst == 0), bottom - (worst == 1)
        left, right = left + (worst == 2), right - (worst == 3)


def _rings(*rings: tuple[int, int]) -> NDArray[np.complex64]:
    points = [radius * np.exp(2j * np.pi * np.arange(count) / count) for radius, count in rings]
    return np.concatenate(points).astype(np.complex64)


FLOW_POINTS = _rings((15, 8), (30, 12), (48, 16), (68, 20))
NEIGHBOUR_POINTS = _rings((12, 5), (27, 11), (43, 16), (60, 20))


def surroundings(waves: Waves, minutiae: Floats) -> Floats:
    """Ridge flow (Tico and Kuosmanen, 2003) and neighbours (Cappelli et al., 2010), as each minutia sees them."""
    place = minutiae[:, 0] + 1j * minutiae[:, 1]
    heading = np.exp(1j * minutiae[:, 2])
    points = (place[:, None] + heading[:, None] * FLOW_POINTS) / CELL_PX
    rows = np.clip(points.imag.astype(int), 0, waves.normal.shape[0] - 1)
    columns = np.clip(points.real.astype(int), 0, waves.normal.shape[1] - 1)
    seen = (waves.quality[rows, columns] > 0) & (abs(points - columns - 1j * rows) < 2)
    turn = 2 * (waves.normal[rows, columns] - minutiae[:, 2:3])
    flow = np.hstack([seen * (np.cos(turn) + 0.6), seen * np.sin(turn)])
    offsets = (place - place[:, None]) * heading.conj()[:, None]
    pull = np.exp(-(abs(offsets[:, None] - NEIGHBOUR_POINTS[:, None]) ** 2) / 170)
    relative = heading * heading.conj()[:, None] * (1 - np.eye(len(place), dtype=np.float32))
    neighbours = (pull @ relative[..., None])[..., 0].view(np.float32)
    parts = [part / (np.linalg.norm(part, axis=1, keepdims=True) + 1e-6) for part in (flow, neighbours)]
    return np.hstack(parts).astype(np.float32)


@cache
def _projection() -> Floats:
    size = 2 * (len(FLOW_POINTS) + len(NEIGHBOUR_POINTS))
    return np.random.default_rng(0).normal(size=(size, 64 * CODE_WORDS)).astype(np.float32)
