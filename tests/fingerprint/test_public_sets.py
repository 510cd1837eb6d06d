"""Error rates and calibration on real fingers."""

import csv
from contextlib import suppress
from itertools import combinations

import cv2
import numpy as np
import pytest
from skimage.data import brick

from doorward.lab.distortions import distortions, nudged
from doorward.lab.evaluation.datasets import scan
from doorward.lab.evaluation.early import extract_with_looks, strangers_evidence
from doorward.lab.evaluation.scoring import Matcher
from doorward.services.fingerprint_matcher.minutiae.overlay import best_overlay
from doorward.shared.looks import EARLY
from doorward.shared.matching.gallery import Gallery
from doorward.shared.matching.templates import pack_template
from doorward.shared.readers.pictures import read_image
from doorward.shared.samples import Image, Refusal

FVC = ["fvc2000_db1_b", "fvc2000_db2_b", "fvc2002_db1_b", "fvc2002_db3_b", "fvc2004_db1_b", "fvc2004_db2_b"]
SETS = [*FVC, "fpc1011_sized", "uareu"]


def eer(genuine, impostor):
    thresholds = np.unique(genuine)[:, None]
    return np.maximum((genuine < thresholds).mean(axis=1), (impostor >= thresholds).mean(axis=1)).min()


def assert_honest(evidence, comparisons):
    for level in np.arange(0.5, 7.1, 0.5):
        assert (evidence >= level).sum() / comparisons <= 3 * 10**-level, level


def test_mean_error_on_the_fvc_sets(minutiae, public_scores):
    assert np.mean([eer(*public_scores(minutiae, name)) for name in FVC]) <= 0.01


@pytest.mark.parametrize(("name", "most"), [("fpc1011_sized", 0.01), ("uareu", 0.002)])
def test_error_on_other_sensors(minutiae, public_scores, name, most):
    assert eer(*public_scores(minutiae, name)) <= most


@pytest.mark.parametrize(("name", "most"), [("fvc2000_db2_b", 0.045), ("fvc2002_db1_b", 0.06)])
def test_qfm16_error(qfm16, public_scores, name, most):
    assert eer(*public_scores(qfm16, name)) <= most


@pytest.mark.parametrize("name", SETS)
def test_strangers_match_no_more_often_than_stated(minutiae, public_scores, name):
    _, impostor = public_scores(minutiae, name)
    assert_honest(minutiae.calibration.evidence(impostor), len(impostor))


def test_strangers_match_a_look_no_more_often_than_stated_once_it_is_corrected(data):
    """On a set that the factor was not fitted on, and whose strangers gain much from a part."""
    matcher, dataset = (
        Matcher("fingerprint", cores=1),
        scan(data / "fingerprint" / "fvc2002_db3_b", "fingerprint"),
    )
    evidence = strangers_evidence(matcher, *extract_with_looks(matcher, dataset))
    assert np.mean(evidence[0] >= 2) > 0.02
    for look, found in zip(EARLY, evidence[:-1], strict=True):
        for level in (1.5, 2, 3):
            assert np.mean(look.factor * found >= level) <= 10**-level


@pytest.mark.parametrize("name", ["fvc2000_db2_b", "fvc2002_db1_b", "fpc1011_sized"])
def test_qfm16_strangers_match_no_more_often_than_stated(qfm16, public_scores, name):
    _, impostor = public_scores(qfm16, name)
    assert_honest(qfm16.calibration.evidence(impostor), len(impostor))


def test_the_far_tail_is_honest_across_sensors(minutiae, public_set):
    enrolled, _ = public_set(minutiae, "uareu")
    probes = [probe for name in FVC for probe in public_set(minutiae, name)[0][::2]]
    search = minutiae.index(enrolled)
    evidence = minutiae.calibration.evidence([search(probe) for probe in probes])
    assert_honest(evidence, evidence.size)


@pytest.mark.parametrize("name", SETS)
def test_every_print_matches_itself(minutiae, public_set, name):
    templates, _ = public_set(minutiae, name)
    search = minutiae.index(templates)
    assert min(minutiae.compare(template, template) for template in templates) > 50
    assert min(search(template)[n] for n, template in list(enumerate(templates))[::4]) > 50


@pytest.mark.parametrize("mark", ["scratches", "a caption", "stripes", "a frame", "a ghost of somebody else"])
def test_marks_on_the_sensor_match_no_stranger_and_spare_the_owner(minutiae, data, mark):
    folder = data / "fingerprint" / "fvc2002_db1_b"
    marked = distortions(read_image(folder / "110_3.png"))[mark]
    first, second = (
        [minutiae.extract(marked(read_image(folder / f"{finger}_{n}.png"))) for finger in range(101, 110)]
        for n in (1, 2)
    )
    evidence = minutiae.calibration.evidence([minutiae.index(first)(probe) for probe in second])
    assert evidence[~np.eye(9, dtype=bool)].max() < 3
    assert (evidence.diagonal() > 4).sum() >= 8


@pytest.mark.parametrize("pixels", [1, 3, 8])
def test_a_leftover_print_that_slid_matches_no_stranger(minutiae, data, pixels):
    leftover, *touches = map(read_image, sorted((data / "fingerprint" / "uareu").glob("*_1.png"))[20:27])
    marked = [Image(np.vstack([leftover.pixels[90:230], touch.pixels[140:]])) for touch in touches]
    enrolled = [minutiae.extract(touch) for touch in marked]
    search = minutiae.index(enrolled)
    evidence = minutiae.calibration.evidence(
        [search(minutiae.extract(nudged(one, pixels))) for one in marked]
    )
    assert evidence[~np.eye(6, dtype=bool)].max() < 3
    assert evidence.diagonal().min() > 6


