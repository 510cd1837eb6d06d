"""The face matcher's own checks, which hold for every algorithm, built in or plugged in."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from doorward.services.face_matcher.base import FaceAlgorithm
from doorward.services.face_matcher.bystanders import isolated, require_one_face
from doorward.services.face_matcher.causes import true_cause
from doorward.services.face_matcher.choice import FaceChoice
from doorward.services.face_matcher.detectors import NearOrFar, YuNet, find_again, viola_jones
from doorward.services.face_matcher.faces import (
    NO_CLEAR_FACE,
    Detector,
    Face,
    UnclearPicture,
    as_bgr,
    as_picture,
)
from doorward.services.face_matcher.oddness import HOPELESS_UNDISCOUNTED, refuse_if_hopeless
from doorward.services.face_matcher.sface import SFace
from doorward.services.face_matcher.sface_encoder import SFaceEncoder
from doorward.shared.algorithm import Algorithm, AnyAlgorithm
from doorward.shared.matching.screening import SampleUse, Screening
from doorward.shared.samples import Image, Sample
from doorward.shared.site.models import MissingModel


class FaceScreening(Screening):
    def __init__(self, algorithm: AnyAlgorithm, *, throwaway: bool) -> None:
        super().__init__(algorithm, throwaway=throwaway)
        self.has_quick_templates = type(algorithm) is SFace
        self._find_all = _thorough_detector(throwaway)
        if isinstance(algorithm, FaceAlgorithm):
            self._choose = FaceChoice(algorithm.detect)
        elif not throwaway:
            self._choose = FaceChoice(NearOrFar())
        if not throwaway:
            _ = self._choose.spoof_check  # Without its models, the matcher must not start.
            self._sface = None if isinstance(algorithm, SFace) else SFaceEncoder()

    def extract(self, frames: Sequence[Sample], use: SampleUse) -> Any:
        if use.enrolment:
            for frame in frames:
                require_one_face(self._find_all(as_bgr(frame)))
        algorithm = self.algorithm
        if type(algorithm) is SFace:
            return self._choose.describing(frames, use, partial(algorithm.encode, settles=use.settles))
        images = list(map(as_picture, frames))
        if self.throwaway:
            return super().extract(images, use)
        faces = self._choose(images, use)
        self._refuse_if_odd(faces[0])
        if isinstance(algorithm, FaceAlgorithm) and _is_built_in(algorithm):
            return algorithm.template_of(faces[0])
        if use.spoof_check and type(algorithm).extract_burst is not Algorithm.extract_burst:
            # A plug-in's own spoof check may refuse too, and needs the surroundings to judge by.
            algorithm.extract_burst(images, spoof_check=True)
        # The clearest comes last, since that is the one which `extract_burst` takes by default.
        alone = [Image(isolated(face, self._find_all)) for face in reversed(faces)]
        return algorithm.extract_burst(alone, spoof_check=False)

    def _refuse_if_odd(self, face: Face) -> None:
        """SFace judges the picture for every other algorithm too."""
        if self._sface:
            with true_cause(face.frame, face):
                marked = face if len(face.points) else find_again(self._find_all, face, widened=1.6)
                if not marked:
                    raise UnclearPicture(*NO_CLEAR_FACE)
                refuse_if_hopeless(self._sface.read(marked), HOPELESS_UNDISCOUNTED)


def _is_built_in(algorithm: AnyAlgorithm) -> bool:
    """Only these are known to describe the face that they are given, and no other in its frame."""
    return type(algorithm).__module__.startswith(f"{__package__}.")


def _thorough_detector(throwaway: bool) -> Detector:
    """One that finds every face in a picture. The demo runs with no model file at all."""
    try:
        return YuNet()
    except MissingModel:
        if throwaway:
            return viola_jones
        raise
