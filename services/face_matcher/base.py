"""What the four face algorithms share: find one face, check that it is live, describe it."""

from abc import abstractmethod
from collections.abc import Sequence

import cv2
import numpy as np

from doorward.services.face_matcher.faces import Detector, Face, Pixels, follow
from doorward.shared.algorithm import Algorithm, T
from doorward.shared.samples import Image, UnfitSensor


class FaceAlgorithm(Algorithm[Image, T]):
    detect: Detector

    @abstractmethod
    def describe(self, face: Face) -> T:
        """The template of one face."""

    def extract(self, sample: Image) -> T:
        return self.extract_burst([sample], spoof_check=False)

    def extract_burst(self, frames: Sequence[Image], *, spoof_check: bool) -> T:
        if spoof_check:
            raise UnfitSensor("the spoof check is not available")
        track = follow([self.detect(as_bgr(frame)) for frame in frames])
        return self.describe(max(track, key=lambda face: face.confidence))


def as_bgr(image: Image) -> Pixels:
    pixels = image.pixels
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR), np.uint8) if pixels.ndim == 2 else pixels
