"""Two second looks at a found face. Each sees it upright and at one size, so is steadier than a detector."""

import numpy as np

from doorward.services.face_matcher.alignment import back_in_frame, cut, upright
from doorward.services.face_matcher.detectors import YuNet
from doorward.services.face_matcher.faces import SAME_FACE_OVERLAP, Face, Floats, overlap
from doorward.services.face_matcher.litert import LiteModel
from doorward.shared.models import FACE_MESH, model_path
from doorward.shared.samples import Refusal


class CloseUp:
    """Confirms a face with YuNet, and gives it YuNet's five points and a square box of YuNet's area."""

    SIDE_PX = 128
    WIDENED = 1.6

    def __init__(self) -> None:
        self._detect = YuNet()

    def __call__(self, face: Face) -> Face:
        placing = upright(face, self.SIDE_PX, self.WIDENED)
        for seen in self._detect(cut(face.frame, placing, self.SIDE_PX)):
            side_px = seen.size_px * face.size_px * self.WIDENED / self.SIDE_PX
            box = np.array([*back_in_frame(seen.centre, placing) - side_px / 2, side_px, side_px], np.float32)
            if overlap(box, face.box) >= SAME_FACE_OVERLAP:
                return Face(face.frame, box, back_in_frame(seen.points, placing), seen.confidence)
        raise Refusal("no clear face found: uncover your face and look at the camera")


class Mesh:
    """The same five points from MediaPipe's mesh of 468 (Kartynnik and others, 2019)."""

    SIDE_PX = 192
    WIDENED = 1.5  # MediaPipe's own margin.
    # Each eye's corners and lids, the tip of the nose, and the corners of the mouth.
    VERTICES = ([33, 133, 159, 145], [362, 263, 386, 374], [1], [61], [291])

    def __init__(self) -> None:
        self._net = LiteModel(model_path(FACE_MESH).read_bytes())

    def __call__(self, face: Face) -> Floats:
        placing = upright(face, self.SIDE_PX, self.WIDENED)
        rgb = cut(face.frame, placing, self.SIDE_PX)[..., ::-1]
        mesh = self._net(rgb.astype(np.float32) / 255)[0].reshape(-1, 3)[:, :2]
        return back_in_frame(np.array([mesh[group].mean(0) for group in self.VERTICES]), placing)
