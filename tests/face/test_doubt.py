"""At a door, the second crop and further frames are spent only where the first leave doubt."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorward.lab.people.faces import face
from doorward.services.face_matcher.choice import FaceChoice
from doorward.services.face_matcher.faces import Face
from doorward.services.face_matcher.spoof import SpoofCheck
from doorward.services.fusion_decider.rules import Evidence, decide
from doorward.shared.matching.doubt import leaves_no_doubt
from doorward.shared.matching.screening import SampleUse
from doorward.shared.readers.pictures import read_image
from doorward.shared.samples import Image, Refusal, SpoofSuspected
from doorward.shared.sensing.frames import Decoded, to_frame
from doorward.shared.site.plugins import load_screening
from doorward.shared.site.policy import Policy
from doorward.shared.site.thresholds import support_threshold
from doorward.shared.site.ways import Way, shared_policies

POLICIES = [
    Policy(),
    Policy(require=("face",)),
    Policy(budget=1e-7),
    Policy(rule="all"),
    Policy(extra=("vein", "ecg")),
    Policy(require=("face", "fingerprint", "vein")),
]


@pytest.mark.parametrize(
    ("evidence", "policies", "settled"),
    [
        ({"a": 6.1, "b": 4.0}, [Policy()], True),
        ({"a": 6.0}, [Policy()], False),
        ({"a": 12.0, "b": 4.1}, [Policy()], False),
        ({"a": 6.1}, [Policy(), Policy(require=("face",))], False),
        ({}, [Policy()], False),
        ({"a": 20.0}, [], False),
    ],
)
def test_what_leaves_no_doubt(evidence, policies, settled):
    assert leaves_no_doubt(evidence, policies, 200) == settled


def test_a_door_with_several_ways_asks_more_of_the_first_crop():
    alone, beside_a_pin = [Way()], [Way(), Way(require=("card", "pin"))]
    assert leaves_no_doubt({"a": 6.2}, shared_policies(alone).values(), 200)
    assert not leaves_no_doubt({"a": 6.2}, shared_policies(beside_a_pin).values(), 200)


@given(st.sampled_from(POLICIES), st.integers(1, 100_000), st.floats(4, 16))
def test_a_settled_face_would_have_opened_with_far_less(policy, population, first):
    if leaves_no_doubt({"a": first}, [policy], population):
        least = Evidence({"a": support_threshold(policy, population)})
        heard = dict.fromkeys(policy.require, least) | {"face": Evidence({"a": first - 1.99})}
        assert decide(policy, heard, population).person == "a"


@pytest.fixture(scope="module")
def screening(load):
    return load_screening("face", load("sface"), throwaway=False)


def at_a_door(screening, image, *, settles, spoof_check=False):
    use = SampleUse(spoof_check, try_number=0, settles=lambda probe: settles)
    return screening.extract([image] * 3, use)


def test_doubt_gives_the_template_of_both_crops(screening, sface, data):
    photo = read_image(data / "face/lfw/Abel_Pacheco/Abel_Pacheco_0001.jpg")
    both = sface.extract(photo).vector
    assert (at_a_door(screening, photo, settles=False).vector == both).all()
    assert 0.95 < at_a_door(screening, photo, settles=True).vector @ both < 0.999


def test_no_likeness_gets_a_smear_or_a_print_past_its_check(screening, nuaa):
    with pytest.raises(Refusal, match="blurred"):
        at_a_door(screening, Image(cv2.GaussianBlur(face(0, 0).pixels, (0, 0), 9)), settles=True)
    with pytest.raises(SpoofSuspected):
        at_a_door(screening, nuaa("print", "0001"), settles=True, spoof_check=True)


def test_further_frames_are_read_only_if_three_leave_doubt(screening, nuaa):
    live, use = to_frame(nuaa("live", "0001")), SampleUse(True, try_number=0)
    empty = to_frame(Image(np.full((480, 640, 3), (90, 120, 150), np.uint8)))
    damaged = live.model_copy(update={"data": live.data[:100]})
    template = screening.extract(Decoded([live, damaged, live, damaged, live]), use)
    assert (screening.extract(Decoded([empty, live, empty, live, live]), use).vector == template.vector).all()
    with pytest.raises(Refusal, match="damaged"):
        screening.extract(Decoded([live, damaged, empty, damaged, live]), use)


class Told(SpoofCheck):
    """Reads a face's liveness from its frame's corner."""

    def __init__(self):
        pass

    def liveness(self, face):
        return face.frame[0, 0, 0] / 100


COLOURFUL = np.random.default_rng(0).integers(60, 200, (48, 48, 3), np.uint8)


@given(st.lists(st.tuples(st.sampled_from([None, 0, 100]), st.integers(90, 99)), min_size=1, max_size=7))
def test_the_face_described_is_live_itself_and_in_most_of_the_burst(burst):
    def detect(frame):
        _, confidence, is_there = frame[0, 0].tolist()
        return [Face(frame, np.array([4.0, 4, 40, 40]), np.empty((0, 2)), confidence / 100)] * is_there

    frames = [COLOURFUL.copy() for _ in burst]
    for frame, (liveness, confidence) in zip(frames, burst, strict=True):
        frame[0, 0] = liveness or 0, confidence, liveness is not None
    choose = FaceChoice(detect)
    choose.spoof_check = Told()
    asked = list(map(Image, frames)), SampleUse(True, try_number=0), Told().liveness
    if 2 * sum(liveness == 100 for liveness, _ in burst) > len(burst):
        assert choose.describing(*asked) == 1
    else:
        with pytest.raises(Refusal):
            choose.describing(*asked)


@pytest.mark.parametrize("first", range(4))
def test_a_face_behind_does_not_stand_in_for_one_that_passes_in_front(first):
    frames = [COLOURFUL.copy() for _ in range(5)]

    def detect(frame):
        sides = (40, 90) if frame is frames[first] or frame is frames[first + 1] else (40,)
        return [
            Face(frame, np.array([24 - side / 2] * 2 + [side] * 2), np.empty((0, 2)), 0.9) for side in sides
        ]

    with pytest.raises(Refusal, match="the face moved"):
        FaceChoice(detect)(list(map(Image, frames)), SampleUse(False, try_number=0))
