"""Settles a fingerprint's resolution from what the user states, the file's own tag, and the ridges."""

import math
from statistics import mean
from typing import NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from doorward.shared.readers.notes import Tell
from doorward.shared.samples import Image

USUAL_DPI = 500.0
MIN_DPI, MAX_DPI = 250, 2400
"""What a fingerprint can have. A tag outside that, such as 72 or 96, is a program's default."""
TOLERANCE = 0.01  # A tag in whole dots per centimetre is rounded by less.
PEAK_WAVELENGTH_MM = 0.31, 0.59
"""What `peak_wavelength_px` gives for all but one of the public prints, which are adults'."""
EDITORS_DPI, EDITORS_MARGIN = 300, 1.05
"""That tag is mostly an editor's stamp, so the ridges must fit it with this much to spare."""
CLEARLY_WORSE = 0.2  # As a logarithm: about twice as much as fingers usually differ.
MAX_SIDE_PX = 1024
IF_WRONG = "if that is wrong, state the dpi"

Pixels = NDArray[np.uint8]


class Tag(NamedTuple):
    """A file's own resolution, in dots per inch."""

    across: float
    down: float

    def __str__(self) -> str:
        return f"{self.across:g} dpi" if self.across == self.down else f"{self.across:g} x {self.down:g} dpi"


def believable_tag(across: float, down: float) -> Tag | None:
    """A file's tag, or None if no fingerprint could have it."""
    if not all(MIN_DPI - 1 < dpi < MAX_DPI + 1 for dpi in (across, down)):
        return None
    both = across, across if _agree(across, down) else down
    return Tag(*(USUAL_DPI if _agree(dpi, USUAL_DPI) else float(round(dpi)) for dpi in both))


def settled_print(pixels: Pixels, tag: Tag | None, stated: float | None, tell: Tell) -> Image:
    """A print at the stated resolution, else the tagged one, else 500. A choice that could surprise is told."""
    if stated:
        if tag and not all(_agree(dpi, stated) for dpi in tag):
            tell(f"a print that is tagged {tag} is read at the stated {stated:g} dpi")
        elif stated != USUAL_DPI and _is_doubtful(peak_wavelength_px(pixels), stated):
            tell(f"a print is read at the stated {stated:g} dpi, which its ridges make doubtful")
        return Image(pixels, stated)
    if tag is None:
        return Image(pixels, USUAL_DPI)
    if tag.across != tag.down:
        tell(f"a print that is tagged {tag} is resampled to square pixels; {IF_WRONG}")
        pixels = _squared(pixels, tag)
    return Image(pixels, _checked_dpi(pixels, min(tag), tell))


def _checked_dpi(pixels: Pixels, tagged: float, tell: Tell) -> float:
    """Editors stamp 300 or the like on whatever they save, so a tag must stand up to the ridges."""
    wavelength_px = peak_wavelength_px(pixels)
    tag_fits, usual_fits = _fits(wavelength_px, tagged), _fits(wavelength_px, USUAL_DPI)
    if usual_fits and tagged == EDITORS_DPI:
        tag_fits = _fits(wavelength_px * EDITORS_MARGIN, tagged)
    subject = f"a print that is tagged {tagged:g} dpi"
    if tag_fits:
        if usual_fits and tagged != USUAL_DPI:
            tell(f"{subject} is read at that, though 500 would fit too; {IF_WRONG}")
        return tagged
    if usual_fits:
        tell(f"{subject} is read at 500 dpi, since its ridges contradict the tag; {IF_WRONG}")
        return USUAL_DPI
    truth = "higher" if wavelength_px * 25.4 / tagged > max(PEAK_WAVELENGTH_MM) else "lower"
    tell(f"{subject} has ridges that contradict the tag; state the true dpi, which seems {truth}")
    return tagged


def _squared(pixels: Pixels, tag: Tag) -> Pixels:
    rows, columns = pixels.shape[:2]
    size = math.ceil(columns * min(tag) / tag.across), math.ceil(rows * min(tag) / tag.down)
    return np.array(PIL.Image.fromarray(pixels).resize(size, PIL.Image.Resampling.LANCZOS))


def peak_wavelength_px(pixels: Pixels) -> float:
    """Where the picture's spectrum peaks: a rough distance from ridge to ridge, which needs no known resolution."""
    step = math.ceil(max(pixels.shape[:2]) / MAX_SIDE_PX)
    grey = np.asarray(PIL.Image.fromarray(pixels).convert("L").reduce(step), np.float32)
    rows, columns = grey.shape
    frequency = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns))
    # Weighted by frequency, or the finger's outline and shading would outweigh its ridges.
    power = np.abs(np.fft.rfft2(grey - grey.mean())) ** 2 * np.sqrt(frequency)
    edges = np.geomspace(1 / 45, 1 / 3, 111)
    bands, _ = np.histogram(frequency, edges, weights=power)
    peak = int(np.convolve(bands, np.hanning(25), "same").argmax())
    return float(step / np.sqrt(edges[peak] * edges[peak + 1]))


def _fits(wavelength_px: float, dpi: float) -> bool:
    return PEAK_WAVELENGTH_MM[0] <= wavelength_px * 25.4 / dpi <= PEAK_WAVELENGTH_MM[1]


def _is_doubtful(wavelength_px: float, stated: float) -> bool:
    """One stated resolution serves all of a command's files, and may have been meant for another of them."""
    typical_dpi = wavelength_px * 25.4 / mean(PEAK_WAVELENGTH_MM)
    stated_error, usual_error = (abs(math.log(dpi / typical_dpi)) for dpi in (stated, USUAL_DPI))
    return not _fits(wavelength_px, stated) or stated_error > usual_error + CLEARLY_WORSE


def _agree(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=TOLERANCE)
