"""`compare`, `evaluate`, `inspect` and `generate`, as a user runs them."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from pyeer.eer_stats import calculate_roc, get_eer_values

from doorward.bus.errors import Problem
from doorward.lab.evaluation import workers
from doorward.lab.evaluation.datasets import scan
from doorward.shared.site.plugins import algorithm_names

TOY = ("--algorithm", "toy")


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_help_imports_nothing_heavy():
    code = (
        "import sys, doorward.cli.lab; print({'numpy', 'cv2', 'pydantic', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_two_samples_get_a_verdict_and_a_rate(toy_set, run):
    root = toy_set()
    same = run("compare", "face", root / "p1/1.png", root / "p1/2.png", *TOY, "--json")
    assert same["match"] and same["extrapolated"]
    assert same["false_match_rate"] == pytest.approx(10 ** -(8 + same["score"] / 12))
    assert "\nno match" in run("compare", "face", root / "p1/1.png", root / "p2/1.png", *TOY)
    with pytest.raises(Problem, match=r"gone\.png: no such file"):
        run("compare", "face", root / "p1/1.png", root / "gone.png", *TOY)


def test_a_list_keeps_its_rows_and_reads_each_file_once(toy, toy_set, run):
    root = toy_set()
    (root / "bad.png").write_bytes(b"not a picture")
    listed = [("p1/1.png", "p1/2.png"), ("p1/1.png", "bad.png"), ("p2\\1.png", "p1/1.png"), ("", "p1/2.png")]
    (root / "in.csv").write_text("Enrol;Probe\n" + "".join(f"{a};{b}\n" for a, b in listed * 2))
    run("compare", "face", "--pairs", root / "in.csv", "--out", root / "out.csv", *TOY)
    rows = rows_of(root / "out.csv")
    assert list(rows[0]) == ["enrol", "probe", "score", "reason"]
    assert [(row["enrol"], row["probe"]) for row in rows] == listed * 2
    assert [(bool(row["score"]), row["reason"][:6]) for row in rows[:4]] == [
        (True, ""), (False, "probe:"), (True, ""), (False, "enrol:"),
    ]  # fmt: skip
    assert len(toy.extracted) == 3
    alone = run("compare", "face", root / "p1/1.png", root / "p1/2.png", *TOY, "--json")
    assert float(rows[0]["score"]) == alone["score"] > float(rows[2]["score"])


def test_the_output_never_replaces_the_list(toy, tmp_path, run):
    (tmp_path / "in.csv").write_text("enrol,probe\n")
    with pytest.raises(Problem, match="overwrite"):
        run("compare", "face", "--pairs", tmp_path / "in.csv", "--out", tmp_path / "in.csv", *TOY)
    assert run("compare", "face", "--pairs", tmp_path / "in.csv", *TOY).strip() == "enrol,probe,score,reason"


def test_no_output_replaces_a_sample_or_another_output(toy_set, tmp_path, run):
    root = toy_set()
    sample, before = root / "p1/1.png", (root / "p1/1.png").read_bytes()
    (root / "in.csv").write_text("enrol,probe\np1/1.png,p1/2.png\n")
    for words in (
        ("compare", "face", "--pairs", root / "in.csv", "--out"),
        ("evaluate", "face", root, "--scores"),
        ("evaluate", "face", root, "--report"),
    ):
        with pytest.raises(Problem, match="overwrite"):
            run(*words, sample, *TOY)
    assert sample.read_bytes() == before
    with pytest.raises(Problem, match="a file each"):
        run("evaluate", "face", root, "--report", tmp_path / "same", "--scores", tmp_path / "same", *TOY)


def test_results_that_were_saved_among_the_samples_are_nobodys(tmp_path, run):
    run("generate", "ecg", tmp_path / "hearts", "--people", 3, "--samples", 2)
    [first] = run("evaluate", "ecg", tmp_path / "hearts", "--plots", tmp_path / "hearts/plots", "--json")
    [again] = run("evaluate", "ecg", tmp_path / "hearts", "--json")
    assert again["people"] == first["people"] == 3 and again["stray_files"]
    for name in ("a/1.png", "b/1.png", "pictures/1-minutiae-stages.png"):
        (tmp_path / "fingers" / name).parent.mkdir(parents=True)
        (tmp_path / "fingers" / name).touch()
    assert scan(tmp_path / "fingers", "fingerprint").owners == ["a", "b"]


def test_only_probes_get_the_spoof_check(toy_set, run):
    root = toy_set()
    PIL.Image.open(root / "p1/2.png").resize((8, 2)).save(root / "p1/2.png")
    (root / "in.csv").write_text("enrol,probe\np1/2.png,p1/1.png\np1/1.png,p1/2.png\n")
    run("compare", "face", "--pairs", root / "in.csv", "--out", root / "out.csv", "--liveness", *TOY)
    assert [row["reason"] for row in rows_of(root / "out.csv")] == ["", "probe: a photograph"]
    assert run("evaluate", "face", root, *TOY, "--liveness", "--json")[0]["refused"] == {
        "p1/2.png": "a photograph"
    }


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        ("p{person}/{sample}.png", []),
        ("10{person}_{sample}.TIF", []),
        ("day{sample}/subject{person}.bmp", ["--pattern", r"subject(\d+)"]),
    ],
)
def test_every_layout_gives_pyeers_eer_for_the_written_scores(toy_set, run, tmp_path, layout, options):
    root = toy_set(noise=70, layout=layout)
    [found] = run("evaluate", "vein", root, *TOY, "--json", "--scores", tmp_path / "s.csv", *options)
    rows = rows_of(tmp_path / "s.csv")
    genuine, impostor = ([float(row["score"]) for row in rows if row["same"] == side] for side in "10")
    assert (found["people"], len(genuine), len(impostor)) == (6, 18, 135)
    assert 0 < found["eer"] == pytest.approx(get_eer_values(*calculate_roc(genuine, impostor)[1:])[3])
    assert found["eer_interval"][0] < found["eer"] < found["eer_interval"][1]
    assert found["fnmr_at_fmr"]["0.001"] is None


def test_strays_corrupt_samples_and_loners_are_reported_and_counted(toy_set, run):
    root = toy_set()
    (root / "p1/Thumbs.db").write_text("")
    (root / "overview.png").write_text("")
    (root / "p2/3.png").write_bytes((root / "p2/3.png").read_bytes()[:40])
    for name in ("p3/2.png", "p3/3.png"):
        (root / name).unlink()
    [found] = run("evaluate", "face", root, *TOY, "--json")
    assert found["stray_files"] == ["overview.png", "p1/Thumbs.db"]
    assert list(found["refused"]) == ["p2/3.png"]
    assert found["genuine_pairs"] == 15
    assert found["eer"] == pytest.approx(2 / 15, abs=0.01)
    text = run("evaluate", "face", root, *TOY)
    assert "as strangers: p3" in text and "refused p2/3.png" in text and "Thumbs.db" in text


def test_a_folder_of_whole_sets_is_pointed_out(toy_set, run):
    root = toy_set(layout="DB{sample}/10{person}_1.png")
    assert "suggest several: DB1, DB2, DB3" in run("evaluate", "fingerprint", root, *TOY)


def test_a_folders_own_list_is_the_default(toy_set, run):
    root = toy_set()
    (root / "pairs.csv").write_text("enrol,probe,same\np1/1.png,./p1/2.png,TRUE\np1/1.png,p2/2.png,0\n")
    counts = [
        (found["protocol"], found["genuine_pairs"], found["impostor_pairs"])
        for words in (
            [root],
            [root / "pairs.csv"],
            *([root, "--protocol", p] for p in ("all", "fvc", "open-set")),
        )
        for found in run("evaluate", "face", *words, *TOY, "--json")
    ]
    assert counts == [
        ("pairs", 1, 1),
        ("pairs", 1, 1),
        ("all", 18, 135),
        ("fvc", 18, 15),
        ("open-set", 8, 48),
    ]


def test_people_follow_from_a_list_whose_paths_say_nothing(toy_set, run):
    root = toy_set(layout="all/{person}x{sample}.png")
    rows = ["all/1x1.png,all/1x2.png,1", "all/1x2.png,all/1x3.png,1", "all/1x1.png,all/2x1.png,0"]
    (root / "pairs.csv").write_text("\n".join(["enrol,probe,same", *rows]))
    assert run("evaluate", "face", root, *TOY, "--json")[0]["people"] == 2
    (root / "pairs.csv").write_text("\n".join(["enrol,probe,same", *rows, "a,b,maybe"]))
    with pytest.raises(Problem, match="line 5: same must be 1 or 0"):
        run("evaluate", "face", root, *TOY)


def test_lfws_own_list(toy_set, run, tmp_path):
    root = toy_set(noise=0, layout="P_{person}/P_{person}_000{sample}.jpg")
    lines = ["2\t1", "P_1\t1\t2", "P_1\t1\tP_2\t1", "P_3\t1\t3", "P_3\t2\tP_4\t1"]
    (tmp_path / "list.txt").write_text("\r\n".join(lines))
    [found] = run("evaluate", "face", root, "--pairs", tmp_path / "list.txt", *TOY, "--json")
    assert found["lfw_accuracy"] == {"folds": 2, "mean": 1, "standard_error": 0}
    (root / "pairs.txt").write_text("\n".join(lines[:-1]))
    with pytest.raises(Problem, match="promises 4 pairs, but it has 3"):
        run("evaluate", "face", root, *TOY)


def test_long_recordings_are_cut_without_overlap(toy, tmp_path, run):
    (tmp_path / "set").mkdir()
    for person in (1, 2):
        np.savetxt(tmp_path / f"set/patient{person}.txt", 10_000 * person + np.arange(3300))
    with pytest.raises(Problem, match="--rate"):
        run("evaluate", "ecg", tmp_path / "set", *TOY)
    [found] = run("evaluate", "ecg", tmp_path / "set", *TOY, "--rate", 100, "--json")
    assert [piece[0] for piece in toy.extracted[:3]] == [10_000, 11_100, 12_200]
    assert found["samples"] == 6
    assert any("both sides from one file" in note for note in found["notes"])


def test_folds_never_score_anybody_whom_they_learned_from(toy_set, run):
    root = toy_set(people=10)
    assert "may have seen" in run("evaluate", "face", root, "--algorithm", "cheat")
    [found] = run("evaluate", "face", root, "--algorithm", "cheat", "--folds", 5, "--json")
    assert (found["genuine_pairs"], found["impostor_pairs"], found["relearned_in_folds"]) == (30, 45, 5)
    assert found["eer_threshold"] > 900


def test_a_shortlisting_search_and_other_processes_change_no_score(toy_set, run, tmp_path, monkeypatch):
    root = toy_set(people=12, samples=4)
    run("evaluate", "face", root, *TOY, "--algorithm", "shortlisting", "--scores", tmp_path / "s.csv")
    monkeypatch.setattr(workers, "WORTH_SPREADING_S", 0)
    monkeypatch.setattr(workers, "_TRIAL_S", 0)
    run("evaluate", "face", root, *TOY, "--cores", 2, "--scores", tmp_path / "spread.csv")
    assert rows_of(tmp_path / "s-toy.csv") == rows_of(tmp_path / "s-shortlisting.csv")
    assert rows_of(tmp_path / "s-toy.csv") == rows_of(tmp_path / "spread.csv")
    links = list(workers.run_jobs(os.path.realpath, ["/proc/self"] * 6, 6, "", cores=2))
    assert not Path("/proc/self").exists() or links[0] != links[-1]


def test_observed_rates_follow_the_calibration(toy_set, run, tmp_path):
    [found] = run("evaluate", "face", toy_set(people=20), *TOY, "--json", "--scores", tmp_path / "s.csv")
    impostor = np.array([float(row["score"]) for row in rows_of(tmp_path / "s.csv") if row["same"] == "0"])
    assert found["observed_fmr_at_stated"]["0.1"] == np.mean(impostor >= -100)
    assert found["observed_fmr_at_stated"]["1e-05"] is None


def test_the_report_is_one_file_in_which_names_stay_text(toy_set, run, tmp_path):
    root = toy_set(name="<b>$x^$", noise=60)
    (root / "p1/<script>.png").write_text("")
    run("evaluate", "face", root, *TOY, "--protocol", "open-set", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "&lt;script&gt;.png" in page and "<script" not in page and "<b>" not in page
    each_plot = ["data:image/svg+xml", "data:image/svg+xml", "data:text/csv"]
    assert re.findall(r'(?:src|href)="([^;"]*)', page) == each_plot * 5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--protocol", "best"], "no protocol 'best'"),
        (["--pattern", "p"], "needs brackets"),
        (["--pattern", "(p)"], "fewer than two people"),
        (["--pattern", "(.*)"], "no genuine pair"),
        (["--folds", 6], "in 6 folds: no impostor pair"),
        (["--report", "nowhere/r.html"], "cannot write there"),
    ],
)
def test_a_mistake_gets_one_line(toy_set, run, words, message):
    with pytest.raises(Problem, match=message):
        run("evaluate", "face", toy_set(), *TOY, *words)


def test_a_class_goes_from_generated_samples_to_pictures(run, tmp_path):
    run("generate", "ecg", tmp_path / "set", "--people", 4, "--samples", 2)
    with pytest.raises(Problem, match="not empty"):
        run("generate", "ecg", tmp_path / "set")
    found = run("evaluate", "ecg", tmp_path / "set", "--algorithm", "all", "--json")
    assert [each["algorithm"] for each in found] == algorithm_names("ecg")
    assert found[0]["eer"] < 0.2 and not found[0]["refused"]
    run("inspect", "ecg", tmp_path / "set/p01/1.csv", tmp_path / "set/p01/2.csv", "--out", tmp_path / "out")
    for name in algorithm_names("ecg"):
        assert np.asarray(PIL.Image.open(tmp_path / f"out/1-{name}-stages.png")).std() > 10
    table = run("paper", "a", f"ecg={tmp_path / 'set'}", "--plots", tmp_path / "a")
    assert {path.stem for path in (tmp_path / "a").glob("*.svg")} == {"ecg-det", "ecg-scores-wave"}
    assert re.search(rf"ecg +9\.86% +set +{found[1]['eer']:.2%}", table)


def test_the_class_guides_own_matcher_works(toy, run, tmp_path):
    guide = (Path(__file__).parents[2] / "docs/class.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], vars(toy))
    toy.Toy = toy.Spectrum
    run("generate", "ecg", tmp_path / "hearts", "--people", 6, "--samples", 2)
    assert run("evaluate", "ecg", tmp_path / "hearts", *TOY, "--json")[0]["eer"] < 0.25
    assert "Spectrum" in run("inspect", "ecg", tmp_path / "hearts/p01/1.csv", *TOY, "--out", tmp_path)
