"""Early looks, through the real decider: they can only accept, and no order of messages gains a chance."""

from unittest.mock import MagicMock, Mock, patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorward.bus import topics
from doorward.bus.messages import (
    Absence,
    Attempt,
    Candidate,
    EarlySample,
    EarlyScores,
    Feedback,
    Frame,
    Scores,
    Trigger,
)
from doorward.bus.reports import DoorMode
from doorward.services.fusion_decider.service import Decider
from doorward.shared.algorithm import Algorithm
from doorward.shared.calibration import Calibration
from doorward.shared.looks import EARLY, WHOLE
from doorward.shared.matching.gallery import Gallery
from doorward.shared.matching.replica import Replica
from doorward.shared.matching.runner import MAX_WAITING_LOOKS, Runner
from doorward.shared.samples import Refusal, SpoofSuspected
from doorward.shared.site.policy import Policy
from doorward.shared.site.settings import Settings
from doorward.shared.site.thresholds import support_threshold

ATTEMPT, OWNER, OTHER = "a" * 32, "b" * 32, "c" * 32
BAR = support_threshold(Policy(), 10)


def raw(paid, look=0):
    """The matcher's evidence that leaves this much."""
    return (paid + EARLY[look].cost) / EARLY[look].factor


ENOUGH = raw(BAR + 0.01)


class Door:
    def __init__(self, algorithms=("minutiae",), continues=None, closed=(), **finger):
        sensors = {"fingerprint": {"source": "uart"} | finger, "face": {"source": "files"}}
        site = Settings(
            doors={"front": {"lock": {"simulated": True}, "sensors": sensors}},
            matchers={"fingerprint": {"algorithms": algorithms}},
        )
        self.bus, self.accepted = Mock(), []
        with patch("doorward.services.fusion_decider.service.Outbox"):
            self.decider = Decider(self.bus, Mock(settings=site))
        self.decider._ask_registry = self.ask_registry
        self.hear(topics.MODE, DoorMode(mode="normal", closed_ways=closed))
        trigger = Trigger(modality="fingerprint")
        self.hear(topics.ATTEMPT, Attempt(id=ATTEMPT, trigger=trigger, remaining_s=9, continues=continues))

    def ask_registry(self, state, request):
        state.closed = True
        self.accepted.append(request)

    def hear(self, topic, message, modality="fingerprint"):
        (handler,) = (call.args[1] for call in self.bus.subscribe.call_args_list if call.args[0] is topic)
        handler(Mock(message=message, address={"door": "front", "modality": modality}))
        return self

    def score(self, evidence, look=None, algorithm="minutiae", modality="fingerprint", rival=0, duress=False):
        people = {OWNER: evidence, OTHER: rival}
        found = [Candidate(person=p, evidence=e, revision=7, duress=duress) for p, e in people.items() if e]
        said = {
            "attempt": ATTEMPT,
            "algorithm": algorithm,
            "candidates": found,
            "population": 10,
            "wired": True,
        }
        if look is None:
            return self.hear(topics.SCORES, Scores(**said), modality)
        return self.hear(topics.EARLY_SCORES, EarlyScores(**said, look=look), modality)

    def face(self):
        return self.score(12, algorithm="sface", modality="face")

    @property
    def logged(self):
        return [call.args[1].kind for call in self.decider.outbox.add.call_args_list]

    @property
    def outcome(self):
        return "accept" if self.accepted else "reject" if "reject" in self.logged else None


def test_the_shares_add_up_to_no_more_than_one_chance():
    assert 0.9 < sum(10**-look.cost for look in (*EARLY, WHOLE)) <= 1


@pytest.mark.parametrize("look", range(len(EARLY)))
def test_a_look_opens_once_it_has_paid(look):
    assert Door().face().score(raw(BAR - 0.01, look), look).outcome is None
    (request,) = Door().score(raw(BAR + 0.01, look), look).face().accepted
    assert (request.person, request.revisions["fingerprint"]) == (OWNER, 7)
    assert request.evidence["fingerprint"] == pytest.approx(BAR, abs=0.02)


def test_the_whole_picture_pays_only_where_the_settings_have_looks():
    assert Door().face().score(BAR + WHOLE.cost - 0.01).outcome == "reject"
    assert Door().face().score(0, 0).score(BAR + WHOLE.cost + 0.01).outcome == "accept"
    for plain in ({"source": "fpc1011"}, {"early_looks": False}):
        door = Door(**plain).face().score(20, 0)
        assert door.outcome is None and door.score(BAR + 0.001).outcome == "accept"


def test_a_look_has_one_chance_and_there_are_no_others():
    assert Door().face().score(1, 0).score(20, 0).score(20, len(EARLY)).outcome is None
    assert Door(continues="d" * 32).face().score(20, 0).outcome is None


def test_any_word_of_the_whole_picture_ends_its_looks():
    refusal = Feedback(attempt=ATTEMPT, number=0, algorithm="minutiae", refusal="smudged")
    assert Door().score(20, 0).hear(topics.FEEDBACK, refusal).score(20, 1).face().outcome is None
    fault = Absence(attempt=ATTEMPT, cause="fault", reason="unplugged")
    assert Door().score(20, 0).hear(topics.ABSENCE, fault).face().outcome == "reject"
    assert Door().score(20, 0).score(1).face().outcome == "reject"


