"""What is kept of a touch: its minutiae, a code for the surroundings of each, and a coarse map of its ridges."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.services.fingerprint_matcher.minutiae.codes import minutia_codes
from doorward.services.fingerprint_matcher.prints import CELL_PX, Floats
from doorward.services.fingerprint_matcher.waves import Waves

MAP_PX = 2 * CELL_PX
MAX_MAP_CELLS = 4900  # 4.6 square cm, which keeps a template under 20 KB.
PITCH_STEP, MIN_PITCH = 0.05, 0.4


class Template(NamedTuple):
    minutiae: Floats
    """Rows of x, y, direction and quality. The map's first cell is at (0, 0)."""
    codes: NDArray[np.uint64]
    """256 bits for each minutia."""
    ridges: NDArray[np.uint8]
    """Every `MAP_PX`: a byte each of normal and phase, in 256ths of a turn, and 4 bits each of quality and pitch."""


class FirstRows(Template):
    """The template of an early look, below which the picture goes on. It is never stored."""


def make_template(waves: Waves, minutiae: Floats) -> Template:
    codes = minutia_codes(waves, minutiae)
    rows, columns = kept_area(waves.quality[::2, ::2])
    wave, normal, pitch, quality = (layer[::2, ::2][rows, columns] for layer in waves)
    pitch_steps = np.clip(np.rint((pitch - MIN_PITCH) / PITCH_STEP), 0, 15)
    layers = normal * (128 / np.pi), np.angle(wave) * (128 / np.pi), np.rint(quality * 15) * 16 + pitch_steps
    ridges = np.rint(np.dstack(layers)).astype(np.int16).astype(np.uint8)
    origin = np.array([columns.start * MAP_PX + 1, rows.start * MAP_PX + 1, 0, 0], np.float32)
    placed = minutiae - origin
    far_corner = (np.array(ridges.shape[1::-1]) - 1) * MAP_PX
    on_map = ((placed[:, :2] >= 0) & (placed[:, :2] <= far_corner)).all(axis=1)
    return Template(placed[on_map], codes[on_map], ridges)


def kept_area(quality: Floats) -> tuple[slice, slice]:
    """The box around the finger, less its poorest edges while it is too large."""
    left, top, width, height = cv2.boundingRect((quality > 0).astype(np.uint8))
    bottom, right = top + height, left + width
    while (bottom - top) * (right - left) > MAX_MAP_CELLS:
        box = quality[top:bottom, left:right]
        worst = int(np.argmin([box[0].mean(), box[-1].mean(), box[:, 0].mean(), box[:, -1].mean()]))
        top, bottom = top + (worst == 0), bottom - (worst == 1)
        left, right = left + (worst == 2), right - (worst == 3)
    return slice(top, bottom), slice(left, right)
