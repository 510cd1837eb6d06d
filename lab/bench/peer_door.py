"""The door that somebody would build from OpenCV and NBIS, set up to be quick. It has no bus and no log."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from doorward.bus.messages import Frame
from doorward.lab.bench import galleries, peers
from doorward.services.face_matcher import spoof
from doorward.services.face_matcher.embedding import unit
from doorward.services.face_matcher.faces import Face, Floats, Pixels
from doorward.shared.site.models import model_path

SHORTLIST = 5
SAME_FACE_COSINE = 0.363  # From OpenCV's sample for SFace.
SAME_FINGER_SCORE = 40  # The rule of thumb for BOZORTH3.

Frames = Mapping[str, Sequence[Frame]]


class PeerDoor:
    """Searches everybody by face, and then tries the finger on the best few people, until one touch matches."""

    def __init__(
        self, size: int, visitors: Mapping[str, Mapping[str, Sequence[Path]]], *, spoof_check: bool
    ) -> None:
        self._opencv, self._spoof_check = peers.OpenCvFace(), spoof_check
        self._nets = [(cv2.dnn.readNet(str(model_path(name))), by) for name, by in spoof.WIDENINGS.items()]
        codes = [[code.vector for code in own] for own in galleries.unpacked("face", size)]
        # Only a few strangers are ever compared, so the crowd can share ten people's touches.
        touches = cycle(galleries.nbis_touches(10))
        self._touches = [[next(touches) for _ in own] for own in codes]
        self._names: list[str | None] = [None] * size
        for name, files in visitors.items():
            self._names.append(name)
            codes.append([self._opencv(path) for path in files["face"]])
            self._touches.append([peers.nbis_template(path) for path in files["fingerprint"]])
        self._codes = unit(np.array(codes))

    def on_one_core(self, frames: Frames) -> str | None:
        """Whom the door opens for."""
        return self._decide(frames["face"], lambda: _minutiae(frames["fingerprint"][0]))

    def on_two_cores(self, frames: Frames) -> str | None:
        """The same, with the finger's minutiae found meanwhile."""
        with ThreadPoolExecutor(1) as other_core:
            return self._decide(frames["face"], other_core.submit(_minutiae, frames["fingerprint"][0]).result)

    def _decide(self, burst: Sequence[Frame], minutiae: Callable[[], Any]) -> str | None:
        if (code := self._live_code(burst)) is None:
            return None
        cosines = (self._codes.reshape(-1, len(code)) @ unit(code)).reshape(len(self._codes), -1).max(axis=1)
        probe = minutiae()
        for person in map(int, np.argsort(-cosines)[:SHORTLIST]):
            scores = map(probe.compare, self._touches[person])
            if cosines[person] >= SAME_FACE_COSINE and any(score >= SAME_FINGER_SCORE for score in scores):
                return self._names[person]
        return None

    def _live_code(self, burst: Sequence[Frame]) -> Floats | None:
        """Describes one frame, and decodes no more once most of the burst has looked live."""
        live = 0
        for frame in burst:
            pixels = np.asarray(cv2.imdecode(np.frombuffer(frame.data, np.uint8), cv2.IMREAD_COLOR), np.uint8)
            if (found := self._opencv.find(pixels)) is None:
                continue
            live += self._spoof_check and self._liveness(pixels, found) > spoof.LIVE
            if 2 * live > len(burst) or not self._spoof_check:
                return self._opencv.describe(pixels, found)
        return None

    def _liveness(self, pixels: Pixels, found: Floats) -> float:
        face, chances = Face(pixels, found[:4], np.empty((0, 2)), found[-1]), []
        for net, widened in self._nets:
            net.setInput(cv2.dnn.blobFromImage(spoof.surroundings(face, widened)))
            odds = np.exp(net.forward()[0])
            chances.append(odds[1] / odds.sum())
        return float(np.mean(chances))


def _minutiae(frame: Frame) -> Any:
    """nbis-py takes only files, and a BMP costs least to write and read."""
    pixels = np.frombuffer(frame.data, np.uint8).reshape(-1, frame.width)
    return peers.nbis_extractor().extract_minutiae(cv2.imencode(".bmp", pixels)[1].tobytes())
