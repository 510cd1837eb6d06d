"""The sensor runner's rules, step by step, with the bus and the clock in the test's hands."""

from types import SimpleNamespace

import numpy as np
import pytest

from doorward.bus import topics
from doorward.bus.codec import Received
from doorward.bus.messages import Attempt, Feedback, Trigger, new_token
from doorward.bus.reports import DoorState
from doorward.shared.samples import Image, Signal
from doorward.shared.sensing import runner as sensor
from doorward.shared.sensing.frames import from_frame, to_frame
from doorward.shared.sensing.inbox import Files, FilesOptions
from doorward.shared.site.settings import Door, Sensor

DOOR = Door(
    lock={"simulated": True}, sensors={"fingerprint": {"source": "x"}}, policy={"require": ["fingerprint"]}
)


class Rig:
    """Plays the bus and the source."""

    modality, must_lift, can_retry = "fingerprint", True, True

    def __init__(self):
        self.now, self.finger, self.held, self.sequence = 100.0, None, None, 0
        self.handlers, self.sent = {}, []
        self.runner = sensor.Runner(self, "front", DOOR, self, lambda fault: None)

    def subscribe(self, topic, handler, **_):
        self.handlers[topic] = handler

    def publish(self, topic, message, **_):
        self.sent.append((topic, message))

    def want(self, is_wanted):
        self.is_wanted = is_wanted

    def sense(self):
        self.held = self.finger
        return self.held is not None

    def capture(self):
        return [Image(np.full((2, 2), self.held, np.uint8))]

    def guidance(self):
        return None

    def forget(self):
        self.held = None

    def step(self, finger, wait_s=0.1):
        """Returns the topics that were sent."""
        self.finger, self.now, self.sent = finger, self.now + wait_s, []
        self.runner._step()
        return [topic for topic, _ in self.sent]

    def hear(self, topic, message):
        self.sequence += 1
        self.handlers[topic](Received(message, {}, None, "run", self.sequence))
        self.runner._take_messages(0)

    def begin(self):
        self.attempt = Attempt(id=new_token(), trigger=Trigger(), remaining_s=30)
        self.hear(topics.ATTEMPT, self.attempt)

    def answer(self, refusal=None, final=None):
        feedback = Feedback(attempt=self.attempt.id, number=0, algorithm="a", refusal=refusal, final=final)
        self.hear(topics.FEEDBACK, feedback)


@pytest.fixture
def rig(monkeypatch):
    rig = Rig()
    monkeypatch.setattr(sensor, "time", SimpleNamespace(monotonic=lambda: rig.now))
    return rig


@pytest.fixture
def served(rig):
    rig.step(None)
    assert rig.step(7) == [topics.TRIGGER]
    rig.begin()
    assert rig.step(7) == [topics.SAMPLE]
    return rig


def test_a_quick_touch_serves_the_attempt_that_it_triggered(rig):
    rig.step(None)
    rig.step(7)
    rig.begin()
    assert rig.step(None) == [topics.SAMPLE]
    assert rig.sent[0][1].frames[0].data == bytes([7] * 4)


def test_a_source_hears_whether_a_sample_is_wanted(rig):
    rig.step(None)
    assert not rig.is_wanted
    rig.begin()
    rig.step(1)
    assert rig.is_wanted
    rig.answer()
    rig.step(None)
    assert not rig.is_wanted


def test_a_sample_over_two_seconds_old_is_not_handed_over(rig):
    rig.step(None)
    rig.step(7)
    rig.begin()
    assert rig.step(None, wait_s=2.1) == []


def test_a_finger_must_lift_before_it_counts_again(served):
    served.answer()
    served.hear(topics.STATE, DoorState(lock="unlocked"))
    assert served.held is None
    assert served.step(7, wait_s=5) == []
    served.begin()
    assert served.step(7) == []
    served.step(None)
    assert served.step(8) == [topics.SAMPLE]


def test_a_finger_that_lies_there_at_the_start_does_not_count(rig):
    assert rig.step(7) == []
    rig.begin()
    assert rig.step(7) == []


