"""What the four face algorithms share: find one face, check that it is live, describe it."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import cv2
import numpy as np

from doorward.services.face_matcher.drawing import detections
from doorward.services.face_matcher.faces import Detector, Face, Pixels, follow, most_prominent
from doorward.services.face_matcher.spoof import SpoofCheck, require_colour
from doorward.shared.algorithm import Algorithm, T
from doorward.shared.models import MissingModel
from doorward.shared.samples import Image
from doorward.shared.stages import Picture, Stage


class FaceAlgorithm(Algorithm[Image, T]):
    def __init__(self, detect: Detector) -> None:
        self.detect = detect

    @abstractmethod
    def describe(self, face: Face) -> T:
        """The template of one face."""

    @abstractmethod
    def show(self, face: Face, other: Face | None) -> list[Stage]:
        """The stages that follow detection."""

    def extract(self, sample: Image) -> T:
        return self.describe(most_prominent(self.detect(as_bgr(sample))))

    def extract_burst(self, frames: Sequence[Image], *, spoof_check: bool) -> T:
        track = follow([self.detect(as_bgr(frame)) for frame in frames])
        clearest_first = sorted(track, key=lambda face: face.confidence, reverse=True)
        if not spoof_check:
            return self.describe(clearest_first[0])
        require_colour(clearest_first[0].frame)
        return self.describe(self._spoof_check.vote(clearest_first, len(frames)))

    def explain(self, sample: Image, other: Image | None = None) -> list[Stage]:
        faces = self.detect(as_bgr(sample))
        face = most_prominent(faces)
        other_face = most_prominent(self.detect(as_bgr(other))) if other else None
        return [
            Picture("Faces found; the green one is judged", detections(faces, face)),
            *self.show(face, other_face),
        ]

    def warm_up(self) -> None:
        self.detect(np.zeros((480, 640, 3), np.uint8))
        # Only a door that asks for the spoof check needs its models, and it is told then.
        with suppress(MissingModel):
            _ = self._spoof_check

    @cached_property
    def _spoof_check(self) -> SpoofCheck:
        return SpoofCheck()


def as_bgr(image: Image) -> Pixels:
    pixels = image.pixels
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR), np.uint8) if pixels.ndim == 2 else pixels
