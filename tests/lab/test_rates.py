import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyeer.eer_stats import calculate_roc, get_eer_values
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score, roc_curve

from doorward.lab.evaluation import protocols
from doorward.lab.evaluation.identification import searches
from doorward.lab.evaluation.intervals import Share, design_effect, eer_interval
from doorward.lab.evaluation.rates import REFUSED, Curve, fold_accuracies
from doorward.lab.evaluation.wording import percent

tied = st.lists(st.integers(0, 8).map(float), min_size=1, max_size=40)
distinct = st.lists(st.floats(-5, 5), min_size=1, max_size=40)
scores = tied | distinct


@given(scores, scores)
def test_eer_and_curve_agree_with_pyeer(genuine, impostor):
    thresholds, fmr, fnmr = calculate_roc(genuine, impostor)
    curve = Curve(genuine, impostor)
    assert curve.fmr(thresholds) == pytest.approx(fmr)
    assert curve.fnmr(thresholds) == pytest.approx(fnmr)
    # pyeer lacks the threshold that matches nothing, and gives up if the curves cross only there.
    assert curve.equal_error().mean_error == pytest.approx(get_eer_values(np.r_[fmr, 0], np.r_[fnmr, 1])[3])


@given(scores, scores, st.sampled_from([0, 0.01, 0.1, 0.25, 0.5]))
def test_area_and_operating_points_agree_with_scikit_learn(genuine, impostor, limit):
    truth = [1] * len(genuine) + [0] * len(impostor)
    fpr, tpr, _ = roc_curve(truth, genuine + impostor, drop_intermediate=False)
    curve = Curve(genuine, impostor)
    assert curve.area() == pytest.approx(roc_auc_score(truth, genuine + impostor))
    assert curve.at_fmr(limit).fmr <= limit
    assert curve.at_fmr(limit).fnmr == pytest.approx(1 - tpr[fpr <= limit].max())


def test_a_refusal_is_an_error_at_every_threshold():
    curve = Curve([REFUSED, 9, 9, 9], [REFUSED, 1, 2, 3])
    assert curve.at_fmr(0.99).fnmr == 0.25
    assert curve.equal_error().mean_error == 0.25


@given(st.integers(0, 300), st.integers(0, 300))
def test_exact_intervals_agree_with_scipy(hits, misses):
    expected = binomtest(hits, hits + misses).proportion_ci() if hits + misses else (0, 1)
    assert Share(hits, hits + misses).interval() == pytest.approx(tuple(expected), abs=1e-8)


def crowd(people, samples, talent, seed):
    """Genuine scores are normal around 3 with variance 1, of which `talent` is the person's own."""
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(people, dtype=np.int32), samples)
    pairs = protocols.all_pairs(person)
    noise = random.normal(size=len(pairs.same))
    own = 3 + random.normal(0, talent**0.5, people)[person[pairs.probe]] + noise * (1 - talent) ** 0.5
    made = np.where(pairs.same, own, noise)
    return (
        Curve(made[pairs.same], made[~pairs.same]),
        made,
        pairs.same,
        person[pairs.enrol],
        person[pairs.probe],
    )


def test_the_interval_covers_the_true_eer_when_people_differ():
    intervals = [eer_interval(*crowd(40, 3, 0.8, seed)) for seed in range(20)]
    assert sum(low <= norm.cdf(-1.5) <= high for low, high in intervals) >= 17


def test_the_interval_is_wider_when_errors_belong_to_people():
    alike, different = (np.ptp(eer_interval(*crowd(60, 12, talent, 0))) for talent in (0, 0.95))
    assert different > 2 * alike


def test_repeating_a_persons_tries_adds_no_information():
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(400, dtype=np.int32), 10)
    assert design_effect((random.random(400) < 0.2)[person], [person]) == pytest.approx(10, rel=0.2)
    assert design_effect(random.random(4000) < 0.2, [person, random.permutation(person)]) < 1.4


def test_each_lfw_fold_takes_its_threshold_from_the_others():
    made = np.array([5.0, 6, 1, 2, 15, 16, 11, 12])
    same, folds = np.array([1, 1, 0, 0] * 2, bool), np.repeat([0, 1], 4)
    assert fold_accuracies(made, same, folds).tolist() == [0.5, 0.5]
    assert fold_accuracies(made % 10, same, folds).tolist() == [1, 1]


def test_protocols_give_fvcs_published_counts():
    person = np.repeat(np.arange(100, dtype=np.int32), 8)
    assert np.bincount(protocols.fvc(person).same).tolist() == [4950, 2800]
    assert np.bincount(protocols.all_pairs(person).same).tolist() == [316_800, 2800]


def test_past_the_limit_only_impostor_pairs_are_thinned(monkeypatch):
    monkeypatch.setattr(protocols, "MAX_PAIRS", 20_000)
    pairs = protocols.all_pairs(np.repeat(np.arange(100, dtype=np.int32), 8))
    assert (pairs.same.sum(), pairs.thinned_from) == (2800, 319_600)
    assert len(pairs.same) == pytest.approx(20_000, rel=0.03)


def test_ranks_count_ties_and_refusals_against_the_owner():
    person = np.array([0, 1, 0, 0, 1, 1, 2], np.int32)
    by_probe = np.array([[9, 1], [5, 5], [1, 7], [REFUSED, REFUSED], [8, 2]])
    enrol, probe = np.tile([0, 1], 5), np.repeat(np.arange(2, 7), 2)
    found = searches(person, protocols.Pairs(enrol, probe, person[enrol] == person[probe]), by_probe.ravel())
    assert found.ranks.tolist() == [1, 2, 1, np.inf]
    assert found.cmc().tolist() == [0.5, 0.75]
    assert found.open_set.at_fmr(0).fnmr == 0.75  # Only the 9 beats the stranger's 8.


@pytest.mark.parametrize(
    ("rate", "text"),
    [(0, "0.00%"), (0.0276, "2.76%"), (0.00034, "0.034%"), (1e-4, "0.010%"), (2.5e-7, "0.000025%")],
)
def test_a_small_rate_is_never_shown_as_zero(rate, text):
    assert percent(rate) == text
