"""The audit log. Rows are added, and removed only by age."""

import json
import sqlite3
import time
from collections.abc import Mapping

from doorward.bus.procedures import AuditPage, AuditQuery
from doorward.bus.records import AuditRow
from doorward.services.registry.folding import fold

DAY_S = 86_400


def record(
    db: sqlite3.Connection,
    kind: str,
    reason: str = "",
    *,
    door: str | None = None,
    person: str | None = None,
    operator: str | None = None,
    attempt: str | None = None,
    evidence: Mapping[str, float] | None = None,
    when: float | None = None,
) -> None:
    """The same kind of row for the same attempt is kept once, so senders may repeat themselves."""
    db.execute(
        "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        (when or time.time(), kind, door, person, reason, operator, attempt, json.dumps(evidence or {})),
    )


def has_row_for(db: sqlite3.Connection, attempt: str) -> bool:
    return db.execute("SELECT 1 FROM audit WHERE attempt = ?", (attempt,)).fetchone() is not None


def search(db: sqlite3.Connection, query: AuditQuery) -> AuditPage:
    conditions = {
        "search": """(audit.person IN (SELECT key FROM people WHERE instr(folded, :search))
            OR instr(lower(reason), :search) OR instr(lower(operator), :search) OR attempt = :search)""",
        "door": "door = :door",
        "kind": "kind = :kind",
        "at_doors": "door IS NOT NULL",
        "since": "time >= :since",
        "until": "time < :until",
        "before": "number < :before",
    }
    values = query.model_dump() | {"search": fold(query.search) or None, "at_doors": query.at_doors or None}
    where = " AND ".join(sql for name, sql in conditions.items() if values[name] is not None) or "1"
    rows = db.execute(
        f"""SELECT number, time, kind, door, people.id AS person, name, reason, operator, attempt, evidence
        FROM audit LEFT JOIN people ON people.key = audit.person WHERE {where} ORDER BY number DESC LIMIT :limit""",
        values,
    )
    return AuditPage(rows=tuple(AuditRow(**{**row, "evidence": json.loads(row["evidence"])}) for row in rows))


def forget_older_than(db: sqlite3.Connection, days: int) -> None:
    db.execute("DELETE FROM audit WHERE time < ?", (time.time() - days * DAY_S,))
