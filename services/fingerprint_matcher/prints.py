"""What both algorithms do first: bring a print to 500 dpi, find its ridges, and refuse what is no finger."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.shared.samples import Image, Refusal, UnfitSensor

Floats = NDArray[np.float32]

DPI = 500
MIN_DPI, MAX_DPI = 250, 2400
MAX_SIDE_PX = 1600  # 8 cm, twice a rolled print.
CELL_PX = 3
MARGIN_PX = 12


class Flow(NamedTuple):
    """Which way the ridges run, in square cells of `CELL_PX`."""

    normal: Floats
    """The direction across the ridges, from 0 to pi."""
    coherence: Floats
    """From 0 in noise to 1 where ridges are parallel."""
    touched: NDArray[np.bool_]


def blur(values: Floats, sigma: float) -> Floats:
    size = 2 * round(2.5 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(values, (size, size), sigma))


def to_cells(pixels: Floats) -> Floats:
    return np.ascontiguousarray(cv2.blur(pixels, (CELL_PX, CELL_PX))[1::CELL_PX, 1::CELL_PX])


def to_pixels(cells: Floats) -> Floats:
    return np.asarray(cv2.resize(cells, None, fx=CELL_PX, fy=CELL_PX))


def standard_grey(image: Image) -> NDArray[np.uint8]:
    """Grey, at 500 dpi, a whole number of cells wide and high."""
    if not MIN_DPI <= image.dpi <= MAX_DPI:
        raise UnfitSensor(f"a fingerprint needs {MIN_DPI} to {MAX_DPI} dpi, not {image.dpi:g}")
    scale = DPI / image.dpi
    if max(image.pixels.shape[:2]) * scale > MAX_SIDE_PX:
        raise UnfitSensor(f"over 8 cm across at {image.dpi:g} dpi: crop to one finger, or state the true dpi")
    if min(image.pixels.shape[:2]) * scale < 64:
        raise UnfitSensor(f"under 3 mm across at {image.dpi:g} dpi: too small for a fingerprint")
    grey = image.pixels if image.pixels.ndim == 2 else cv2.cvtColor(image.pixels, cv2.COLOR_BGR2GRAY)
    if scale != 1:
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=method)
    rows, columns = (side - side % CELL_PX for side in grey.shape)
    return np.asarray(grey[:rows, :columns], np.uint8)


def even_ridges(grey: NDArray[np.uint8]) -> tuple[Floats, Floats]:
    """Ridges as a wave around 0 with the same height everywhere, and each cell's share of full contrast."""
    pixels = grey.astype(np.float32)
    ridges = to_pixels(blur(to_cells(pixels), 1.2)) - blur(pixels, 0.9)
    contrast = np.sqrt(blur(to_cells(ridges * ridges), 1.7))
    full = float(np.percentile(contrast[::2, ::2], 95))
    if full < 1:
        raise Refusal("no finger seen: place your finger on the sensor")
    return ridges / to_pixels(contrast + np.float32(0.08 * full)), contrast / np.float32(full)


def ridge_flow(ridges: Floats, contrast: Floats) -> Flow:
    """The structure tensor (Bazen and Gerez, 2002), over a wider area where a narrow one is unsure."""
    dx, dy = (np.asarray(cv2.Sobel(ridges, -1, *order), np.float32) for order in ((1, 0), (0, 1)))
    xx, yy, xy = to_cells(dx * dx), to_cells(dy * dy), to_cells(dx * dy)
    near = blur(np.dstack([xx - yy, 2 * xy, xx + yy + 1e-3]), 2.0)
    wide = blur(near, 4.5)
    coherence = np.hypot(near[..., 0], near[..., 1]) / near[..., 2]
    trust = np.clip((blur(coherence, 2) - 0.3) / 0.35, 0, 1)[..., None]
    mixed = trust * near + (1 - trust) * wide
    normal = np.arctan2(mixed[..., 1], mixed[..., 0]) / 2
    normal[normal < 0] += np.pi
    touched = ((contrast > 0.15) & (blur(coherence, 4) > 0.25)).astype(np.uint8)
    for operation in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN):
        touched = np.asarray(cv2.morphologyEx(touched, operation, np.ones((7, 7), np.uint8)), np.uint8)
    if touched.sum() < 400:
        raise Refusal("too little of the finger: press it flat on the middle of the sensor")
    return Flow(normal, coherence, touched.astype(np.bool_))
