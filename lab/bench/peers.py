"""Other people's tools, each called as its own manual shows."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from doorward.lab.bench.figures import Peer
from doorward.services.face_matcher.detectors import MIN_CONFIDENCE
from doorward.services.face_matcher.faces import Floats, Pixels
from doorward.shared.samples import Refusal, Signal
from doorward.shared.site.models import SFACE, YUNET, model_path

DETECTION_SCALE = 0.5
"""A face at a door is large, and YuNet finds it in a quarter of the time."""

_PACKAGES = {"nbis": "nbis-py"}


def missing(*modules: str) -> Peer | None:
    """What to show in place of a peer that needs these and cannot run."""
    packages = [_PACKAGES.get(module, module) for module in modules if not find_spec(module)]
    return Peer(f"pip install {' '.join(packages)}") if packages else None


@cache
def nbis_extractor() -> Any:
    """NIST's MINDTCT, with its optional quality checks off. A result's `compare` is BOZORTH3."""
    import nbis

    settings = nbis.NbisExtractorSettings(
        min_quality=0.0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    return nbis.new_nbis_extractor(settings)


def nbis_template(path: Path) -> Any:
    return nbis_extractor().extract_minutiae(path.read_bytes())


class OpenCvFace:
    """Makes a face's template with OpenCV's YuNet and SFace, from the same model files as doorward's."""

    def __init__(self) -> None:
        self._detector = cv2.FaceDetectorYN.create(str(model_path(YUNET)), "", (640, 480), MIN_CONFIDENCE)
        self._recogniser = cv2.FaceRecognizerSF.create(str(model_path(SFACE)), "")

    def __call__(self, path: Path) -> Floats:
        frame = np.asarray(cv2.imread(str(path)), np.uint8)
        if (found := self.find(frame)) is None:
            raise Refusal("OpenCV found no face")
        return self.describe(frame, found)

    def find(self, frame: Pixels) -> Floats | None:
        """YuNet's surest face: its box, its five points and its confidence."""
        small = cv2.resize(frame, None, fx=DETECTION_SCALE, fy=DETECTION_SCALE)
        self._detector.setInputSize(small.shape[1::-1])
        _, faces = self._detector.detect(small)
        if faces is None:
            return None
        found = np.array(faces[0], np.float32)
        found[:-1] /= DETECTION_SCALE
        return found

    def describe(self, frame: Pixels, found: Floats) -> Floats:
        return np.asarray(self._recogniser.feature(self._recogniser.alignCrop(frame, found))[0], np.float32)


def neurokit_peaks(modality: str, signal: Signal) -> object:
    import neurokit2 as nk

    clean, find = (nk.ecg_clean, nk.ecg_findpeaks) if modality == "ecg" else (nk.ppg_clean, nk.ppg_findpeaks)
    rate_hz = round(signal.rate_hz)
    return find(clean(signal.values, sampling_rate=rate_hz), sampling_rate=rate_hz)
