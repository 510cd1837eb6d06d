"""Picks the enrolled hands that are worth a full comparison, with one matrix product."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from doorward.services.vein_matcher.alignment import coarse
from doorward.services.vein_matcher.field import Field

LENGTH = 16

_MARGIN = 6  # Coarse pixels left off each side of an enrolled field, which is the hand's rim or background.
_REACH = 3
_CHUNK = 2048


class Shortlist:
    def __init__(self, enrolled: Iterable[Field]) -> None:
        self._middles = _rows(
            np.array([coarse(field)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] for field in enrolled])
        )

    def best(self, turned: Field) -> NDArray[np.intp]:
        """The indices of the best correlations with the probe, over its turns and small shifts."""
        edge = _MARGIN - _REACH
        side = turned.shape[1] - 2 * _MARGIN
        shifted = _rows(sliding_window_view(turned[:, edge:-edge, edge:-edge], (side, side), axis=(1, 2)))
        chunks = np.split(self._middles, range(_CHUNK, len(self._middles), _CHUNK))
        return np.argsort(-np.concatenate([(chunk @ shifted.T).max(axis=1) for chunk in chunks]))[:LENGTH]


def _rows(fields: Field) -> NDArray[np.float32]:
    """Each field as real numbers, at length 1."""
    rows = np.ascontiguousarray(fields).reshape(-1, fields.shape[-1] ** 2).view(np.float32)
    return np.asarray(rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-9))
