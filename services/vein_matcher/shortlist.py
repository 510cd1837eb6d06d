"""Picks the enrolled hands that are worth a full comparison, with one matrix product."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from doorward.services.vein_matcher.alignment import coarse
from doorward.services.vein_matcher.field import Field, from_planes, planes

LENGTH = 12

_SIDE = 24
_MIDDLE = 16  # The rest of an enrolled thumbnail is mostly background.
_REACH = 3
_CHUNK = 2048


class Shortlist:
    def __init__(self, enrolled: Iterable[Field]) -> None:
        self._middles = _rows(np.array([_thumbnail(coarse(field), _MIDDLE) for field in enrolled]))

    def best(self, turned: Field) -> NDArray[np.intp]:
        """The indices of the best correlations with the probe, over its turns and small shifts."""
        thumbnails = np.array([_thumbnail(field, _MIDDLE + 2 * _REACH) for field in turned])
        shifted = _rows(sliding_window_view(thumbnails, (_MIDDLE, _MIDDLE), axis=(1, 2)))
        chunks = np.split(self._middles, range(_CHUNK, len(self._middles), _CHUNK))
        return np.argsort(-np.concatenate([(chunk @ shifted.T).max(axis=1) for chunk in chunks]))[:LENGTH]


def _thumbnail(field: Field, middle: int) -> Field:
    edge = (_SIDE - middle) // 2
    small = from_planes(cv2.resize(planes(field), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA))
    return small[edge : edge + middle, edge : edge + middle]


def _rows(fields: Field) -> NDArray[np.float32]:
    """Each field as real numbers, at length 1."""
    rows = np.ascontiguousarray(fields).reshape(-1, _MIDDLE**2).view(np.float32)
    return np.asarray(rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-9))
