"""The default face algorithm: align the face, embed with SFace, compare by cosine."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from doorward.services.face_matcher import calibrations
from doorward.services.face_matcher.alignment import cut, placing_of
from doorward.services.face_matcher.base import FaceAlgorithm
from doorward.services.face_matcher.detectors import SURE, NearOrFar
from doorward.services.face_matcher.drawing import vectors
from doorward.services.face_matcher.embedding import Embedding, stacked, unit
from doorward.services.face_matcher.faces import Face, Floats, Pixels
from doorward.services.face_matcher.litert import LiteModel
from doorward.services.face_matcher.mesh import Mesh
from doorward.services.face_matcher.sface_cache import rebuilt_sface
from doorward.shared.samples import Refusal
from doorward.shared.stages import Picture, Stage

# Where SFace expects the eyes, the nose and the corners of the mouth.
LANDMARKS_PX = np.array(
    [[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]], np.float32
)
SIDE_PX = 112
CODE_SIZE = 128
MIN_SHARPNESS = 0.33  # Below it, different people start to get the same code.


class SFace(FaceAlgorithm[Embedding]):
    name = "sface"
    version = 1
    template_type = Embedding
    calibration = calibrations.SFACE

    def __init__(self) -> None:
        super().__init__(NearOrFar())
        self._mesh = Mesh()
        self._net = LiteModel(rebuilt_sface(SIDE_PX))

    def describe(self, face: Face) -> Embedding:
        codes = [self._net((bgr[..., ::-1].astype(np.float32) - 127.5) / 128)[0] for bgr in self.views(face)]
        return Embedding(unit(np.sum(codes, axis=0)))

    def views(self, face: Face) -> list[Pixels]:
        """Two crops whose errors differ: one aligned by the detector, one by the mesh and mirrored."""
        if (face.points < 0).any() or (face.points > face.frame.shape[1::-1]).any():
            raise Refusal("part of the face is out of the picture: move to the middle")
        finer = self._mesh(face)
        if finer is None and face.confidence < SURE:
            raise Refusal("no clear face found: uncover your face and look at the camera")
        second = aligned(face.frame, face.points if finer is None else finer)
        if sharpness(second) < MIN_SHARPNESS:
            raise Refusal("the face is blurred: hold still")
        return [aligned(face.frame, face.points), second[:, ::-1]]

    def compare(self, enrolled: Embedding, probe: Embedding) -> float:
        return float(enrolled.vector @ probe.vector)

    def index(self, enrolled: Sequence[Embedding]) -> Callable[[Embedding], Floats]:
        gallery = stacked(enrolled, CODE_SIZE)
        return lambda probe: gallery @ probe.vector

    def show(self, face: Face, other: Face | None) -> list[Stage]:
        code = self.describe(face)
        stages: list[Stage] = [
            Picture("Aligned by the detector; by the mesh, and mirrored", np.hstack(self.views(face))),
            vectors("Code", code.vector),
        ]
        if other:
            other_code = self.describe(other)
            title = f"Both codes: cosine {self.compare(code, other_code):.3f}"
            stages.append(Picture("The other face, aligned", np.hstack(self.views(other))))
            stages.append(vectors(title, code.vector, other_code.vector))
        return stages


def aligned(frame: Pixels, points: Floats) -> Pixels:
    # BlazeFace gives the middle of the mouth in place of its corners.
    targets = LANDMARKS_PX if len(points) == 5 else np.vstack([LANDMARKS_PX[:3], LANDMARKS_PX[3:].mean(0)])
    return cut(frame, placing_of(points, targets), SIDE_PX)


def sharpness(crop: Pixels) -> float:
    """Fine detail over coarse detail between the eyes and the chin, so that contrast does not count."""
    grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY).astype(np.float32)
    blurs = np.array([cv2.GaussianBlur(grey, (0, 0), sigma_px)[36:100, 28:84] for sigma_px in (1, 2.5, 6)])
    fine, coarse = np.diff(blurs, axis=0).std((1, 2))
    return float(fine / (coarse + 1e-6))
