"""`evaluate` on files of scores: any matcher's, its own, and those that it writes for pyeer and bob."""

import csv
import sys
from types import ModuleType

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyeer.eer_stats import calculate_roc, get_eer_values

from doorward.bus.errors import Problem
from doorward.lab.evaluation.rates import REFUSED
from doorward.lab.evaluation.score_files import table
from doorward.lab.evaluation.score_files.read import ScoreOptions, read_scores, read_two_lists

TOY = ("--algorithm", "toy")
PAIRS = [("1_1", "1_2", 0.75), ("2_1", "2_2", 0.5), ("1_1", "2_2", 0.25), ("2_1", "1_2", 0.625)]
OF_THE_SOURCE = {"algorithm", "modality", "dataset", "layout", "protocol", "notes", "stray_files"}


def lines(row, header=None):
    filled = [
        row.format(a=a, b=b, p=a[0], q=b[0], score=score, comma=str(score).replace(".", ","), same=int(a[0] == b[0]),
                   sign=1 if a[0] == b[0] else -1, word="Target" if a[0] == b[0] else "nontarget")
        for a, b, score in PAIRS
    ]  # fmt: skip
    return "\n".join([header, *filled] if header else filled) + "\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, **said):
        (tmp_path / "s.txt").write_text(text, encoding="utf-8")
        return read_scores(tmp_path / "s.txt", ScoreOptions(**said))

    return read_text


@pytest.mark.parametrize(
    ("text", "people"),
    [
        (lines("{score},{same}", "score,label"), None),
        (lines("{comma};{word};", "\ufeffScores of 2026\n\nMatch Score;Is genuine;"), None),
        (lines("7,{same},{score}", ",y_true,cosine_similarity"), None),
        (lines('"{comma}",{same}', "Score (raw),same"), None),
        (lines("{a}\t{b}\t{score}\t{same}", "file1\tfile2\tscore\tsame"), 2),
        (lines("/d/{a}.png,/d/{b}.png,{score},", "enrol,probe,score,reason"), 2),
        (lines("{p},{q},{score}", "bio_ref_subject_id,probe_subject_id,score"), 2),
        (lines("{sign} {score}"), None),
        (
            lines("{comma};{word}", "score;same").replace("nontarget", "FALSCH").replace("Target", "WAHR"),
            None,
        ),
        (lines("{same}.000e+00 {score}", "# label score"), None),
        (lines("  {score}   {a}.xyt   {b}.xyt"), 2),
        (lines("{a} {b} {score} {word}"), 2),
        (lines("{p} {q} {b} {score}"), 2),
        (lines("{p} {a} {q} {b} {score}"), 2),
    ],
)
def test_scores_as_people_save_them(read, text, people):
    scored = read(text)
    assert scored.scores.tolist() == [0.75, 0.5, 0.25, 0.625]
    assert scored.pairs.same.tolist() == [True, True, False, False]
    assert (scored.owners and len(set(scored.owners))) == people


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("score,same\n", "holds no score"),
        ("score,same\n1,0\n0,1\n", "--distances or --similarities"),
        ("distance,same\n1,1\n0,0\n", "--distances or --similarities"),
        ("score,distance,same\n1,0,1\n", "choose one with --column"),
        ("cosine,same\n0.5,1\n", "with --column"),
        ("score,match\n0.5,1\n0.1,0\n", "nothing says which pairs are genuine"),
        ("score;same\n1,234;1\n9;0\n", "line 2: the mark in '1,234'"),
        ("score;same\n1.234;1\n0,5;0\n", "line 2: the mark in '1.234'"),
        ("score,same\n0.5,1\nhigh,0\n", "line 3: 'high' is not a plain number"),
        ("score,same\n0.5,1\n0.1,2\n", "line 3: a label is 1 or 0"),
        ("score,same\n0.5,1\n0.1,0\n0.2,-1\n", "line 4: the labels have both"),
        ("same,score\n1,0.5\n0\n", "line 3: 1 value"),
        ("score,same\ninf,1\n0.1,0\n", "line 2: a score is infinitely good"),
        ("person1,person2,score,same\na,a,2,1\na,b,1,1\n", "line 3: the label contradicts"),
        ("person1,person2,score\nann,Ann,2\nann,bob,1\n", "'Ann' and 'ann' may be one person or two"),
        ("person1,person2,score\n007,7.0,2\n007,8,1\n", "may be one person or two"),
        ("0\n0.75\n0.12\n", "line 1: 0 may be a score, or the heading"),
        ("same,distance\n1,0.2\n0,-1\n0,0.9\n", "line 3: a distance of -1"),
        (("0.5 " * 9 + "\n") * 9, "a matrix"),
        ("enrol,probe,score\na/1_1,b/1_2,0.9\na/1_1,a/2_1,0.1\n", "people by a folder per person.*--pattern"),
        ("1,75\n0,12\n", "one number or two"),
        ("1 0.5 0.4\n0 0.1 0.2\n", "cannot tell which column"),
        ("a a s1 s2 0.5\na b s1 s2 0.1\nb b s2 s1 0.4\nb a s2 s2 0.4\n", "not in bob's order"),
    ],
)
def test_doubt_gets_a_message(read, text, message):
    with pytest.raises(Problem, match=message):
        read(text)


