import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorward.bus.errors import Problem
from doorward.lab.evaluation import virtual
from doorward.lab.evaluation.combinations import each_combination
from doorward.lab.evaluation.strangers import admit
from doorward.services.fusion_decider.rules import Evidence, decide
from doorward.shared.calibration import Calibration
from doorward.shared.looks import EARLY
from doorward.shared.site.policy import Policy

MODALITIES = ["fingerprint", "face", "vein", "ecg"]


@given(st.sampled_from(each_combination(MODALITIES, Policy())), st.integers(0, 1000))
def test_skipping_hopeless_attempts_changes_no_decision(policy, seed):
    random = np.random.default_rng(seed)
    nobody = np.full(20, virtual.NOBODY)
    pools = {
        m: virtual.ProbePool(nobody, nobody, random.exponential(2.5, (20, 3)).astype("f4"))
        for m in MODALITIES
    }
    attempts = virtual.stranger_attempts(pools, 30, random)
    assert len(set(zip(*attempts.values(), strict=True))) == 30
    for number, admitted in enumerate(admit(policy, pools, attempts)[0]):
        rows = {m: pools[m].evidence[attempts[m][number]].tolist() for m in MODALITIES}
        verdict = decide(policy, {m: Evidence(dict(zip("012", rows[m], strict=True))) for m in rows}, 3)
        assert admitted == int(verdict.person or virtual.NOBODY)


def test_rejoining_moves_evidence_with_its_person():
    part = virtual.ProbePool(
        np.arange(6), np.array([0, 1, 2, 3, 4, virtual.NOBODY]), np.eye(6, 5, dtype="f4")
    )
    joined = virtual.rejoined(part, np.random.default_rng(0))
    assert joined.enrolled_as.tolist() == [*joined.evidence[:5].argmax(axis=1), virtual.NOBODY]
    assert joined.enrolled_as.tolist() != part.enrolled_as.tolist()


@pytest.fixture
def sets(toy_set):
    roots = {m: toy_set(m, people=18, samples=4, seed=seed) for seed, m in enumerate(["fingerprint", "face"])}
    return [word for m, root in roots.items() for word in (f"{m}={root}", "--algorithm", f"{m}=toy")]


def test_owners_get_in_and_strangers_and_halves_do_not(toy, sets, run):
    toy.Toy.calibration = Calibration(((-120.0, 0.0), (-30.0, 3.0), (0.0, 8.0)))
    found = run("strangers", *sets, "--attempts", 10_000, "--json")
    main = found["outcomes"][0]
    assert (found["people"], found["rounds"], main["policy"]) == (12, 4, "scores of fingerprint, face")
    assert main["let_in"] == main["genuine_attempts"] == 4 * 12 * 2
    assert (main["wrong_openings"], main["stranger_attempts"]) == (0, 10_000)
    assert main["half_stranger_attempts"] == 4 * 2 * 24**2 and not main["half_stranger_openings"]
    assert main["upper_bound"] > 2 * 3 / 10_000  # Three in as many would hold for independent attempts.
    assert main["budget_is"] == "extrapolated"
    assert "virtual" in run("strangers", *sets, "--attempts", 10)


def test_a_boastful_calibration_is_caught(toy, sets, run):
    toy.Toy.calibration = Calibration(((-100.0, 0.0), (-80.0, 8.0), (0.0, 12.0)))
    main = run("strangers", *sets, "--attempts", 2000, "--json")["outcomes"][0]
    assert main["budget_is"] == "exceeded"
    assert [rate["budget_is"] for rate in main["half_strangers"].values()] == ["exceeded"] * 2


def test_half_strangers_hold_an_extra_too_and_try_as_often_as_asked(toy, sets, run):
    main = run("strangers", *sets, "--extra", "face", "--attempts", 400, "--json")["outcomes"][0]
    assert {held: rate["attempts"] for held, rate in main["half_strangers"].items()} == {"face": 400}


def test_relearning_uses_only_people_who_take_no_part(toy_set, run):
    words = ["strangers", f"face={toy_set(people=12)}", "--algorithm", "face=cheat"]
    assert "may have learned" in run(*words)
    assert run(*words, "--relearn", "--json")["people"] == 5


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--people", 17], "too few"), (["--rule", "most"], "rule"), (["--extra", "ecg"], "ecg")],
)
def test_a_mistake_gets_one_line(sets, run, words, message):
    with pytest.raises(Problem, match=message):
        run("strangers", *sets, *words)


def test_strangers_with_no_evidence_at_all_do_not_show_the_budget(toy, sets, run, monkeypatch):
    monkeypatch.setattr(toy.Toy, "calibration", Calibration(((-30.0, 0.0), (0.0, 12.0))))
    printed = run(
        "strangers", *sets, "--extra", "face", "--attempts", 100_000, "--budget", 0.01, "--cores", 1
    )
    rows = [line for line in printed.splitlines() if line.startswith("scores of fingerprint + face")]
    assert rows and all("extrapolated" in row for row in rows)


def test_early_looks_are_paid_for():
    """Strangers with exactly the corrected evidence, afresh at each look: the worst that looks can do."""
    policy, random = Policy(require=["fingerprint"], budget=1e-3), np.random.default_rng(0)
    nobody = np.full(200_000, virtual.NOBODY)
    whole, *early = -np.log10(random.random((len(EARLY) + 1, len(nobody), 1))).astype("f4")
    early = [evidence / look.factor for evidence, look in zip(early, EARLY, strict=True)]
    attempts = {"fingerprint": np.arange(len(nobody))}

    def opened(*pool):
        pools = {"fingerprint": virtual.ProbePool(nobody, nobody, *pool)}
        return np.mean(admit(policy, pools, attempts)[0] != virtual.NOBODY)

    assert opened(whole, tuple(early)) == pytest.approx(policy.budget, rel=0.2)
    assert 0.1 < opened(np.zeros_like(whole), tuple(early)) / policy.budget < 0.3
    assert opened(np.max([whole, *early], axis=0)) > 3 * policy.budget
