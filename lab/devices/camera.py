"""A simulated camera. It stands in for `cv2.VideoCapture`, the lowest layer that needs no kernel driver."""

import itertools
import threading
from collections.abc import Iterator
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.shared.samples import Image

FRAME_S = 1 / 30
EMPTY_FRAME_S = 0.2  # An empty scene is sent seldom, to keep an idle demo idle.
NOISE_PATTERNS = 6  # More than a burst, so that its frames all differ.
DARKNESS = np.zeros((120, 160, 3), np.uint8)


class StillCamera:
    """Films one picture, with a grey level of noise. While it is "frozen", `read` hangs."""

    def __init__(self) -> None:
        self.fault: Literal["unplugged", "frozen"] | None = None
        self._frames: Iterator[NDArray[np.uint8]] | None = None
        self._change = threading.Condition()

    def present(self, picture: Image | None) -> None:
        with self._change:
            self._frames = itertools.cycle(_noisy_copies(picture.pixels)) if picture else None
            self._change.notify_all()

    def read(self) -> tuple[bool, NDArray[np.uint8] | None]:
        with self._change:
            self._change.wait(FRAME_S if self._frames else EMPTY_FRAME_S)
            while self.fault == "frozen":
                self._change.wait(FRAME_S)
            if self.fault:
                return False, None
            return True, next(self._frames) if self._frames else DARKNESS

    def release(self) -> None:
        pass


def _noisy_copies(pixels: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
    colour = pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    random = np.random.default_rng(0)
    for _ in range(NOISE_PATTERNS):
        noise = cv2.cvtColor(random.integers(0, 2, pixels.shape[:2], np.uint8), cv2.COLOR_GRAY2BGR)
        yield np.asarray(cv2.add(colour, noise), np.uint8)