@pytest.mark.parametrize(
    ("refusal", "final", "then"),
    [
        ("press harder", None, topics.SAMPLE),
        (None, None, topics.TRIGGER),
        ("a fake", "spoof", topics.TRIGGER),
    ],
)
def test_only_a_plain_refusal_earns_another_sample(served, refusal, final, then):
    served.answer(refusal, final)
    served.hear(topics.ATTEMPT, served.attempt)
    served.step(None, wait_s=1.5)
    assert served.step(8) == [then]


def test_a_silent_matcher_gets_the_same_sample_again_and_is_then_reported(served):
    first = served.sent[0][1]
    assert served.step(8, wait_s=2.1) == [topics.SAMPLE] and served.sent[0][1] == first
    served.step(8, wait_s=2.1)
    assert served.step(8, wait_s=2.1) == [topics.ABSENCE]


def test_a_file_is_presented_once_and_is_left_alone(tmp_path):
    picture = tmp_path / "old.pgm"
    picture.write_bytes(b"P5 2 1 255 ab")
    files = Files("fingerprint", FilesOptions(folder=tmp_path / "inbox"))
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox" / "before").symlink_to(picture)
    files.open()
    assert not files.sense()
    (tmp_path / "inbox" / "after").symlink_to(picture)
    while not files.sense():
        pass
    assert files.capture()[0].pixels.tolist() == [[97, 98]]
    assert not files.sense() and picture.exists()


def test_frames_keep_samples():
    grey = Image(np.arange(12, dtype=np.uint8).reshape(3, 4), 363)
    assert (from_frame(to_frame(grey)).pixels == grey.pixels).all() and from_frame(to_frame(grey)).dpi == 363
    signal = Signal(np.array([1, np.nan], np.float32), 250)
    np.testing.assert_array_equal(from_frame(to_frame(signal)).values, signal.values)
    blue = Image(np.full((3000, 4000, 3), (200, 20, 20), np.uint8), 1000)
    sent = from_frame(to_frame(blue))
    assert (sent.pixels.shape, sent.dpi) == ((1500, 2000, 3), 500)
    np.testing.assert_allclose(sent.pixels[0, 0], (200, 20, 20), atol=3)


def test_an_answer_to_a_sample_that_it_never_sent_is_ignored(rig):
    rig.step(None)
    rig.begin()
    rig.answer()
    assert rig.step(7) == [topics.SAMPLE]


@pytest.mark.parametrize(("has_sent", "sent"), [(False, [topics.ABSENCE]), (True, [])])
def test_during_a_fault_it_says_why_no_sample_comes_and_sends_none(rig, monkeypatch, has_sent, sent):
    rig.step(None)
    rig.begin()
    rig.step(7 if has_sent else None)
    rig.now, rig.sent, rig.close = rig.now + 5, [], lambda: None
    monkeypatch.setattr(rig.runner, "_take_messages", lambda wait_s: setattr(rig, "now", rig.now + wait_s))
    rig.runner._wait_after_fault("unplugged")
    assert [topic for topic, _ in rig.sent] == sent


@pytest.fixture
def slow(rig):
    """A source that hands over a look before its picture is whole."""
    rig.runner._door = DOOR.model_copy(update={"sensors": {"fingerprint": Sensor(source="uart")}})
    rig.capture_with_looks = lambda on_look: on_look(0, *rig.capture()) or rig.capture()
    rig.step(None)
    rig.step(7)
    return rig


def test_only_an_entrys_first_picture_has_early_looks(slow):
    slow.begin()
    assert slow.step(7) == [topics.EARLY_SAMPLE, topics.SAMPLE]
    slow.answer("press harder")
    slow.step(None, wait_s=2)
    assert slow.step(8) == [topics.SAMPLE]


def test_enrolment_takes_whole_pictures(slow):
    trigger = Trigger(purpose="capture", modality="fingerprint")
    slow.hear(topics.ATTEMPT, Attempt(id=new_token(), trigger=trigger, remaining_s=30))
    assert slow.step(7) == [topics.CAPTURE]


def test_a_finger_that_opened_early_must_lift_and_serves_no_later_attempt(slow):
    slow.begin()
    slow.step(7)
    slow.begin()
    assert slow.step(7) == slow.step(None) == []
    assert slow.step(8) == [topics.EARLY_SAMPLE, topics.SAMPLE]
    assert {(one.attempt, one.frames[0].data[0]) for _, one in slow.sent} == {(slow.attempt.id, 8)}
