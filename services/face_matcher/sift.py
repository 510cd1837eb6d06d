"""Paper B's face method, which needs no model file: Viola-Jones, SIFT, and a ratio test both ways."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.services.face_matcher.base import FaceAlgorithm
from doorward.services.face_matcher.faces import Face, Floats, Pixels
from doorward.shared.calibration import Calibration
from doorward.shared.framing import frontal_faces
from doorward.shared.samples import Refusal

CROP_PX = 160  # The paper gives no size.
RATIO = 0.8  # Lowe, "Distinctive image features from scale-invariant keypoints", 2004, section 7.1.
MIN_KEYPOINTS = 20


class Keypoints(NamedTuple):
    positions: Floats
    descriptors: NDArray[np.uint8]


class FaceSift(FaceAlgorithm[Keypoints]):
    name = "sift"
    version = 1
    template_type = Keypoints
    calibration = Calibration(((0.0, 0.0), (0.1, 1.0), (0.2, 3.0)))

    def detect(self, frame: Pixels) -> list[Face]:
        no_points = np.empty((0, 2), np.float32)
        return [Face(frame, np.array(box, np.float32), no_points, sure) for box, sure in frontal_faces(frame)]

    def crop(self, face: Face) -> Pixels:
        """Grey, with the lighting evened out by CLAHE: the paper does not say how it normalises."""
        left, top, width, height = face.box.astype(int)
        grey = cv2.cvtColor(face.frame[top : top + height, left : left + width], cv2.COLOR_BGR2GRAY)
        sized = cv2.resize(grey, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.createCLAHE(2.0, (4, 4)).apply(sized), np.uint8)

    def describe(self, face: Face) -> Keypoints:
        keypoints, descriptors = cv2.SIFT.create().detectAndCompute(self.crop(face), None)
        if len(keypoints) < MIN_KEYPOINTS:
            raise Refusal("the face is blurred or badly lit: hold still and face the light")
        return Keypoints(
            np.array([point.pt for point in keypoints], np.float32), descriptors.astype(np.uint8)
        )

    def compare(self, enrolled: Keypoints, probe: Keypoints) -> float:
        distances = squared_distances(enrolled, probe)
        return float(distinctive(distances).mean() + distinctive(distances.T).mean()) / 2


def squared_distances(one: Keypoints, other: Keypoints) -> Floats:
    a, b = one.descriptors.astype(np.float32), other.descriptors.astype(np.float32)
    return np.asarray((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T)


def distinctive(squared: Floats) -> NDArray[np.bool_]:
    """The ratio test: for each row, whether its nearest column is clearly nearer than the next."""
    nearest = np.partition(squared, 1, axis=1)
    return np.asarray(nearest[:, 0] < RATIO**2 * nearest[:, 1])
