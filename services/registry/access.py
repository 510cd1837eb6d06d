"""Whether a person may use a door now."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime

from doorward.bus.errors import Problem
from doorward.bus.procedures import LockDown, Rules
from doorward.bus.records import Group, Person, Window
from doorward.services.registry import audit


def objection(person: Person, groups: Iterable[Group], door: str, now: datetime) -> str | None:
    """`now` is in the site's time zone."""
    if person.suspended:
        return "suspended"
    if person.expires and now.date() > person.expires:
        return "access has expired"
    for_door = [g for g in groups if g.name in person.groups and (g.doors is None or door in g.doors)]
    if not for_door:
        return "not in a group that may use this door"
    if not any(g.windows is None or any(is_within(window, now) for window in g.windows) for g in for_door):
        return "outside the schedule"
    return None


def is_within(window: Window, now: datetime) -> bool:
    today, clock = now.weekday(), now.time()
    if window.start < window.end:
        return today in window.days and window.start <= clock < window.end
    return (today in window.days and clock >= window.start) or (
        (today - 1) % 7 in window.days and clock < window.end
    )


def rules(db: sqlite3.Connection) -> Rules:
    return Rules(
        groups=tuple(
            Group.model_validate_json(row["rule"])
            for row in db.execute("SELECT rule FROM groups ORDER BY name")
        ),
        locked_down=tuple(row["door"] for row in db.execute("SELECT door FROM locked_down")),
    )


def save_group(db: sqlite3.Connection, group: Group, operator: str) -> None:
    db.execute(
        "INSERT INTO groups VALUES (?, ?) ON CONFLICT DO UPDATE SET name = excluded.name, rule = excluded.rule",
        (group.name, group.model_dump_json()),
    )
    audit.record(db, "group-saved", group.name, operator=operator)


def delete_group(db: sqlite3.Connection, name: str, operator: str) -> None:
    if not db.execute("DELETE FROM groups WHERE name = ?", (name,)).rowcount:
        raise Problem(f"there is no group {name!r}")
    audit.record(db, "group-deleted", name, operator=operator)


def lock_down(db: sqlite3.Connection, order: LockDown, operator: str) -> None:
    change = (
        "INSERT OR IGNORE INTO locked_down VALUES (?)"
        if order.on
        else "DELETE FROM locked_down WHERE door = ?"
    )
    db.execute(change, (order.door,))
    audit.record(db, "lock-down" if order.on else "lock-down-ended", door=order.door, operator=operator)
