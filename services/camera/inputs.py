"""Opens what the `device` option names: a USB camera, a network stream or a video file."""

import os
import time
from pathlib import Path
from typing import Any

import cv2

from doorward.services.camera.feed import OPEN_S, SILENCE_S, Video

FALLBACK_FPS = 30.0


def describe(device: int | str) -> str:
    """A name that is safe to show. Cameras take passwords in every part of an address, so none of it is."""
    if _is_usb(device):
        return f"camera {device}"
    return "the network camera" if set(str(device)) & set(":@?") else f"the video {device}"


def open_video(device: int | str, width: int, height: int) -> Video:
    if _is_usb(device):
        video = cv2.VideoCapture(int(device)) if str(device).isdecimal() else _open_v4l2(str(device))
        video.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        video.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        return video
    # Both would write a stream's address to standard error, where it ends up in a log.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    if "://" not in str(device):
        return _VideoFile(Path(str(device)))
    deadlines = [
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, round(OPEN_S * 1000)),
        *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, round(SILENCE_S * 1000)),
        *(cv2.CAP_PROP_N_THREADS, 1),  # Each further decoding thread holds a frame back.
    ]
    return cv2.VideoCapture(str(device), cv2.CAP_FFMPEG, deadlines)


def _is_usb(device: int | str) -> bool:
    return str(device).isdecimal() or str(device).startswith("/dev/")


def _open_v4l2(path: str) -> cv2.VideoCapture:
    return cv2.VideoCapture(path, cv2.CAP_V4L2)


class _VideoFile:
    """Plays at the file's own speed, again and again."""

    def __init__(self, path: Path) -> None:
        self._video = cv2.VideoCapture(str(path.expanduser().absolute()), cv2.CAP_FFMPEG)
        fps = self._video.get(cv2.CAP_PROP_FPS)
        self._period_s = 1 / (fps if 1 <= fps <= 240 else FALLBACK_FPS)
        self._due_at = 0.0

    def read(self) -> tuple[bool, Any]:
        time.sleep(max(0, self._due_at - time.monotonic()))
        self._due_at = time.monotonic() + self._period_s
        good, pixels = self._video.read()
        if not good and self._video.set(cv2.CAP_PROP_POS_FRAMES, 0):
            return self._video.read()
        return good, pixels

    def release(self) -> None:
        self._video.release()
