import numpy as np
import pytest
from typer.testing import CliRunner

from doorward.bus.errors import Problem
from doorward.cli.main import app
from doorward.lab.bench import console, galleries, peers
from doorward.lab.bench.features import FEATURES
from doorward.lab.bench.figures import Figure, Peer, Target
from doorward.lab.bench.timing import in_turns
from doorward.shared.samples import Refusal


@pytest.mark.parametrize(
    ("value", "theirs", "target", "verdict"),
    [
        (2, 10, ("faster", 5), "met"),
        (2.1, 10, ("faster", 5), "MISSED"),
        (15, 10, ("within", 1.5), "met"),
        (16, 10, ("within", 1.5), "MISSED"),
        (2, None, ("faster", 5), "not measured"),
        (301, None, ("at most", 300), "MISSED"),
        (300, None, ("at most", 300), "met"),
        (99.4, None, ("at least", 99.5), "MISSED"),
        (100, None, ("at least", 99.5), "met"),
    ],
)
def test_verdicts(value, theirs, target, verdict):
    assert Figure("work", value, "ms", Peer("peer", theirs), Target(*target)).verdict == verdict


def test_a_row_sets_the_ratio_beside_its_target():
    figure = Figure("Search", 1.234, "µs", Peer("NBIS", 1234.5), Target("faster", 100))
    assert figure.row() == ("Search", "1.23 µs", "NBIS: 1,234 µs", "1,000x faster", "100x faster", "met")


def test_neither_the_warm_up_nor_a_refused_input_is_timed(monkeypatch):
    def picky(given):
        if given == 50:
            raise Refusal("no")
        return 2 * given

    monkeypatch.setattr("doorward.lab.bench.timing.cpu_ms", lambda work, given: work(given))
    assert in_turns([float, picky], [1000, 1, 50, 3]) == [2, 4]
    with pytest.raises(Problem, match="too few"):
        in_turns([float, picky], [1, 50])


def test_generated_faces_are_distinct_people(models):
    codes = np.array([[code.vector for code in person] for person in galleries.unpacked("face", 300)])
    cosines = codes[:, 0] @ codes[:, 1].T
    assert np.diag(cosines).mean() == pytest.approx(galleries.SAME_FACE_COSINE, abs=0.02)
    assert cosines[~np.eye(300, dtype=bool)].max() < np.diag(cosines).min()


@pytest.fixture
def bench(monkeypatch):
    for changes_the_process in ("stop_on_signals", "quiet_logs"):
        monkeypatch.setattr(f"doorward.cli.bench.{changes_the_process}", lambda: None)
    return lambda *words: CliRunner().invoke(app, ["bench", *words], catch_exceptions=False)


def test_it_runs_on_generated_samples_and_names_a_missing_peer(bench, monkeypatch):
    monkeypatch.setattr(peers, "find_spec", lambda module: None)
    result = bench("heart", "--quick")
    assert result.exit_code == 0
    assert "generated" in result.output
    for modality in ("ecg", "pulse"):
        [row] = [line for line in result.output.splitlines() if line.startswith(modality)]
        assert "pip install neurokit2" in row
        assert "not measured" in row


def test_the_console_and_the_api_take_every_request_in_the_table_of_features(
    bench, tool, models, monkeypatch
):
    tool("mosquitto")
    monkeypatch.setattr(console, "TRIES", {"console": 1, "api": 1})
    result = bench("console", "--quick")
    assert result.exit_code == 0, result.output
    assert result.output.count(" ms") == sum(bool(one.console) + bool(one.api) for one in FEATURES)


def test_an_unknown_part_names_the_choices(bench):
    with pytest.raises(Problem, match="no benchmark 'iris'; choose from fingerprint"):
        bench("iris")
