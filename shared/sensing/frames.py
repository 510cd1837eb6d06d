"""Samples to the frames that travel on the bus, and back."""

import io
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import PIL.Image

from doorward.bus.messages import Frame
from doorward.shared.samples import Image, Refusal, Sample, Signal

MAX_SIDE_PX = 2000
JPEG_QUALITY = 95


def to_frame(sample: Sample) -> Frame:
    if isinstance(sample, Signal):
        data = sample.values.astype("<f4").tobytes()
        return Frame(encoding="float32", data=data, width=0, scale=sample.rate_hz)
    grey = sample.pixels.ndim == 2
    picture = PIL.Image.fromarray(sample.pixels if grey else sample.pixels[..., ::-1])
    picture.thumbnail((MAX_SIDE_PX, MAX_SIDE_PX))
    dpi = sample.dpi * picture.width / sample.pixels.shape[1]
    if grey:
        return Frame(encoding="grey8", data=picture.tobytes(), width=picture.width, scale=dpi)
    # A raw burst of colour frames would take a second on a Pi's Wi-Fi.
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return Frame(encoding="jpeg", data=jpeg.getvalue(), width=picture.width, scale=dpi)


def from_frame(frame: Frame) -> Sample:
    if frame.encoding == "jpeg":
        from doorward.shared.readers.pictures import decode_image  # No sensor needs it.

        return decode_image(frame.data, frame.scale)
    try:
        if frame.encoding == "float32":
            return Signal(np.frombuffer(frame.data, "<f4").copy(), frame.scale)
        return Image(np.frombuffer(frame.data, np.uint8).reshape(-1, frame.width).copy(), frame.scale)
    except ValueError:
        raise Refusal("the sample's size does not fit its description") from None


class Decoded(Sequence[Sample]):
    """A presentation's samples. Each is decoded when first asked for, since a burst's last ones are seldom needed."""

    def __init__(self, frames: Sequence[Frame]) -> None:
        self._numbers = range(len(frames))
        self._sample = cache(lambda number: from_frame(frames[number]))

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int | slice) -> Any:
        wanted = self._numbers[index]
        return list(map(self._sample, wanted)) if isinstance(wanted, range) else self._sample(wanted)
