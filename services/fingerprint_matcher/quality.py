"""Refuses what is no finger, or too little of one, and says what to do about it."""

from typing import NamedTuple

import cv2
import numpy as np

from doorward.services.fingerprint_matcher import prints
from doorward.services.fingerprint_matcher.prints import CELL_PX, DPI, Flow, Ridges
from doorward.services.fingerprint_matcher.waves import Waves, ridge_waves
from doorward.shared.samples import Flaw, Image, Refusal, UnfitSensor

CELL_MM2 = (CELL_PX * 25.4 / DPI) ** 2
# Each limit is about two thirds of the poorest real print's value, since a refused owner is an error too.
MIN_TOUCHED_MM2 = 45
MIN_CLEAR_MM2 = 13
MIN_CLEAR_SHARE = 0.16
MIN_CLEAR_PER_COHERENCE = 0.33
MIN_SPREAD = 0.1
CELL_PITCH = (2 * np.pi / 13.4, 2 * np.pi / 5.6)
"""In radians a pixel. A cell counts as clear only with ridges as far apart as this."""
LOPSIDED_INK = 0.2
MEAN_SPACING_PX = 5.2, 14.0
"""What a print may have at 500 dpi: 0.26 to 0.71 mm. The public sets' adults have 7.2 to 11.5 pixels."""
SURE_MEAN_SPACING_PX = 10.5  # Past it, the filters measure less than the truth.
SHRUNK, ENLARGED, VIEW_PX = 0.6, 1.7, 300

TOO_LITTLE = Flaw("too little of the finger", "press it flat on the middle of the sensor")


class Touch(NamedTuple):
    ridges: Ridges
    flow: Flow
    waves: Waves


def usable_touch(image: Image) -> Touch:
    """Finds the ridges of a print, or raises a `Refusal` that says what is wrong with it."""
    ridges = prints.even_ridges(prints.standard_grey(image))
    try:
        touch = _clear_touch(ridges)
    except Refusal:
        _require_true_resolution(ridges, image.dpi, SHRUNK, ENLARGED)
        raise
    if _mean_spacing_px(touch.waves) > SURE_MEAN_SPACING_PX:
        _require_true_resolution(ridges, image.dpi, SHRUNK)
    return touch


def _clear_touch(ridges: Ridges) -> Touch:
    flow = prints.ridge_flow(ridges)
    if flow.touched.sum() * CELL_MM2 < MIN_TOUCHED_MM2:
        covered = (ridges.contrast > 0.3).sum() * CELL_MM2 > 2 * MIN_TOUCHED_MM2
        raise Refusal(*(_why_unclear(ridges) if covered else TOO_LITTLE))
    waves = ridge_waves(ridges.height, flow)
    wavy = (waves.quality > 0.25) & (waves.pitch > CELL_PITCH[0]) & (waves.pitch < CELL_PITCH[1])
    clear_cells = np.count_nonzero(cv2.erode(wavy.astype(np.uint8), np.ones((5, 5), np.uint8)))
    share = clear_cells / flow.touched.sum()
    # Outlines in a photograph are as coherent as ridges, but they do not repeat.
    if (
        clear_cells * CELL_MM2 < MIN_CLEAR_MM2
        or share < MIN_CLEAR_SHARE
        or share < MIN_CLEAR_PER_COHERENCE * flow.coherence[wavy].mean()
    ):
        raise Refusal(*_why_unclear(ridges))
    # At four times the angle, lines that cross squarely count as one direction, as in cloth or text.
    angles = 4 * flow.normal[wavy]
    if 1 - np.hypot(np.cos(angles).mean(), np.sin(angles).mean()) < MIN_SPREAD:
        raise Refusal("only straight lines, not a fingerprint", "press the pad of your finger on the sensor")
    return Touch(ridges, flow, waves)


def _require_true_resolution(ridges: Ridges, dpi: float, *zooms: float) -> None:
    """Refuses ridges that no skin has. The filters can measure those only at another size."""
    for zoom in zooms:
        middle = tuple(
            slice(max(0, round(side - VIEW_PX / zoom) // 2), round(side + VIEW_PX / zoom) // 2)
            for side in ridges.grey.shape
        )
        try:
            resized = prints.standard_grey(Image(ridges.grey[middle], DPI / zoom))
            spacing_px = _mean_spacing_px(_clear_touch(prints.even_ridges(resized)).waves) / zoom
        except Refusal:
            continue
        if not MEAN_SPACING_PX[0] <= spacing_px <= MEAN_SPACING_PX[1]:
            size, remedy = ("coarse", "higher") if spacing_px > MEAN_SPACING_PX[1] else ("fine", "lower")
            raise UnfitSensor(
                f"the ridges are too {size} for a finger at {dpi:g} dpi: state the true dpi, which is {remedy}"
            )


def _mean_spacing_px(waves: Waves) -> float:
    """From ridge to ridge, over the cells that the filters read. It holds only for a clear print near 500 dpi."""
    return float(2 * np.pi / np.average(waves.pitch[::2, ::2], weights=waves.quality[::2, ::2]))


def synthetic_touch() -> Touch:
    """A made-up print of rings with a few forks, to compile the loops on before a real finger comes."""
    y, x = np.mgrid[-120:120, -120:120]
    forks = sum(np.arctan2(y - 60 * np.sin(k), x - 60 * np.cos(k)) for k in range(6))
    return usable_touch(Image((128 + 100 * np.cos(0.7 * np.hypot(x, y) + forks)).astype(np.uint8)))


def _why_unclear(ridges: Ridges) -> Flaw:
    ink = np.average(ridges.ink, weights=ridges.contrast)
    if ink > LOPSIDED_INK:
        return Flaw("no clear fingerprint", "dry your finger and press more lightly")
    if ink < -LOPSIDED_INK:
        return Flaw("no clear fingerprint", "press more firmly, or breathe on a dry finger")
    return Flaw("no clear fingerprint", "wipe the sensor and hold your finger still on it")
