"""An outbox keeps its rows through a restart, and never loses one without saying so."""

from contextlib import closing

import pytest

from doorward.bus.calls import Caller
from doorward.bus.errors import Problem
from doorward.bus.procedures import DoorRow
from doorward.shared.site import outbox_file
from doorward.shared.site.folder import DECIDER, MAIN
from doorward.shared.site.outbox import Outbox


@pytest.fixture
def opened(small_site):
    bus = small_site().bus(DECIDER, MAIN)
    return lambda path: closing(Outbox(bus, Caller(bus), path))


def drained(outbox):
    kinds = []
    while batch := outbox._next_batch():
        kinds += [outbox._dated(row).kind for row in batch]
        outbox._forget(batch)
    return kinds


def test_rows_and_the_pcs_time_outlast_a_restart(opened, tmp_path):
    with opened(tmp_path / "outbox") as outbox:
        outbox.note_time(1000)
        outbox.commit("front", DoorRow(kind="accept"), DoorRow(kind="reject"))
    with opened(tmp_path / "outbox") as outbox:
        assert outbox.known_time() == pytest.approx(1000, abs=60)
        assert drained(outbox) == ["accept", "reject"]


def test_a_damaged_file_is_put_aside_and_a_row_says_so(opened, tmp_path):
    (tmp_path / "outbox").write_bytes(b"rubbish" * 1000)
    with opened(tmp_path / "outbox") as outbox:
        outbox.commit("front", DoorRow(kind="accept"))
        assert drained(outbox) == ["door-rows-lost", "accept"]
    assert (tmp_path / "outbox.damaged").read_bytes() == b"rubbish" * 1000


def test_a_full_file_refuses_a_commit_but_what_has_happened_waits_in_memory(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(outbox_file, "MAX_ROWS", 1)
    with opened(tmp_path / "outbox") as outbox:
        outbox.commit("front", DoorRow(kind="accept"))
        with pytest.raises(Problem, match="own log is full"):
            outbox.commit("front", DoorRow(kind="accept"))
        outbox.add("front", DoorRow(kind="reject"))
        assert sorted(drained(outbox)) == ["accept", "reject"]
