"""Films a sitting through the door's own camera source."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from doorward.lab.study.sittings import Film
from doorward.services.camera.video import Camera, CameraOptions

FRAME_S = 0.2
"""A fixed pace. An empty frame is judged faster than a face, and would otherwise be counted more often."""


@contextmanager
def film(device: str, seconds: float) -> Iterator[Film]:
    with closing(Camera("face", CameraOptions(device=device))) as camera:
        camera.open()
        yield _frames(camera, seconds)


def _frames(camera: Camera, seconds: float) -> Film:
    started = time.monotonic()
    while (time_s := time.monotonic() - started) < seconds:
        yield time_s, camera.capture()[-1]
        time.sleep(max(0, started + time_s + FRAME_S - time.monotonic()))
