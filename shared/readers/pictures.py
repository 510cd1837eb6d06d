"""Reads pictures as people save them."""

import io
import warnings
from numbers import Real
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pi_heif  # type: ignore[import-untyped]
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray
from PIL.ExifTags import Base as Exif

from doorward.bus.errors import cause_of
from doorward.shared.readers import wsq_prints
from doorward.shared.readers.notes import Tell, about, log_once
from doorward.shared.readers.resolution import USUAL_DPI, Tag, believable_tag, settled_print
from doorward.shared.readers.templates import HEAD_BYTES, refuse_template
from doorward.shared.samples import Image, Refusal

MAX_PIXELS = 64_000_000
"""Above a phone's 48 or 50 megapixels. It is checked in the header, before any pixel is decoded."""

# Named, so that an upload cannot reach Pillow's rarely used decoders, one of which runs Ghostscript.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "HEIF", "AVIF", "JPEG2000")

EXIF_PER_CENTIMETRE = 3
EXIF_QUARTER_TURNS = (5, 6, 7, 8)

pi_heif.register_heif_opener()
# Pillow's warning starts above MAX_PIXELS, where the picture is refused with a reason anyway.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


def read_image(path: Path, dpi: float = USUAL_DPI) -> Image:
    """Reads upright 8-bit pixels: grey if the picture has no colour, else BGR. A `Refusal` names file and cause."""
    return Image(_read(path).pixels, dpi)


def decode_image(data: bytes, dpi: float = USUAL_DPI) -> Image:
    """Reads an uploaded picture, as `read_image` reads a file."""
    return Image(_decode(io.BytesIO(data)).pixels, dpi)


def read_print(path: Path, dpi: float | None = None, tell: Tell | None = None) -> Image:
    """Reads a fingerprint, at the file's own resolution unless one is stated. `tell` hears of any doubt about it."""
    return _read(path).as_print(dpi, about(path, tell))


def decode_print(data: bytes, dpi: float | None = None, tell: Tell | None = None) -> Image:
    """Reads an uploaded fingerprint, as `read_print` reads a file."""
    return _decode(io.BytesIO(data)).as_print(dpi, tell or log_once)


class _Decoded(NamedTuple):
    pixels: NDArray[np.uint8]
    tag: Tag | None
    pages: int

    def as_print(self, stated_dpi: float | None, tell: Tell) -> Image:
        if self.pages > 1:
            tell(
                f"only the first of a file's {self.pages} pages is read; save each print as a file of its own"
            )
        return settled_print(self.pixels, self.tag, stated_dpi, tell)


def _read(path: Path) -> _Decoded:
    try:
        with path.open("rb") as file:
            return _decode(file if file.seekable() else io.BytesIO(file.read()))
    except OSError as error:
        raise Refusal(f"{path}: {cause_of(error)}") from error
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from refusal


def _open(file: IO[bytes]) -> PIL.Image.Image:
    head = file.read(HEAD_BYTES)
    refuse_template(head, for_picture=True)
    if head.startswith(wsq_prints.START_OF_IMAGE):
        return wsq_prints.decode_wsq(head + file.read(wsq_prints.MAX_BYTES))
    return PIL.Image.open(file, formats=FORMATS)


def _decode(file: IO[bytes]) -> _Decoded:
    too_large = f"the picture has more than {MAX_PIXELS // 10**6} megapixels"
    try:
        picture = _open(file)
        if picture.width * picture.height > MAX_PIXELS:
            raise Refusal(too_large)
        tag, pages = _tag(picture), getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
        PIL.ImageOps.exif_transpose(picture, in_place=True)
        return _Decoded(_pixels(picture), tag, pages)
    except PIL.Image.DecompressionBombError as error:
        raise Refusal(too_large) from error
    except PIL.UnidentifiedImageError as error:
        raise Refusal("not a readable image; save it as PNG or JPEG") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:
        raise Refusal("the image is damaged or cut short") from error


def _tag(picture: PIL.Image.Image) -> Tag | None:
    """The format's own tag, else EXIF's, for the picture once upright. A damaged tag may hold anything."""
    exif = picture.getexif()
    exif_scale = 2.54 if exif.get(Exif.ResolutionUnit) == EXIF_PER_CENTIMETRE else 1
    in_exif = exif.get(Exif.XResolution), exif.get(Exif.YResolution)
    for found, scale in (picture.info.get("dpi"), 1), (in_exif, exif_scale):
        match found:
            case (Real() as across, Real() as down) if tag := believable_tag(
                scale * float(across), scale * float(down)
            ):
                return Tag(tag.down, tag.across) if exif.get(Exif.Orientation) in EXIF_QUARTER_TURNS else tag
    return None


def _pixels(picture: PIL.Image.Image) -> NDArray[np.uint8]:
    if picture.mode.startswith(("I", "F")):
        return _eight_bits(np.asarray(picture))
    if picture.has_transparency_data:
        # As a viewer shows it; also the colour of an empty fingerprint sensor.
        white = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(white, picture.convert("RGBA"))
    if picture.mode == "L":
        return np.array(picture)
    rgb = picture if picture.mode == "RGB" else picture.convert("RGB")
    bgr = np.frombuffer(bytearray(rgb.tobytes("raw", "BGR")), np.uint8).reshape(rgb.height, rgb.width, 3)
    # A few rows settle it for nearly every colour picture.
    return bgr[..., 0].copy() if _colourless(bgr[::32]) and _colourless(bgr) else bgr


def _colourless(bgr: NDArray[np.uint8]) -> bool:
    return np.array_equal(bgr[..., 0], bgr[..., 1]) and np.array_equal(bgr[..., 1], bgr[..., 2])


def _eight_bits(deep: NDArray[np.generic]) -> NDArray[np.uint8]:
    """Pillow would clip deep grey at 255. Sensors fill 8, 10, 12 or all 16 bits, and floats end at 1."""
    values = np.nan_to_num(deep.astype(np.float32), posinf=0).clip(0)
    brightest = float(values.max())
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 16) if brightest < 2**bits), brightest)
    return np.asarray(np.rint(np.minimum(values * (255 / white), 255)), np.uint8)
