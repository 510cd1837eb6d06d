"""A door's copy is made and taken part by part, and always comes to the same as one that is made afresh."""

from contextlib import closing

import pytest

from doorward.bus.changes import PersonChange
from doorward.bus.errors import Problem
from doorward.lab import crowd
from doorward.lab.simulated_site import door_settings, make_site
from doorward.services.registry import audit, door_copy, people
from doorward.services.registry.copying import Copier
from doorward.services.registry.database import new_in_memory, open_database
from doorward.services.registry.standby.tables import Tables, as_tables
from doorward.services.registry.vault import Vault
from doorward.shared.site.folder import standby_identity

PERSON = "(SELECT key FROM people WHERE id = '7')"
SHOWN = (
    "SELECT key, id, expires, pin_hash FROM people",
    *(
        f"SELECT * FROM {table}"
        for table in ("members", "cards", "codes", "enrolments", "groups", "locked_down")
    ),
)


@pytest.fixture
def site(tmp_path):
    door = door_settings(tmp_path, "front", {"card": "files", "fingerprint": "files"})
    door |= {"policy": [{"require": ["card", "pin"]}, {"require": ["fingerprint"]}], "offline_hours": 1}
    site = make_site(tmp_path, doors={"front": door}, throwaway="trial")
    crowd.give_cards(site, map(str, range(9000, 9040)), "47110")
    return site


@pytest.fixture
def db(site):
    with closing(open_database(site.database_path)) as db:
        yield db


class Follower:
    """Both ends of a door's copy."""

    def __init__(self, site, db):
        self._db, self._secrets = db, site.secrets("registry")
        self._party = self._secrets.party(standby_identity(site.settings, "front"))
        self._copier = Copier(Vault(site.storage_key_path), site.settings)
        self.parts, self._tables, self.verifier = (
            {},
            Tables(new_in_memory(), {}),
            self._secrets.signer.verify_key,
        )

    def sync(self):
        copy, parts = self._copier.copy_for(self._db, "front", self._party)
        self.sent = [part.packed for part in parts.values() if part.digest not in self.parts]
        self.signed = door_copy.sign(copy, self.sent, "front", self._secrets.signer)
        self.held = door_copy.receive(self.signed, "front", self.verifier, self.parts)
        self.parts, self._tables = self.held.parts, as_tables(self.held.copy, "front", self._tables)
        return [{tuple(row) for row in self._tables.db.execute(sql)} for sql in SHOWN]


@pytest.mark.parametrize(
    ("change", "most_parts"),
    [
        ("UPDATE people SET suspended = 1 WHERE id = '7'", 1),
        ("UPDATE people SET expires = '2020-01-01' WHERE id = '7'", 1),
        ("UPDATE people SET pin_hash = x'00' WHERE id = '7'", 1),
        ("DELETE FROM people WHERE id = '7'", 1),
        (f"UPDATE cards SET lost = 1 WHERE person = {PERSON}", 1),
        (f"DELETE FROM members WHERE person = {PERSON}", 1),
        (f"INSERT INTO codes VALUES ({PERSON}, 'front', x'01')", 1),
        (f"INSERT INTO enrolments VALUES (1, {PERSON}, 'fingerprint', 'minutiae', 1, 1, NULL, '[]')", 1),
        ("INSERT INTO locked_down VALUES ('front')", 0),
        ("UPDATE groups SET rule = json_set(rule, '$.on_holidays', json('false'))", 0),
        ("UPDATE groups SET rule = json_set(rule, '$.doors', json('[]'))", 1),
        (
            "INSERT INTO groups (name, rule, key) SELECT 'all', rule, lower(hex(randomblob(16))) FROM groups",
            40,
        ),
    ],
)
def test_a_change_reaches_the_door_in_the_parts_that_it_touches(site, db, change, most_parts):
    follower = Follower(site, db)
    before = follower.sync()
    db.execute(change)
    audit.count_change(db)
    after = follower.sync()
    assert before != after == Follower(site, db).sync()
    assert len(set(follower.sent)) <= most_parts
    stored = door_copy.read_signed(follower.held.whole(), "front", follower.verifier)
    assert stored == follower.held.copy


def test_a_group_counts_in_whatever_case_release_0_1_stored_a_member_with(site, db):
    before = Follower(site, db).sync()
    db.execute("UPDATE members SET name = 'EVERYONE'")
    assert Follower(site, db).sync()[1] == before[1] != set()


def test_an_old_part_cannot_stand_in_for_a_new_one(site, db):
    follower = Follower(site, db)
    follower.sync()
    old_parts = follower.parts
    people.change(db, Vault(site.storage_key_path), PersonChange(id="7", unlock_s=9), "tester")
    follower.sync()
    with pytest.raises(Problem, match="damaged"):
        door_copy.read_signed(follower.held._replace(parts=old_parts).whole(), "front", follower.verifier)
