"""The alarms that nobody has acknowledged. Each is raised by its audit row."""

import sqlite3
from contextlib import suppress
from typing import get_args

from pydantic import ValidationError

from doorward.bus.messages import new_token
from doorward.bus.procedures import Acknowledge
from doorward.bus.reports import Alarm, AlarmKind, Alarms
from doorward.services.registry import audit

KINDS = get_args(AlarmKind)
MOST_SHOWN = 200


def raise_for(db: sqlite3.Connection, entry: audit.Entry) -> None:
    same = (entry.kind, entry.door, entry.person)
    earlier = db.execute(
        "DELETE FROM alarms WHERE kind = ? AND door IS ? AND person IS ? RETURNING count", same
    )
    count = 1 + sum(row["count"] for row in earlier if isinstance(row["count"], int))
    db.execute("INSERT INTO alarms VALUES (?, ?, ?, ?, ?, ?)", (new_token(), *same, entry.time, count))


def pending(db: sqlite3.Connection) -> Alarms:
    rows = db.execute(
        """SELECT alarms.id, kind, door, time, count, people.id AS person, name
        FROM alarms LEFT JOIN people ON key = alarms.person ORDER BY time DESC LIMIT ?""",
        (MOST_SHOWN,),
    )
    alarms = []
    for row in rows:
        with suppress(ValidationError):  # A damaged one must not hide the others.
            alarms.append(Alarm(**row))
    return Alarms(alarms=tuple(alarms))


def acknowledge(db: sqlite3.Connection, request: Acknowledge, operator: str) -> None:
    """Ends alarms. One that has ended, or happened again since it was read, is passed over."""
    for alarm in request.alarms:
        for row in db.execute("DELETE FROM alarms WHERE id = ? RETURNING *", (alarm,)).fetchall():
            audit.record(
                db, "acknowledged", row["kind"], door=row["door"], person=row["person"], operator=operator
            )
