"""The stored groups: the doors that their members may use, and when."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches

from pydantic import ValidationError

from doorward.bus.changes import GroupChange, GroupFields
from doorward.bus.errors import Conflict, NotFound, Problem, Taken
from doorward.bus.messages import new_token
from doorward.bus.procedures import RecordId
from doorward.bus.records import EVERYONE, Access, FieldChange, Group
from doorward.services.registry import audit, conflicts
from doorward.services.registry.folding import fold, legible, split_words
from doorward.services.registry.stored_rules import read_whole


def everything(db: sqlite3.Connection) -> tuple[Group, ...]:
    rows = db.execute("SELECT * FROM groups ORDER BY searchable(CAST(name AS BLOB)), name")
    return tuple(as_group(row) or _in_place_of_damaged(row) for row in rows)


def named(db: sqlite3.Connection, names: Iterable[str]) -> list[Group]:
    """The groups of these names, without any that is damaged."""
    rows = (_find(db, name) for name in names)
    return [group for row in rows if row and (group := as_group(row))]


def as_group(row: sqlite3.Row) -> Group | None:
    """Gives the group in a row, or None if that is damaged."""
    with suppress(ValidationError):
        if rule := read_whole(Access, row["rule"]):
            return Group(name=row["name"], key=row["key"], **dict(rule))
    return None


def _in_place_of_damaged(row: sqlite3.Row) -> Group:
    """No door and no hours, until each is saved again."""
    closed = Group(name=legible(row["name"]), doors=(), windows=())
    try:
        return Group.model_validate({**dict(closed), "key": row["key"]})
    except ValidationError:
        return closed


def stored_name(db: sqlite3.Connection, name: str) -> str | None:
    """A group's name in the letter case that it was made with; None if there is no such group."""
    row = _find(db, name)
    return row["name"] if row else None


def require(db: sqlite3.Connection, name: str) -> str:
    """Refuses the name of no group, by which a list would seem to have been filtered."""
    if _find(db, name):
        return name
    names = [group.name for group in everything(db)]
    if name in names:  # A damaged name is not shown as it is stored.
        return name
    by_folded = {fold(one): one for one in names}
    likely = get_close_matches(fold(name), by_folded, 1)
    raise Problem(
        f"there is no group {name!r}" + (f"; did you mean {by_folded[likely[0]]!r}?" if likely else "")
    )


def member_counts(db: sqlite3.Connection) -> dict[str, int]:
    rows = db.execute("SELECT groups.name, count(*) FROM members JOIN groups USING (name) GROUP BY 1")
    return {str(name): count for name, count in rows}


def with_word(db: sqlite3.Connection, word: str) -> list[str]:
    """The groups that have this word in their names. Only a whole one counts, or Eve would find `everyone`."""
    rows = db.execute("SELECT name, searchable(CAST(name AS BLOB)) FROM groups")
    return [str(name) for name, text in rows if word in split_words(text)]


def change(db: sqlite3.Connection, request: GroupChange, operator: str) -> None:
    which = RecordId(id=request.name, key=request.key, version=request.version)
    row = get(db, which) if which.key or which.version or request.new_name else _find(db, request.name)
    if row and request.only_new:
        raise Taken(f"there is already a group {row['name']!r}")
    if not row:
        _check_name(request.name)
    current = (as_group(row) or _in_place_of_damaged(row)) if row else Group(name=request.name)
    changed = conflicts.effect(f"the group {current.name}", current, request.named(GroupFields), request.was)
    saved = current.model_copy(update=changed)
    db.execute(
        "INSERT INTO groups (name, rule, key) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET rule = excluded.rule",
        (current.name, saved.model_dump_json(include=set(Access.model_fields)), new_token()),
    )
    changes = conflicts.differences(current if row else None, saved)
    new_name = request.new_name or current.name
    if changes or new_name == current.name:
        audit.record(db, "group-saved", current.name, operator=operator, changes=changes)
    if new_name != current.name:
        _rename(db, current.name, new_name, operator)


def delete(db: sqlite3.Connection, which: RecordId, operator: str) -> None:
    row = get(db, which)
    (members,) = db.execute("SELECT count(*) FROM members WHERE name = ?", (row["name"],)).fetchone()
    db.execute("DELETE FROM groups WHERE name = ?", (row["name"],))
    changes = (*conflicts.differences(as_group(row), None), FieldChange(field="members", before=str(members)))
    audit.record(db, "group-deleted", row["name"], operator=operator, changes=changes)


def _rename(db: sqlite3.Connection, old: str, new: str, operator: str) -> None:
    """It never merges two groups, nor makes one the group that new people join: either would widen access."""
    _check_name(new)
    if (holder := stored_name(db, new)) not in (None, old):
        raise Taken(f"there is already a group {holder!r}; nothing was changed")
    if new.lower() == EVERYONE and not holder:
        raise Problem(f"every new person would join a group called {EVERYONE!r}; choose another name")
    db.execute("PRAGMA defer_foreign_keys = ON")  # Until this transaction ends.
    for table in ("groups", "members"):
        db.execute(f"UPDATE {table} SET name = ? WHERE name = ?", (new, old))
    changes = (FieldChange(field="name", before=old, after=new),)
    audit.record(db, "group-renamed", f"{old} is now {new}", operator=operator, changes=changes)


def _check_name(name: str) -> None:
    if ";" in name:
        raise Problem("a group's name cannot hold a semicolon, which parts groups in a spreadsheet")


def _find(db: sqlite3.Connection, name: str) -> sqlite3.Row | None:
    row: sqlite3.Row | None = db.execute("SELECT * FROM groups WHERE name = ?", (name,)).fetchone()
    return row


def get(db: sqlite3.Connection, which: RecordId) -> sqlite3.Row:
    row = _find(db, which.id)
    if which.key and not (row and row["key"] == which.key):
        same = db.execute("SELECT name FROM groups WHERE key = ?", (which.key,)).fetchone()
        fate = f"renamed to {same['name']!r}" if same else "deleted"
        raise Conflict(f"the group {which.id!r} has been {fate} since it was read; nothing was changed")
    if not row:
        raise NotFound(f"there is no group {which.id!r}")
    if which.version:
        conflicts.require_version(which.version, row["key"], as_group(row) or _in_place_of_damaged(row))
    return row
