"""People are found and sorted by their names, and a renamed group lets in whom it did."""
# ruff: noqa: RUF001

import sqlite3
from contextlib import closing
from importlib.resources import files
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorward.bus import procedures as p
from doorward.bus.changes import GroupChange, PersonChange
from doorward.bus.errors import Problem
from doorward.lab.simulated_site import door_settings, make_site
from doorward.ops.backup.merge import carry_over
from doorward.services.registry import audit, audit_search, door_copy, groups, people
from doorward.services.registry.copying import Copier
from doorward.services.registry.database import connect, new_in_memory, open_database
from doorward.services.registry.folding import searchable, words_of
from doorward.services.registry.profiles import Profiles
from doorward.services.registry.vault import Vault
from doorward.shared.site.folder import standby_identity

IN_ORDER = ["ada Zorn", "Anne Marie", "Émile", "Eve", "Łukasz Nowak", "Mary O’Brien", "Søren", "Zoë"]
IN_ORDER += ["Σοφία", "Иван Петров", "أحمد", "汪伟", "王伟", "이민준", "임지우"]


class Records:
    def __init__(self, site):
        self.db, self.vault = new_in_memory(), Vault(site.storage_key_path)

    def save(self, identifier, **fields):
        with self.db:
            people.change(self.db, self.vault, PersonChange(id=identifier, **fields), "José")

    def group(self, name, **fields):
        with self.db:
            groups.change(self.db, GroupChange(name=name, **fields), "José")

    def page(self, **query):
        return Profiles(self.db, self.vault, {}, ()).page(p.PeopleQuery(**query))

    def names(self, **query):
        return [one.person.name for one in self.page(**query).profiles]

    def log(self, **query):
        return audit_search.search(self.db, self.vault, p.AuditQuery(**query)).rows


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    door = door_settings(folder, "front", {"card": "files"})
    door |= {"policy": {"require": ["card"]}, "offline_hours": 1}
    return make_site(folder, doors={"front": door}, throwaway="trial")


@pytest.fixture
def records(site):
    records = Records(site)
    records.group("Équipe de nuit", doors=("store",))
    for number, name in enumerate(reversed(IN_ORDER), 10):
        records.save(f"HR/{number}", name=name, groups=("Équipe de nuit" if name == "Zoë" else "everyone",))
    with closing(records.db):
        yield records


@pytest.mark.parametrize(
    ("search", "name"),
    [
        *[(typed, "Mary O’Brien") for typed in ("O'Brien", "obrien", "O`BRIEN, mary", "o´brien")],
        *[(typed, "Łukasz Nowak") for typed in ("Lukasz", "nowak łukasz")],
        *[(typed, "Иван Петров") for typed in ("петров ИВАН", "ivan")],
        ("Soren", "Søren"),
        ("anne-marie", "Anne Marie"),
        ("ΣΟΦΙΑ", "Σοφία"),
        ("احمد", "أحمد"),
        ("王", "王伟"),
        ("이", "이민준"),
        ("equipe", "Zoë"),
        ("eve", "Eve"),
        ("hr/10", "임지우"),
    ],
)
def test_a_search_finds_that_person_and_no_other(records, search, name):
    assert records.names(search=search) == [name]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=("C",)), max_size=8))
def test_any_name_finds_itself(name):
    assert all(word in searchable(name, "1") for word in words_of(name))


def test_pages_by_name_miss_and_repeat_nobody(records):
    records.save("twin", name="Eve")
    names, after = [], None
    while (page := records.page(sort="name", limit=2, after=after)).next:
        names, after = names + [one.person.name for one in page.profiles], page.next
    assert names + [one.person.name for one in page.profiles] == [*IN_ORDER[:4], "Eve", *IN_ORDER[4:]]


@pytest.mark.parametrize("sort", ["id", "name"])
def test_a_page_is_read_from_an_index(records, sort):
    asked = []
    records.db.set_trace_callback(asked.append)
    records.page(sort=sort, after="6d")
    select = next(sql for sql in asked if "AS cursor" in sql)
    (step,) = records.db.execute(f"EXPLAIN QUERY PLAN {select}")
    assert step["detail"].startswith("SEARCH people USING INDEX")


def test_names_of_format_1_are_folded_anew(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as old:
        old.executescript(files("doorward.services.registry").joinpath("format_1.sql").read_text())
        old.executescript(
            """INSERT INTO people (key, id, name, folded, wrapped_key) VALUES ('k', '7', 'Łukasz', '7 łukasz', '');
            PRAGMA user_version = 1"""
        )
    with closing(open_database(tmp_path / "db")) as db:
        assert db.execute("SELECT folded FROM people").fetchone()[0] == "lukasz\n7\n"


def test_the_log_is_searched_likewise_and_marks_the_erased(records):
    assert [row.reason for row in records.log(search="nuit equipe")] == ["Équipe de nuit"]
    assert [row.name for row in records.log(search="jose O'Brien")] == ["Mary O’Brien"]
    people.erase(records.db, p.RecordId(id="HR/10"), "José")
    assert [(row.kind, row.name) for row in records.log() if row.erased] == [
        ("erased", None),
        ("added", None),
    ]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 9), max_size=12), *[st.none() | st.integers(0, 12)] * 4, st.integers(1, 12))
