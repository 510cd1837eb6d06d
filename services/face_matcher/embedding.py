"""Faces as unit vectors, for SFace and FaceNet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from doorward.services.face_matcher.faces import Floats


class Embedding(NamedTuple):
    vector: Floats
    """Of length 1."""


def unit(vector: Floats) -> Floats:
    return np.asarray(vector / np.linalg.norm(vector), np.float32)


def stacked(enrolled: Sequence[Embedding], size: int) -> Floats:
    return np.array([template.vector for template in enrolled], np.float32).reshape(len(enrolled), size)
