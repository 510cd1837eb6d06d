"""The vein field: at each pixel, a vector for how clearly a dark line passes, at twice the line's angle.

Doubling the angle makes a line the same from either end, and makes crossing lines cancel.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.services.vein_matcher.region import Pixels, Region

Field = NDArray[np.complex64]

_VEIN_SIGMA = 1.3
_CONTRAST_SIGMA = 6.0
_EDGE_PIXELS = 3
_FLOOR = 0.3
_POWER = 1.0


def vein_field(region: Region) -> Field:
    inner = cv2.erode(region.skin, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _EDGE_PIXELS + 1,) * 2))
    return _even_contrast(_dark_lines(region.grey) * inner, inner)


def _dark_lines(grey: Pixels) -> Field:
    """From the Hessian of the logarithm, which does not change with the strength of the light."""
    smooth = cv2.GaussianBlur(cv2.log(grey + 8), (0, 0), _VEIN_SIGMA)
    xx, yy, xy = (cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((2, 0), (0, 2), (1, 1)))
    lines = (xx - yy) + 2j * xy
    # The skin between veins, and the hand's rounded edge, curve the other way.
    darkness = np.clip(0.5 + (xx + yy) / (np.abs(lines) + 1e-9), 0, 1)
    return np.asarray(lines * darkness, np.complex64)


def _even_contrast(lines: Field, inner: Pixels) -> Field:
    """Lets faint veins count beside strong ones, without raising bare skin's noise to their level."""
    strength = np.abs(lines)
    nearby = cv2.GaussianBlur(strength, (0, 0), _CONTRAST_SIGMA)
    usual = cv2.mean(strength, inner)[0]
    return np.asarray(lines / (_POWER * strength + nearby + _FLOOR * usual + 1e-9), np.complex64)
