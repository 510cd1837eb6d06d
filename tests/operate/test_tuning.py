"""A site's calibration, across releases that score differently."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorward.bus.errors import Problem
from doorward.ops.doctor.files import check_matcher
from doorward.services.fingerprint_matcher.qfm16 import Qfm16
from doorward.shared.calibration import Calibration
from doorward.shared.matching.tuning import lower_of, save_tuning, tuned_algorithm

SITE_KNOTS = [[0.7, 0.0], [0.91, 1.0], [0.93, 2.0], [0.945, 3.0], [0.98, 4.0]]


def test_a_calibration_of_the_first_release_s_qfm16_only_makes_it_stricter(new_site):
    site = new_site()
    (path := site.tuning_path("fingerprint", "qfm16")).parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"format": 1, "version": 1, "knots": SITE_KNOTS, "learned": {}}))
    algorithm = tuned_algorithm(site, "fingerprint", "qfm16")
    assert algorithm.calibration.evidence([0.91, 0.965]) == pytest.approx([1, 3])
    assert algorithm.calibration.evidence(0.945) == pytest.approx(Qfm16.calibration.evidence(0.945))
    with pytest.raises(Problem, match="run `doorward calibrate fingerprint`"):
        check_matcher(site, "fingerprint", "qfm16")

    algorithm.calibration = Calibration(SITE_KNOTS)
    save_tuning(site, "fingerprint", algorithm)
    assert tuned_algorithm(site, "fingerprint", "qfm16").calibration.evidence(0.945) == 3
    assert "this site's calibration" in check_matcher(site, "fingerprint", "qfm16")


steps = st.lists(st.tuples(st.floats(0.01, 3), st.floats(0, 9)), min_size=2, max_size=6)
calibrations = steps.map(lambda some: Calibration(tuple(map(tuple, np.cumsum(some, axis=0)))))


@settings(derandomize=True)
@given(calibrations, calibrations)
def test_the_lower_of_two_never_claims_more_and_agrees_at_their_knots(one, other):
    lower, anywhere = lower_of(one, other), np.geomspace(0.001, 1000, 2000)
    assert np.all(
        lower.evidence(anywhere) <= np.minimum(one.evidence(anywhere), other.evidence(anywhere)) + 1e-6
    )
    for score, _ in one.knots + other.knots:
        assert lower.evidence(score) == pytest.approx(min(one.evidence(score), other.evidence(score)))
