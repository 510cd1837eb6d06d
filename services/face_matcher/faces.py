"""Which face is judged: the most prominent, and the same one through a burst."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.shared.samples import Flaw, Image, Refusal, Sample

Pixels = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]

MIN_FACE_PX = 32
SAME_FACE_OVERLAP = 0.4
NO_CLEAR_FACE = Flaw("no clear face found", "uncover your face and look at the camera")


class UnclearPicture(Refusal):
    """A refusal whose text may be only a symptom of the light, or of how the camera is mounted."""


class Face(NamedTuple):
    """One face, with the BGR frame that it is in."""

    frame: Pixels
    box: Floats
    """Left, top, width and height."""
    points: Floats
    """The detector's landmarks as rows of (x, y). The first two, if any, are the eyes from left to right."""
    confidence: float

    @property
    def centre(self) -> Floats:
        return self.box[:2] + self.box[2:] / 2

    @property
    def size_px(self) -> float:
        return float(np.sqrt(self.box[2] * self.box[3]))


Detector = Callable[[Pixels], list[Face]]


def as_picture(sample: Sample) -> Image:
    if not isinstance(sample, Image):
        raise Refusal("a face sample must be a picture")
    return sample


def as_bgr(sample: Sample) -> Pixels:
    pixels = as_picture(sample).pixels
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR), np.uint8) if pixels.ndim == 2 else pixels


def prominence(face: Face) -> float:
    """How much a face stands out: its size, halved at the edge of the frame."""
    extent = np.array(face.frame.shape[1::-1])
    return face.size_px / (1 + 4 * float(np.sum((face.centre / extent - 0.5) ** 2)))


def most_prominent(faces: Sequence[Face]) -> Face:
    if not faces:
        raise UnclearPicture("no face found", "look at the camera")
    face = max(faces, key=prominence)
    if face.size_px < MIN_FACE_PX:
        raise Refusal("no face found near enough", "come closer")
    return face


def overlap(one: Floats, other: Floats) -> float:
    """The intersection of two boxes over their union."""
    (x, y, w, h), (other_x, other_y, other_w, other_h) = one.tolist(), other.tolist()  # Quicker than arrays.
    across = min(x + w, other_x + other_w) - max(x, other_x)
    down = min(y + h, other_y + other_h) - max(y, other_y)
    shared = max(across, 0) * max(down, 0)
    return float(shared / (w * h + other_w * other_h - shared))


def follow(faces_by_frame: Sequence[Sequence[Face]], frame_count: int) -> list[Face]:
    """The most prominent face, in each of these frames that shows it. That must be most of the whole burst."""
    leader = most_prominent([face for faces in faces_by_frame for face in faces])
    nearest = [max(faces, key=lambda f: overlap(f.box, leader.box)) for faces in faces_by_frame if faces]
    track = [face for face in nearest if overlap(face.box, leader.box) >= SAME_FACE_OVERLAP]
    if 2 * len(track) <= frame_count:
        raise Refusal("the face moved", "hold still and look at the camera")
    return track