def test_a_rival_stops_a_look_also_under_another_algorithm():
    assert Door().face().score(8, 0, rival=11).outcome is None
    for rival, outcome in ((11, None), (0, "accept")):
        door = Door(("minutiae", "qfm16")).face().score(8, 0)
        assert door.outcome is None and door.score(0, 0, "qfm16", rival=rival).outcome == outcome


def test_a_look_leaves_a_refusal_outside_the_hours_to_the_whole_picture():
    assert Door(closed=("fingerprint and face",)).face().score(20, 0).outcome is None


def test_a_duress_finger_that_opens_early_raises_the_alarm_at_once_and_once():
    door = Door().face().score(ENOUGH, 0, duress=True)
    assert (door.outcome, door.logged) == ("accept", ["duress"])
    assert door.score(15, duress=True).logged == ["duress"]


def test_a_look_that_did_not_open_raises_no_false_alarm():
    door = Door().face().score(raw(3.9), 0, duress=True).score(15)
    assert (door.outcome, door.logged) == ("accept", [])


@pytest.mark.parametrize(("paid", "logged"), [(4.01, ["duress"]), (3.99, [])])
def test_a_later_look_raises_the_alarm_that_the_opening_one_missed(paid, logged):
    door = Door().face().score(ENOUGH, 0).score(raw(paid, 1), 1, duress=True)
    assert (door.outcome, door.logged) == ("accept", logged)


@pytest.mark.parametrize(("paid", "logged"), [(5.01, ["duress"]), (4.99, [])])
def test_a_sure_look_raises_the_alarm_with_no_face_and_no_whole_picture(paid, logged):
    assert Door().score(raw(paid), 0, duress=True).score(20, 0, duress=True).logged == logged


@pytest.mark.parametrize(
    ("usual", "is_look", "alarm"),
    [(7.9, False, True), (8.9, False, False), (8.9, True, True), (9.1, True, False)],
)
def test_a_look_that_cannot_tell_the_two_fingers_apart_signals_duress(usual, is_look, alarm):
    class Stated(Algorithm):
        calibration = Calibration(((0, 0), (1, 1)))
        extract = None

        def compare(self, enrolled, probe):
            return enrolled

    entry = Mock(revision=7, stands_in_for=None, duress=frozenset({1}))
    replica = Replica(Mock(), {OWNER: entry}, Gallery(Stated(), {OWNER: [usual, 8.0]}))
    assert [one.duress for one in replica.candidates(None, is_look=is_look)] == [alarm]


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 9), st.none() | st.integers(0, len(EARLY) + 1)), max_size=8))
def test_only_the_first_score_of_a_look_that_was_paid_for_can_open(sent):
    door, first = Door().face(), {}
    for evidence, look in sent:
        door.score(evidence, look)
        first.setdefault(look, evidence)
    looks = {None: WHOLE} | dict(enumerate(EARLY))
    if door.outcome == "accept":
        assert any(look.paid(first.get(number, 0)) >= BAR for number, look in looks.items())
    assert door.outcome != "reject" or None in first


def matcher(takes_early_looks, worker):
    bus, screening = MagicMock(), Mock(algorithm=Mock(takes_early_looks=takes_early_looks))
    screening.extract.side_effect = Refusal("too little of the finger")
    screening.algorithm.name = "minutiae"
    with patch("doorward.shared.matching.runner.Server"):
        Runner(bus, screening, worker, MagicMock(algorithms=lambda _: ["minutiae"]))._replica = Mock()
    return (
        bus,
        screening,
        [call.args[1] for call in bus.subscribe.call_args_list if call.args[0] is topics.EARLY_SAMPLE],
    )


def test_a_matcher_takes_looks_only_if_its_algorithm_says_so_and_refuses_them_silently():
    assert matcher(Algorithm.takes_early_looks, Mock())[2] == []
    frame = Frame(encoding="grey8", data=b"x", width=1, scale=500)
    look = Mock(
        message=EarlySample(attempt=ATTEMPT, number=0, frames=[frame], look=0), address={"door": "front"}
    )
    bus, screening, (hear,) = matcher(True, Mock(submit=lambda work, *given: work(*given)))
    *_, (flood,) = matcher(True, busy := Mock())
    for _ in range(10):
        hear(look)
        flood(look)
    assert screening.extract.call_count == 10 and not bus.publish.called
    assert busy.submit.call_count == MAX_WAITING_LOOKS


def test_a_matcher_tells_its_algorithm_and_its_replica_of_a_look():
    _, screening, (hear,) = matcher(True, Mock(submit=lambda work, *given: work(*given)))
    screening.extract.side_effect = None
    frame = Frame(encoding="grey8", data=b"x", width=1, scale=500)
    hear(
        Mock(
            message=EarlySample(attempt=ATTEMPT, number=0, frames=[frame], look=0), address={"door": "front"}
        )
    )
    search = hear.__self__._replica.candidates.call_args
    assert search.args == (screening.algorithm.as_early_look.return_value,) and search.kwargs["is_look"]


def test_a_spoof_that_a_look_shows_ends_the_attempt():
    bus, screening, (hear,) = matcher(True, Mock(submit=lambda work, *given: work(*given)))
    screening.extract.side_effect = SpoofSuspected("a rubber finger")
    frame = Frame(encoding="grey8", data=b"x", width=1, scale=500)
    look = EarlySample(attempt=ATTEMPT, number=0, frames=[frame], look=0)
    hear(Mock(message=look, address={"door": "front"}))
    assert Door().face().hear(*bus.publish.call_args.args).score(20, 1).outcome == "reject"
