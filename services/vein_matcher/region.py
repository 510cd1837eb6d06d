"""Finds the hand, palm or wrist in a frame, and brings it to a standard place and size."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.shared.samples import Refusal

Pixels = NDArray[Any]

SIDE = 108
RADIUS = 32
"""In a region, of the largest circle that fits in the hand."""

MIN_FRAME_SIDE = 48
MAX_ASPECT = 8
_SEARCH_SIDE = 120  # The outline is found on a copy of about this size.
_MIN_RADIUS_PIXELS = 16
_BACKGROUND_SHARE = 0.5  # A background is darker than this share of the skin; a shadow on it is not.
_RIM = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
_SKIN_REDNESS = 133  # The least Cr of skin, from Chai and Ngan (1999), doi:10.1109/76.767122.


class Region(NamedTuple):
    grey: Pixels
    skin: Pixels
    """1 on the hand, 0 elsewhere and on its rim, whose shading hides veins."""
    in_colour: bool


def near_infrared(pixels: Pixels) -> Pixels:
    """Grey, or a colour photograph's red: the light that goes deepest into skin, and nearest to infrared."""
    return pixels if pixels.ndim == 2 else cv2.extractChannel(pixels, 2)


def halve(pixels: Pixels, side: int) -> Pixels:
    """Halves a picture for as long as its shorter side stays at `side` or more."""
    while min(pixels.shape[:2]) >= 2 * side:
        pixels = cv2.pyrDown(pixels)
    return pixels


def find_skin(pixels: Pixels) -> Pixels:
    """The largest skin-coloured or bright shape. A picture with no background is skin all over."""
    found = _skin_coloured(pixels) if pixels.ndim == 3 else None
    if found is None:
        found = _lit(near_infrared(pixels))
    outlines, _ = cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        raise Refusal("no hand found: hold it in front of the camera")
    return cv2.drawContours(np.zeros_like(found), [max(outlines, key=cv2.contourArea)], 0, (1,), cv2.FILLED)


def _lit(grey: Pixels) -> Pixels:
    # Closed first, or a dark vein that reaches the edge would cut the hand in two.
    closed = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((min(grey.shape) // 14 | 1,) * 2, np.uint8))
    level, bright = cv2.threshold(closed, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    light, dark = cv2.mean(closed, bright)[0], cv2.mean(closed, 1 - bright)[0]
    if dark > _BACKGROUND_SHARE * light:
        level = _BACKGROUND_SHARE * dark
    return cv2.threshold(closed, level, 1, cv2.THRESH_BINARY)[1]


def _skin_coloured(pixels: Pixels) -> Pixels | None:
    """None for a picture without the colour of skin, such as an infrared camera's."""
    redness = cv2.extractChannel(cv2.cvtColor(pixels, cv2.COLOR_BGR2YCrCb), 1)
    coloured = (redness >= _SKIN_REDNESS).astype(np.uint8)
    return coloured if coloured.mean() > 0.05 else None


def cut_region(pixels: Pixels) -> Region:
    if min(pixels.shape[:2]) < MIN_FRAME_SIDE:
        raise Refusal(f"the picture is too small: it needs {MIN_FRAME_SIDE} pixels each way")
    if max(pixels.shape[:2]) > MAX_ASPECT * min(pixels.shape[:2]):
        raise Refusal(f"the picture is a strip: one side may be at most {MAX_ASPECT} times the other")
    small = halve(pixels, _SEARCH_SIDE)
    skin = find_skin(small)
    centre, radius = largest_circle(skin)
    if radius * pixels.shape[0] / small.shape[0] < _MIN_RADIUS_PIXELS:
        raise Refusal("no hand found: bring it closer to the camera")
    zoom = RADIUS / radius
    placing = np.column_stack([zoom * np.eye(2), (SIDE - 1) / 2 - zoom * centre])
    # A small hand in a large frame is cut from a sharper copy.
    sharp = halve(pixels, round(zoom * min(small.shape[:2])))
    ratio = 2 ** round(np.log2(sharp.shape[0] / small.shape[0]))
    against_aliasing = 0.35 * ratio / zoom
    grey = cv2.GaussianBlur(near_infrared(sharp).astype(np.float32), (0, 0), against_aliasing)
    return Region(
        cv2.warpAffine(grey, placing / [ratio, ratio, 1], (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE),
        cv2.erode(cv2.warpAffine(skin, placing, (SIDE, SIDE)), _RIM),
        pixels.ndim == 3 and not np.array_equal(small[..., 0], small[..., 2]),
    )


def largest_circle(skin: Pixels) -> tuple[NDArray[np.float64], float]:
    """Its centre is that of all the deep skin, because on a wrist many circles fit equally well."""
    framed = cv2.copyMakeBorder(skin, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    depth = cv2.distanceTransform(framed, cv2.DIST_L2, 5)[1:-1, 1:-1]
    radius = float(depth.max())
    moments = cv2.moments(np.maximum(depth - 0.7 * radius, 0))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"], radius
