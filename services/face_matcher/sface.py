"""The default face algorithm: align five landmarks, embed with SFace, compare by cosine."""

from collections.abc import Callable, Sequence
from importlib.resources import files

import numpy as np

from doorward.services.face_matcher import calibrations
from doorward.services.face_matcher.alignment import cut, placing_of
from doorward.services.face_matcher.base import FaceAlgorithm
from doorward.services.face_matcher.detectors import NearOrFar
from doorward.services.face_matcher.drawing import vectors
from doorward.services.face_matcher.embedding import Embedding, stacked, unit
from doorward.services.face_matcher.faces import Face, Floats, Pixels
from doorward.services.face_matcher.landmarks import CloseUp, Mesh
from doorward.services.face_matcher.litert import LiteModel
from doorward.services.face_matcher.sface_graph import SIDE_PX, sface_as_tflite
from doorward.shared.models import SFACE, model_path
from doorward.shared.samples import Refusal
from doorward.shared.stages import Picture, Stage

# Where SFace (Zhong and others, 2021) expects the eyes, the nose and the corners of the mouth.
LANDMARKS_PX = np.array(
    [[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]], np.float32
)


class SFace(FaceAlgorithm[Embedding]):
    name = "sface"
    version = 1
    template_type = Embedding
    calibration = calibrations.SFACE

    def __init__(self) -> None:
        super().__init__(NearOrFar())
        self._close_up, self._mesh = CloseUp(), Mesh()
        self._net = LiteModel(sface_as_tflite(model_path(SFACE)))
        with files(__package__).joinpath("sface_mean.npz").open("rb") as file:
            self._mean_face: Floats = np.load(file)["mean"]

    def describe(self, face: Face) -> Embedding:
        # What all faces have in common says nothing of who this is, and only raises strangers' scores.
        return Embedding(unit(self.embed(self.views(face)) - self._mean_face))

    def views(self, face: Face) -> list[Pixels]:
        """Two crops whose errors differ: one aligned by the mesh, one aligned by YuNet and mirrored."""
        by_yunet, by_mesh = self._close_up(face).points, self._mesh(face)
        if (by_yunet < 0).any() or (by_yunet > face.frame.shape[1::-1]).any():
            raise Refusal("part of the face is out of the picture: move to the middle")
        return [aligned(face.frame, by_mesh), aligned(face.frame, by_yunet)[:, ::-1]]

    def embed(self, views: Sequence[Pixels]) -> Floats:
        codes = [self._net((bgr[..., ::-1].astype(np.float32) - 127.5) / 128)[0] for bgr in views]
        return unit(np.sum(codes, axis=0))

    def compare(self, enrolled: Embedding, probe: Embedding) -> float:
        return float(enrolled.vector @ probe.vector)

    def index(self, enrolled: Sequence[Embedding]) -> Callable[[Embedding], Floats]:
        gallery = stacked(enrolled, len(self._mean_face))
        return lambda probe: gallery @ probe.vector

    def show(self, face: Face, other: Face | None) -> list[Stage]:
        code = self.describe(face)
        stages: list[Stage] = [
            Picture("Aligned by the mesh; aligned by YuNet and mirrored", np.hstack(self.views(face))),
            vectors("Code", code.vector),
        ]
        if other:
            other_code = self.describe(other)
            title = f"Both codes: cosine {self.compare(code, other_code):.3f}"
            stages.append(Picture("The other face, aligned", np.hstack(self.views(other))))
            stages.append(vectors(title, code.vector, other_code.vector))
        return stages


def aligned(frame: Pixels, points: Floats) -> Pixels:
    return cut(frame, placing_of(points, LANDMARKS_PX), SIDE_PX)
