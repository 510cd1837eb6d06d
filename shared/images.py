"""Reads pictures as people save them."""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from doorward.shared.samples import Image, Refusal


def read_image(path: Path, dpi: float = 500.0) -> Image:
    try:
        with PIL.Image.open(path) as picture:
            upright = PIL.ImageOps.exif_transpose(picture)
    except OSError as error:
        raise Refusal(f"{path}: {error.strerror or 'not a readable image'}") from error
    if upright.mode == "L":
        return Image(np.asarray(upright), dpi)
    return Image(np.ascontiguousarray(np.asarray(upright.convert("RGB"))[..., ::-1]), dpi)
