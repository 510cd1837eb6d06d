"""What an algorithm shows of its work, for `doorward inspect`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Picture:
    title: str
    pixels: NDArray[np.uint8]
    """Grey or BGR."""


@dataclass(frozen=True)
class Curves:
    title: str
    x_label: str
    x: NDArray[Any]
    lines: Mapping[str, NDArray[Any]]
    marks: Sequence[int] = ()
    """Indices to mark on the first line, such as peaks."""


Stage = Picture | Curves
