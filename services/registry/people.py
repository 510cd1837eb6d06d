"""Who is known, and their details."""

import sqlite3
from typing import Any

from doorward.bus.errors import Problem
from doorward.bus.messages import new_token
from doorward.bus.records import MAX_PEOPLE, Person
from doorward.services.registry import audit
from doorward.services.registry.folding import fold
from doorward.services.registry.vault import Vault


def find(db: sqlite3.Connection, identifier: str) -> Any:
    """The person's row, or None."""
    return db.execute("SELECT * FROM people WHERE id = ?", (identifier.strip(),)).fetchone()


def get(db: sqlite3.Connection, identifier: str) -> Any:
    if (row := find(db, identifier)) is None:
        raise Problem(f"nobody has the identifier {identifier!r}")
    return row


def as_person(db: sqlite3.Connection, row: sqlite3.Row) -> Person:
    groups = db.execute("SELECT name FROM groups JOIN members USING (name) WHERE person = ?", (row["key"],))
    return Person.model_validate({**row, "groups": sorted(group["name"] for group in groups)})


def save(db: sqlite3.Connection, vault: Vault, person: Person, operator: str) -> None:
    known = find(db, person.id)
    if known and as_person(db, known) == person:
        return
    key = known["key"] if known else new_token()
    details = person.model_dump(mode="json") | {"key": key, "folded": fold(f"{person.id}\n{person.name}")}
    db.execute(
        """INSERT INTO people (key, id, name, folded, expires, suspended, unlock_s, wrapped_key)
        VALUES (:key, :id, :name, :folded, :expires, :suspended, :unlock_s, :wrapped_key)
        ON CONFLICT (key) DO UPDATE
        SET name = :name, folded = :folded, expires = :expires, suspended = :suspended, unlock_s = :unlock_s""",
        details | {"wrapped_key": known["wrapped_key"] if known else vault.new_key(key)},
    )
    db.execute("DELETE FROM members WHERE person = ?", (key,))
    for group in person.groups:
        if not db.execute("SELECT 1 FROM groups WHERE name = ?", (group,)).fetchone():
            raise Problem(f"{person.id}: there is no group {group!r}")
        db.execute("INSERT OR IGNORE INTO members VALUES (?, ?)", (key, group))
    audit.record(db, _kind_of_change(known, person), person=key, operator=operator)


def check_room(db: sqlite3.Connection) -> None:
    if db.execute("SELECT count(*) FROM people").fetchone()[0] > MAX_PEOPLE:
        raise Problem(f"a site holds at most {MAX_PEOPLE:,} people")


def erase(db: sqlite3.Connection, key: str, operator: str) -> None:
    """Their key goes with their row, and their templates, groups and codes follow."""
    db.execute("DELETE FROM people WHERE key = ?", (key,))
    db.execute("INSERT OR IGNORE INTO erased VALUES (?)", (key,))
    db.execute("UPDATE revision SET revision = revision + 1")
    audit.record(db, "erased", person=key, operator=operator)


def _kind_of_change(known: sqlite3.Row | None, person: Person) -> str:
    if not known:
        return "added"
    if bool(known["suspended"]) == person.suspended:
        return "changed"
    return "suspended" if person.suspended else "unsuspended"