def test_a_shared_patch_earns_nothing_beside_arches_that_look_alike(minutiae, data):
    templates = []
    for path in sorted((data / "fingerprint" / "uareu").glob("*_3.png"))[42:46]:
        pixels = read_image(path).pixels.copy()
        half = pixels.shape[1] // 2
        pixels[half:] = cv2.resize(brick(), pixels.shape[::-1], interpolation=cv2.INTER_AREA)[half:]
        templates.append(minutiae.extract(Image(pixels, 500)))
    scores = [minutiae.compare(one, other) for other, one in combinations(templates, 2)]
    assert minutiae.calibration.evidence(scores).max() < 3


def leftover_print(pixels, other):
    return np.vstack([other[90:230], pixels[140:]])


def small_patch(pixels, other):
    y, x = np.indices(pixels.shape)
    return np.where(np.hypot(y - 170, x - 160) < 60, other, pixels)


def rings(pixels, _):
    y, x = np.indices(pixels.shape)
    return (0.6 * pixels + 50 + 45 * np.cos(0.75 * np.hypot(0.9 * (y - 190), x - 140))).astype(np.uint8)


@pytest.mark.parametrize("mark", [leftover_print, small_patch, rings])
def test_a_mark_that_turned_matches_no_stranger(minutiae, data, mark):
    paths = sorted((data / "fingerprint" / "uareu").glob("*_4.png"))[50:58]
    other, *touches = (read_image(path).pixels for path in paths)
    templates = []
    for n, touch in enumerate(touches):
        turn = cv2.getRotationMatrix2D((150, 170), 4 * n, 1)
        turned = cv2.warpAffine(mark(touch, other), turn, touch.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        templates.append(minutiae.extract(Image(turned)))
    pairs = list(combinations(templates, 2))
    assert minutiae.calibration.evidence([best_overlay(*pair).score for pair in pairs]).max() > 4
    assert minutiae.calibration.evidence([minutiae.compare(*pair) for pair in pairs]).max() < 3


def test_cloth_that_outlasts_every_round_of_cleaning_matches_no_stranger(minutiae, data):
    templates = []
    for n, path in enumerate(sorted((data / "fingerprint" / "uareu").glob("*_4.png"))[:8]):
        touch = read_image(path).pixels
        y, x = np.indices(touch.shape)
        weave = (1 + np.cos(0.6 * x + 0.35 * y)) * (0.7 + 0.3 * np.cos(0.42 * y - 0.24 * x))
        marked = (touch * (1 - 0.25 * weave)).astype(np.uint8)
        turn = cv2.getRotationMatrix2D((150, 170), 4 * n, 1)
        turned = cv2.warpAffine(marked, turn, touch.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        templates.append(minutiae.extract(Image(turned)))
    scores = [minutiae.compare(*pair) for pair in combinations(templates, 2)]
    assert minutiae.calibration.evidence(scores).max() < 3


def test_coarse_ridges_make_strangers_no_more_alike_than_stated(minutiae, data):
    """Such prints come from large hands, or from a resolution that is stated a little too low."""
    templates = []
    for path in sorted((data / "fingerprint" / "uareu").glob("*_4.png"))[:30]:
        with suppress(Refusal):
            templates.append(
                minutiae.extract(Image(cv2.resize(read_image(path).pixels, None, fx=1.4, fy=1.4)))
            )
    evidence = minutiae.calibration.evidence([minutiae.compare(*pair) for pair in combinations(templates, 2)])
    assert len(templates) > 20
    assert_honest(evidence, len(evidence))


def test_uareu_sets_no_knot_of_the_calibration(minutiae, public_scores):
    """The calibration follows the worst set, so the figures that docs/policy.md gives for this one are held out."""
    levels = [0.9, 0.99, 0.999]
    worst = np.max([np.quantile(public_scores(minutiae, name)[1], levels) for name in FVC], axis=0)
    assert (np.quantile(public_scores(minutiae, "uareu")[1], levels) < worst).all()


def test_templates_are_small(minutiae, public_set):
    assert max(len(pack_template(t)) for name in SETS for t in public_set(minutiae, name)[0]) <= 20_000


def test_the_door_trial_s_fingers(minutiae, public_set, data):
    """Every owner clears the door's bar, and nobody reaches it as someone else."""
    paths = sorted((data / "fingerprint" / "uareu").glob("*.png"))
    templates, fingers = public_set(minutiae, "uareu")
    known = dict(zip(paths, zip(templates, fingers, strict=True), strict=True))
    with (data / "door_trial.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["modality"] == "fingerprint"]
    people = {}
    for template, finger in (known[data / row["file"]] for row in rows if not row["attempt"]):
        people.setdefault(finger, []).append(template)
    gallery = Gallery(minutiae, people)
    attempts = {row["file"] for row in rows if row["attempt"]}
    assert len(attempts) >= 250
    for template, finger in (known[data / name] for name in attempts):
        evidence = gallery.identify(template)
        assert finger not in people or evidence.pop(finger) >= 4
        assert max(evidence.values(), default=0) < 3.5


def test_faces_are_refused(minutiae, data):
    for path in sorted((data / "face" / "lfw").rglob("*.jpg"))[::20]:
        with pytest.raises(Refusal):
            minutiae.extract(read_image(path))
