"""Tells from raw scans whether a finger is there, and whether it has come to rest."""

import numpy as np
from numpy.typing import NDArray

BLOCK_PX = 8  # Just over one ridge and valley at 363 dpi.
MAX_SPREAD = 0.02  # Of the sensor's area, between two scans.
MIN_CORRELATION = 0.9


def coverage(pixels: NDArray[np.uint8], min_contrast: float) -> float:
    """The share of blocks whose grey levels deviate by `min_contrast` or more."""
    if np.ptp(pixels) < 2 * min_contrast:  # No block can, which spares an idle door the rest.
        return 0.0
    rows, columns = pixels.shape
    blocks = pixels.reshape(rows // BLOCK_PX, BLOCK_PX, columns // BLOCK_PX, BLOCK_PX).swapaxes(1, 2)
    return float(np.mean(blocks.reshape(-1, BLOCK_PX**2).astype(np.float32).std(axis=1) >= min_contrast))


def has_settled(earlier: NDArray[np.uint8], later: NDArray[np.uint8], min_contrast: float) -> bool:
    spread = coverage(later, min_contrast) - coverage(earlier, min_contrast)
    return spread <= MAX_SPREAD and bool(np.corrcoef(earlier.ravel(), later.ravel())[0, 1] >= MIN_CORRELATION)
