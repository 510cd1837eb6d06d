import csv
import io
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorward.bus.errors import Problem
from doorward.lab.manifest import read_manifest
from doorward.shared.readers import tables, text
from doorward.shared.readers.tables import parse_table
from doorward.shared.readers.writers import format_table


def parse(data):
    return parse_table(
        data if isinstance(data, bytes) else data.encode(), "t.csv", ["name", "door_id"], ["note"]
    )


@pytest.mark.parametrize(
    "text",
    [
        'name,door_id\n"Núñez, A",7\n',
        "name\tdoor_id\r\nNúñez, A\t7\r\n".encode("utf-16"),
        "\ufeffName;Door ID\r\nNúñez, A;7\r\n",
        "name\tdoor-id\t\t\rNúñez, A\t7\t\t\r",
        'sep=;\nStaff list, by name\n;;\n"door id"; name \n\n 7 ;Núñez, A\n;\ndoor id;name\n',
        'The "new" list\n"Staff" of 2027\nname,door_id,age\n"Núñez, A", 7\n',
    ],
)
def test_however_it_was_saved_it_reads_the_same(text):
    assert [dict(row.values) for row in parse(text)] == [{"name": "Núñez, A", "door_id": "7", "note": ""}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "t.csv: the file is empty"),
        ("name,door\na,1\n", "no column 'door_id'"),
        ("name,door_id,Name\n", "line 1: two columns"),
        ("name,door_id\n\nNúñez, A,7\n", "line 3: more values than named columns"),
        ("name,door_id,,\nNúñez, A,7,\n", "line 2: more values than named columns"),
        ('name,door_id\n"a,1\nb,2\n', "line 2: check the quotation marks"),
        ("name,door_id\nNúñez,7\n".encode("cp1252"), "line 2: not UTF-8"),
    ],
)
def test_what_is_ambiguous_names_its_cause(data, message):
    with pytest.raises(Problem, match=message):
        parse(data)


def test_a_comment_is_passed_over_but_a_name_may_start_like_one():
    assert [row["name"] for row in parse("name,door_id\n#12,7\n#N/A\n# done\n")] == ["#12", "#N/A"]


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["utf-8", "utf-16"]), st.integers(3, 9))
def test_lines_are_whole_wherever_a_block_ends(ending, encoding, size):
    lines = [f"{word}{ending}" for word in ("Núñez", "", "名前", "a\u2028b")]
    with patch.object(text, "_BLOCK_BYTES", size):
        assert [*text.Text("t", "".join(lines).encode(encoding)).lines()] == lines


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_BYTES"])
def test_limits(monkeypatch, tmp_path, limit):
    (tmp_path / "t.csv").write_text("name,door_id\n" + "a,1\n" * 3)
    monkeypatch.setattr(tables, limit, 2)
    with pytest.raises(Problem, match="split it"):
        tables.read_table(tmp_path / "t.csv", ["name"])


@given(st.binary(max_size=60) | st.text('name,;"\t\r\n\0_dorid', max_size=60).map(str.encode))
def test_any_bytes_give_rows_or_one_line(data):
    try:
        assert all(row.line > 1 for row in parse(b"name,door_id\n" + data))
    except Problem as problem:
        assert "\n" not in str(problem)


@given(st.lists(st.text("=+-@'\",;a1. \n|(", max_size=8).map(str.strip), max_size=5))
def test_what_is_written_reads_back(names):
    rows = parse(format_table(["name", "door_id"], [(name, 1) for name in names]))
    assert [row["name"] for row in rows] == names


def test_formulas_become_text_but_numbers_and_paths_stay():
    formulas = ["=1+1", "+cmd|'/c calc'!A0.png", "-2+3", "@SUM(A1).png", "\t=1", "=a.png"]
    plain = [-0.5, "-1e-05", "-left/1.png", "@scans/a b.png", "O'Neil"]
    _, written = csv.reader(io.StringIO(format_table(["a"], [formulas + plain])))
    assert written == [f"'{text}" for text in formulas] + [str(value) for value in plain]


def manifest(tmp_path, rows):
    (tmp_path / "m.csv").write_text(f"attempt,person,modality,file,group\n,ann,face,a.png,\n{rows}")
    return read_manifest(tmp_path / "m.csv")


def test_a_manifest_gathers_each_attempts_rows(tmp_path):
    read = manifest(tmp_path, "7,ann,Face,x\\b.png,g\n8,,face,c.png,\n7,ann,fingerprint,d.png,g\n")
    assert read.enrolments == {"ann": {"face": [tmp_path / "a.png"]}}
    assert [(a.id, a.truth, a.group) for a in read.attempts] == [("7", "ann", "g"), ("8", None, None)]
    assert read.attempts[0].files == {"face": [tmp_path / "x/b.png"], "fingerprint": [tmp_path / "d.png"]}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "no attempt"),
        (",,face,b.png,", "line 3: a row needs"),
        ("1,bob,face,b.png,", "line 3: 'bob' is not enrolled"),
        ("1,ann,iris,b.png,", "line 3: no modality 'iris'"),
        ("1,ann,face,,", "line 3: file is empty"),
        ("1,ann,face,b.png,\n1,,vein,c.png,", "line 4: attempt '1' has person '' here but 'ann' on line 3"),
    ],
)
def test_a_mistake_in_a_manifest_names_its_line(tmp_path, rows, message):
    with pytest.raises(Problem, match=message):
        manifest(tmp_path, rows)