def test_a_file_of_scores_has_the_rules_of_every_table(read):
    header = "enrol,probe,same,score\n"
    scored = read(f'{header}\'-a,#b,1,"1,025"\n{header}#b,c,0,973\nc,d,0,-\n# done\n')
    assert scored.names == ["#b", "-a", "c", "d"]
    assert scored.scores.tolist() == [1025, 973, REFUSED]


@pytest.mark.parametrize("text", [",0\n0,0.75\n1,0.5\n2,0.25\n", "0,75\n0,5\n0,25\n"])
def test_two_lists_from_pandas_or_with_decimal_commas(tmp_path, text):
    (path := tmp_path / "s.txt").write_text(text)
    assert read_two_lists(path, path, ScoreOptions(distances=False)).scores.tolist() == [0.75, 0.5, 0.25] * 2


def test_what_powershell_saves_is_read(tmp_path):
    (tmp_path / "s.txt").write_text(lines("{sign} {score}"), encoding="utf-16", newline="\r\n")
    assert read_scores(tmp_path / "s.txt", ScoreOptions()).scores.tolist() == [0.75, 0.5, 0.25, 0.625]


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 3)
    with pytest.raises(Problem, match="more than 3 rows"):
        read(lines("{sign} {score}"))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*',; \t\n\n"#01', "score", "same", "enrol", "probe", "0.5", "a_1.x", "nan"]))
)
def test_any_text_is_read_or_gets_a_message(tmp_path_factory, parts):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text("".join(parts))
    try:
        scored = read_scores(path, ScoreOptions())
    except Problem as problem:
        assert str(path) in str(problem)
    else:
        assert scored.pairs.same.any() and not scored.pairs.same.all()


def test_distances_give_pyeers_rate_and_a_threshold_that_is_a_distance(run, tmp_path):
    random = np.random.default_rng(0)
    genuine, impostor = random.normal(4, 1, 200), random.normal(6, 1, 900)
    np.savetxt(tmp_path / "g.txt", genuine)
    np.savetxt(tmp_path / "i.txt", impostor)
    lists = "--genuine", tmp_path / "g.txt", "--impostor", tmp_path / "i.txt"
    with pytest.raises(Problem, match="--distances"):
        run("evaluate", *lists)
    [found] = run("evaluate", *lists, "--distances", "--json")
    assert found["eer"] == pytest.approx(get_eer_values(*calculate_roc(-genuine, -impostor)[1:])[3])
    errors = np.mean(genuine > found["eer_threshold"]), np.mean(impostor <= found["eer_threshold"])
    assert np.mean(errors) == pytest.approx(found["eer"])
    assert found["people"] is found["eer_interval"] is None
    assert "worse than chance" in run("evaluate", *lists, "--similarities")


@pytest.mark.parametrize("protocol", ["all", "fvc", "open-set", "lfw"])
def test_its_own_file_gives_the_same_figures(toy_set, run, tmp_path, protocol):
    root = toy_set(people=12, noise=70, layout="P_{person}/P_{person}_000{sample}.jpg")
    (root / "P_2/P_2_0002.jpg").write_text("broken")
    (root / "pairs.txt").write_text("2 1\nP_1 1 2\nP_1 1 P_2 2\nP_10 1 3\nP_10 2 P_4 1")
    [made] = run(
        "evaluate", "face", root, *TOY, "--protocol", protocol, "--scores", tmp_path / "s.csv", "--json"
    )
    [back] = run("evaluate", tmp_path / "s.csv", "--json")
    assert made["refused"] and made["observed_fmr_at_stated"]
    assert {key for key in made if made[key] != back[key]} <= OF_THE_SOURCE


def test_other_tools_get_the_same_rate_with_refused_pairs_counted(toy_set, run, tmp_path, monkeypatch):
    # pyeer's reports import this, which newer Pythons lack. Its reader does not use it.
    monkeypatch.setitem(sys.modules, "pkg_resources", ModuleType("pkg_resources"))
    from pyeer import eer_info

    root = toy_set(noise=70, layout="NA{person}/a {sample}.png")
    (root / "NA2/a 2.png").write_text("broken")
    [made] = run("evaluate", "face", root, *TOY, "--scores", tmp_path / "s.csv", "--json")
    for style, name in (("pyeer", "p.txt"), ("bob", "b.csv"), ("bob-measure", "m.txt")):
        run("evaluate", tmp_path / "s.csv", "--scores", tmp_path / name, "--scores-format", style)

    pyeers = [
        [*map(vars(eer_info)["__get_score"], (tmp_path / f"p-{side}.txt").read_text().splitlines())]
        for side in ("genuine", "impostor")
    ]
    assert get_eer_values(*calculate_roc(*pyeers)[1:])[3] == pytest.approx(made["eer"])
    label, score = np.loadtxt(tmp_path / "m.txt").T
    assert [score[label == 1].tolist(), score[label == -1].tolist()] == pyeers
    bobs = csv.DictReader((tmp_path / "b.csv").read_text().splitlines())
    assert [float(r["score"]) for r in bobs if r["bio_ref_subject_id"] == r["probe_subject_id"]] == pyeers[0]
    found = run("evaluate", tmp_path / "b.csv", tmp_path / "m.txt", "--json")
    assert [(each["algorithm"], each["eer"]) for each in found] == [("b", made["eer"]), ("m", made["eer"])]
    with pytest.raises(Problem, match="overwrite"):
        run("evaluate", tmp_path / "s.csv", "--scores", tmp_path / "s.csv")
