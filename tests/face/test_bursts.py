import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorward.lab.people.faces import face
from doorward.services.face_matcher.faces import Face, follow
from doorward.shared.samples import Image, Refusal, UnfitSensor

FRAME = np.zeros((480, 640, 3), np.uint8)
FRONT = Face(FRAME, np.array([220.0, 140, 200, 200]), np.empty((0, 2)), 0.7)
BEHIND = Face(FRAME, np.array([500.0, 100, 90, 90]), np.empty((0, 2)), 0.99)


@given(st.lists(st.booleans(), min_size=1, max_size=7).filter(any))
def test_somebody_behind_never_stands_in_for_the_face_in_front(in_front):
    frames = [[BEHIND, FRONT] if there else [BEHIND] for there in in_front]
    if 2 * sum(in_front) > len(in_front):
        assert [each is FRONT for each in follow(frames, len(frames))] == [True] * sum(in_front)
    else:
        with pytest.raises(Refusal, match="hold still"):
            follow(frames, len(frames))


def test_every_algorithm_passes_a_live_face_and_stops_a_print(algorithm, nuaa):
    live = nuaa("live", "0001")
    template = algorithm.extract_burst([live] * 3, spoof_check=True)
    assert np.array_equal(template[0], algorithm.extract(live)[0])
    with pytest.raises(Refusal, match="does not look live"):
        algorithm.extract_burst([nuaa("print", "0001")] * 3, spoof_check=True)


def test_a_print_slipped_into_a_live_burst_is_not_the_face_matched(sface, nuaa):
    live, printed = nuaa("live", "0001"), nuaa("print", "0002")
    here, there = (sface.detect(frame.pixels)[0] for frame in (live, printed))
    zoom = here.size_px / there.size_px
    matrix = np.column_stack([np.eye(2) * zoom, here.centre - there.centre * zoom])
    printed = Image(cv2.warpAffine(printed.pixels, matrix, (640, 480), borderMode=cv2.BORDER_REFLECT))
    template = sface.extract_burst([printed, live, live, live, printed], spoof_check=True)
    assert sface.compare(template, sface.extract(live)) > 0.999
    with pytest.raises(Refusal, match="does not look live"):
        sface.extract_burst([printed, live, printed, live, printed], spoof_check=True)


def test_a_live_face_in_the_background_does_not_vouch_for_a_print(sface, nuaa):
    pixels = nuaa("print", "0002").pixels.copy()
    pixels[:240, -160:] = cv2.resize(nuaa("live", "0001").pixels, None, fx=0.5, fy=0.5)[:, 80:240]
    assert len(sface.detect(pixels)) == 2
    with pytest.raises(Refusal, match="does not look live"):
        sface.extract_burst([Image(pixels)] * 3, spoof_check=True)


def test_somebody_far_off_is_not_at_the_door(sface):
    with pytest.raises(Refusal, match="come closer"):
        sface.extract_burst(
            [Image(np.pad(face(0, 0).pixels, [(800, 800), (800, 800), (0, 0)]))], spoof_check=True
        )


@pytest.mark.parametrize(
    "tint", [None, (1, 1, 1), (1.2, 0.8, 1.3)], ids=["grey", "grey as colour", "infrared"]
)
def test_a_camera_without_colour_is_unfit_for_the_spoof_check(load, tint):
    pixels = cv2.cvtColor(face(0, 0).pixels, cv2.COLOR_BGR2GRAY)
    if tint:
        pixels = np.clip(pixels[..., None] * np.array(tint), 0, 255).astype(np.uint8)
    with pytest.raises(UnfitSensor, match="colour camera"):
        load("sift").extract_burst([Image(pixels)], spoof_check=True)
    assert len(load("sift").extract_burst([Image(pixels)], spoof_check=False).descriptors)
