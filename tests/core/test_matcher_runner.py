"""What the matcher runner does around an algorithm: it pays for quick templates, and drops stale looks."""

from unittest.mock import MagicMock, Mock, patch

import pytest

from doorward.bus import topics
from doorward.bus.messages import EarlySample, Frame, Presentation
from doorward.shared.matching import runner
from doorward.shared.matching.replica import Replica

ATTEMPT, OWNER = "a" * 32, "b" * 32
SAMPLE = {"attempt": ATTEMPT, "number": 0, "frames": [Frame(encoding="grey8", data=b"x", width=1, scale=500)]}


def published(topic, message, *, quick=False, wait_s=0.0):
    """The messages of a matcher whose gallery gives the owner evidence 5."""
    bus, worker, screening = MagicMock(), Mock(), Mock(has_quick_templates=quick)
    screening.algorithm.name = "any"
    entry = Mock(revision=1, stands_in_for=None, duress=frozenset())
    with patch.object(runner, "Server"):
        matcher = runner.Runner(bus, screening, worker, MagicMock())
    matcher._replica = Replica(Mock(population=1), {OWNER: entry}, Mock(identify=lambda _: {OWNER: 5.0}))
    (hear,) = (call.args[1] for call in bus.subscribe.call_args_list if call.args[0] is topic)
    with patch.object(runner.time, "monotonic", side_effect=[0, wait_s]):
        hear(Mock(message=message, address={"door": "front"}))
        work, *given = worker.submit.call_args.args
        work(*given)
    return [call.args[1] for call in bus.publish.call_args_list]


@pytest.mark.parametrize(("quick", "chance"), [(False, 1e-5), (True, 1.01e-5)])
def test_the_chance_that_a_quick_template_adds_is_paid_for(quick, chance):
    scores, _ = published(topics.SAMPLE, Presentation(**SAMPLE), quick=quick)
    assert 10 ** -scores.candidates[0].evidence == pytest.approx(chance)


@pytest.mark.parametrize(("wait_s", "answers"), [(0.4, 1), (0.6, 0)])
def test_a_look_that_has_waited_long_is_not_scored(wait_s, answers):
    assert len(published(topics.EARLY_SAMPLE, EarlySample(**SAMPLE, look=0), wait_s=wait_s)) == answers
