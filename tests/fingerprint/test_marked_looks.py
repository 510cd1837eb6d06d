"""Marks on the sensor, in the whole picture and at every early look. A look may hold nothing but the mark."""

from contextlib import suppress

import cv2
import numpy as np
import pytest

from doorward.lab.devices.fingerprint import Platen
from doorward.lab.distortions import distortions, nudged
from doorward.lab.evaluation.early import R307
from doorward.shared.looks import EARLY, WHOLE
from doorward.shared.readers.pictures import read_image
from doorward.shared.samples import Image, Refusal
from doorward.shared.site.policy import Policy
from doorward.shared.site.thresholds import support_threshold

BAR = support_threshold(Policy(), 10)
Y, X = np.indices(R307)


@pytest.fixture(scope="module")
def touches(data):
    """Two touches each of six fingers."""
    folder, platen = data / "fingerprint" / "uareu", Platen(*R307, dpi=500)
    paths = zip(*(sorted(folder.glob(f"*_{n}.png"))[20:26] for n in (1, 2)), strict=True)
    return [[platen.in_sixteen_greys(read_image(path)).pixels for path in pair] for pair in paths]


def evidence(minutiae, enrolled, probes, *, told=True):
    """Paid, for each look, probe and enrolled picture."""
    search = minutiae.index([minutiae.extract(Image(pixels)) for pixels in enrolled])
    found = np.zeros((len(EARLY), len(probes), len(enrolled)))
    for number, probe in np.ndindex(found.shape[:2]):
        with suppress(Refusal):
            part = minutiae.extract(Image(probes[probe][: EARLY[number].rows(R307[0])]))
            scores = search(minutiae.as_early_look(part) if told else part)
            found[number, probe] = EARLY[number].paid(minutiae.calibration.evidence(scores))
    return found


def fools_the_whole(minutiae, enrolled, probes):
    search = minutiae.index([minutiae.extract(Image(pixels)) for pixels in enrolled])
    scores = [search(minutiae.extract(Image(pixels))) for pixels in probes]
    return WHOLE.paid(minutiae.calibration.evidence(scores)) >= BAR


def slid(pixels):
    return nudged(Image(pixels), 3).pixels


def turned(pixels):
    turn = cv2.getRotationMatrix2D((128, 144), 6, 1)
    return cv2.warpAffine(pixels, turn, R307[::-1], borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize("move", [np.copy, slid, turned])
@pytest.mark.parametrize("look", EARLY, ids=lambda look: str(look.part))
def test_a_print_that_fills_a_look_fools_neither_a_look_nor_the_whole(minutiae, touches, look, move):
    mark, *marked = (first for first, _ in touches)
    marked = [np.where(look.rows(R307[0]) > Y, mark, pixels) for pixels in marked]
    enrolled, probes = marked[:3], [move(pixels) for pixels in marked[3:]]
    assert not fools_the_whole(minutiae, enrolled, probes).any()
    assert evidence(minutiae, enrolled, probes).max() < 3
    assert evidence(minutiae, enrolled, probes[:1], told=False).max() > BAR


@pytest.mark.parametrize("move", [np.copy, slid, turned])
@pytest.mark.parametrize(
    "place",
    [Y < 108, Y > 108, X < 128, np.hypot(Y - 80, X - 128) < 70],
    ids=["top", "bottom", "side", "patch"],
)
def test_rings_or_a_print_on_any_part_let_no_stranger_in(minutiae, touches, place, move):
    rings = (128 + 90 * np.cos(0.75 * np.hypot(0.9 * (Y - 70), X - 140))).astype(np.uint8)
    for mark in rings, touches[0][0]:
        marked = [np.where(place, mark, first) for first, _ in touches[1:]]
        assert evidence(minutiae, marked[:3], [move(pixels) for pixels in marked[3:]]).max() < BAR


@pytest.mark.parametrize("move", [np.copy, slid, turned])
@pytest.mark.parametrize(
    "phase",
    [0.75 * np.hypot(0.9 * (Y - 70), X - 140), 0.7 * (Y + 12 * np.sin(X / 25)) + np.arctan2(Y - 90, X - 99)],
    ids=["rings", "wavy lines"],
)
def test_a_pattern_on_three_quarters_lets_no_stranger_in(minutiae, touches, phase, move):
    marked = [np.where(Y < 216, 128 + 90 * np.cos(phase), first).astype(np.uint8) for first, _ in touches]
    assert not fools_the_whole(minutiae, marked[:3], [move(pixels) for pixels in marked[3:]]).any()


@pytest.mark.parametrize(
    "copy",
    [
        lambda pixels: cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 30])[1], 0),
        lambda pixels: pixels[:216],
        lambda pixels: np.pad(pixels, ((40, 0), (0, 33)), constant_values=255)[:-40, 33:],
        lambda pixels: cv2.resize(pixels, None, fx=1.008, fy=1.008),
        turned,
    ],
    ids=["saved again", "cropped", "shifted", "rescaled", "turned"],
)
def test_a_copy_is_not_taken_for_a_mark(minutiae, touches, copy):
    for first, _ in touches:
        original, probe = (minutiae.extract(Image(pixels)) for pixels in (first, copy(first)))
        assert min(minutiae.compare(original, probe), minutiae.compare(probe, original)) > 50


def test_a_patch_that_either_picture_lacks_gives_a_mark_away(minutiae, touches):
    for first, _ in touches:
        holed = np.where(np.hypot(Y - 140, X - 128) < 40, 255, first).astype(np.uint8)
        one, other = (minutiae.extract(Image(pixels)) for pixels in (first, holed))
        scores = [minutiae.compare(one, other), minutiae.compare(other, one)]
        assert minutiae.calibration.evidence(scores).max() < 3


@pytest.mark.parametrize("mark", ["scratches", "a caption", "stripes", "a ghost of somebody else"])
def test_a_light_mark_lets_no_stranger_in_and_some_owners_early(minutiae, touches, mark):
    marked = distortions(Image(touches[0][0]))[mark]
    enrolled, probes = ([marked(Image(pair[n])).pixels for pair in touches[1:]] for n in (0, 1))
    best = evidence(minutiae, enrolled, probes).max(axis=0)
    assert best[~np.eye(5, dtype=bool)].max() < 3
    assert (best.diagonal() > BAR).sum() >= 2