def test_a_period_of_any_length_gives_its_rows_though_some_came_late(
    site, times, since, until, before, after, short
):
    records = Records(site)
    wanted = [
        number
        for number, time in enumerate(times, 1)
        if (since is None or time >= since)
        and (until is None or time < until)
        and (before is None or number < before)
        and (after is None or number > after)
    ]
    with closing(records.db), patch.object(audit_search, "SHORT_PERIOD_ROWS", short):
        for time in times:
            audit.add(records.db, audit.Entry(kind="reject", time=time))
        rows = records.log(since=since, until=until, before=before, after=after)
    assert [row.number for row in rows] == (wanted[::-1] if after is None else wanted)


@pytest.mark.parametrize("query", [{"since": 0, "until": 9000}, {"since": 50, "until": 60, "before": 9000}])
def test_a_page_of_a_period_reads_little_of_the_log(site, monkeypatch, query):
    monkeypatch.setattr(audit_search, "SHORT_PERIOD_ROWS", 100)
    records, thousands_of_steps = Records(site), []
    with closing(records.db):
        for time in range(5000):
            audit.add(records.db, audit.Entry(kind="reject", time=time))
        records.db.set_progress_handler(lambda: thousands_of_steps.append(1), 1000)
        assert len(records.log(**query, limit=10)) == 10
    assert len(thousands_of_steps) < 5


def test_a_mistyped_group_is_refused(records):
    with pytest.raises(Problem, match="did you mean 'Équipe de nuit'"):
        records.page(group="equipe de nuit")


def test_a_renamed_group_keeps_its_members_rule_and_key(records):
    (before,) = groups.named(records.db, ["Équipe de nuit"])
    records.group(before.name, new_name="Night")
    records.group("night", new_name="NIGHT")
    assert groups.named(records.db, [before.name, "night"]) == [before.model_copy(update={"name": "NIGHT"})]
    assert [one.person.groups for one in records.page(group="night").profiles] == [("NIGHT",)]
    assert [row.kind for row in records.log(search="equipe")] == ["group-renamed", "group-saved"]


@pytest.mark.parametrize(
    ("name", "new_name", "said"),
    [
        ("Équipe de nuit", "STAFF", "already a group 'staff'"),
        ("staff", "Everyone", "every new person would join"),
        ("staff", "a;b", "semicolon"),
        ("nope", "other", "no group 'nope'"),
    ],
)
def test_a_refused_name_changes_nothing(records, name, new_name, said):
    records.group("everyone", new_name="staff")
    before = list(records.db.iterdump())
    with pytest.raises(Problem, match=said):
        records.group(name, new_name=new_name, on_holidays=False)
    assert list(records.db.iterdump()) == before


def swap_names(records):
    """The name of the group for the store passes to that for every door."""
    records.group("Équipe de nuit", new_name="zzz")
    records.group("everyone", new_name="Équipe de nuit")


def test_a_door_on_its_own_admits_the_same_people(site, records):
    records.group("Équipe de nuit", doors=("front",), on_holidays=False)
    records.save("HR/10", add_cards=("1001",))
    records.save("HR/17", add_cards=("1002",))
    copier, secrets = Copier(records.vault, site.settings), site.secrets("registry")

    def rules():
        copy, parts = copier.copy_for(
            records.db, "front", secrets.party(standby_identity(site.settings, "front"))
        )
        signed = door_copy.sign(copy, [part.packed for part in parts.values()], "front", secrets.signer)
        held = door_copy.read_signed(signed, "front", secrets.signer.verify_key)
        return {one.key: [held.groups[n].on_holidays for n in one.groups] for one in held.members}

    before = rules()
    assert sorted(before.values()) == [[False], [True]]
    swap_names(records)
    assert rules() == before


def test_a_restore_puts_a_newcomer_in_their_own_group_whatever_its_name(records, tmp_path):
    records.db.backup(saved := connect(":memory:"))
    swap_names(records)
    records.save("new", name="New", groups=("zzz",))
    records.save("other", name="Other", groups=("Équipe de nuit",))
    with closing(connect(tmp_path / "live")) as live, closing(saved):
        records.db.backup(live)
        saved.execute("ATTACH ? AS live", (str(tmp_path / "live"),))
        notes = carry_over(saved)
        theirs = [people.as_person(saved, people.find(saved, one)).groups for one in ("new", "other")]
        assert (theirs, len(groups.everything(saved))) == ([("Équipe de nuit",), ("everyone",)], 2)
    assert any("zzz to Équipe de nuit" in note for note in notes)
