"""The default face algorithm: align five landmarks, embed with SFace, compare by cosine."""

from typing import NamedTuple

import cv2
import numpy as np

from doorward.services.face_matcher.base import FaceAlgorithm
from doorward.services.face_matcher.faces import Face, Floats, Pixels
from doorward.shared.calibration import Calibration
from doorward.shared.models import SFACE, YUNET, model_path


class Embedding(NamedTuple):
    vector: Floats


class SFace(FaceAlgorithm[Embedding]):
    name = "sface"
    version = 1
    template_type = Embedding
    calibration = Calibration(((0.0, 0.0), (0.2, 1.0), (0.363, 3.0), (0.45, 4.5)))

    def __init__(self) -> None:
        self._yunet = cv2.FaceDetectorYN.create(str(model_path(YUNET)), "", (320, 320), 0.6)
        self._sface = cv2.FaceRecognizerSF.create(str(model_path(SFACE)), "")
        self.detect = self._detect

    def _detect(self, frame: Pixels) -> list[Face]:
        scale = min(1, 320 / max(frame.shape))
        small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        self._yunet.setInputSize(small.shape[1::-1])
        rows = self._yunet.detect(small)[1]
        return [] if rows is None else [Face(frame, r[:4] / scale, r[4:14] / scale, r[14]) for r in rows]

    def describe(self, face: Face) -> Embedding:
        crop = self._sface.alignCrop(face.frame, np.concatenate([face.box, face.points]))
        vector = self._sface.feature(crop)[0]
        return Embedding(vector / np.linalg.norm(vector))

    def compare(self, enrolled: Embedding, probe: Embedding) -> float:
        return float(enrolled.vector @ probe.vector)
