"""Reads rows out of the audit log, each with what its door's lock did and the fields that it changed."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from doorward.bus.procedures import AuditPage, AuditQuery
from doorward.bus.records import AuditRow
from doorward.services.registry.audit import IS_LOCK_REPORT
from doorward.services.registry.folding import words_of
from doorward.services.registry.vault import Damaged, Vault, decrypt_changes

LATEST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_OFFICE_WORK = (
    *("code-granted", "code-removed", "screen-paired", "screen-unpaired", "schedule-saved"),
    *("bundle-made", "key-made", "revoked", "settings-changed"),
)
"""These rows may name a door, though nothing happened there."""
_CONDITIONS = {
    "person": "audit.person = (SELECT key FROM people WHERE id = trim(:person))",
    "door": "door = :door",
    "kind": "kind = :kind",
    "at_doors": f"door IS NOT NULL AND kind NOT IN {_OFFICE_WORK}",
    # The + keeps SQLite off the index of times, by which it would sort a whole period for each page.
    "since": "+time >= :since",
    "until": "+time < :until",
    "before": "number < :before",
    "after": "number > :after",
}
SHORT_PERIOD_ROWS = 10_000


def search(
    db: sqlite3.Connection, vault: Vault, query: AuditQuery, table: str = "audit", others: Sequence[str] = ()
) -> AuditPage:
    """Searches a `table` of rows. What became of an attempt may also be in `others`."""
    words = {f"word_{n}": word for n, word in enumerate(words_of(query.search))}
    values = query.model_dump() | words | {"at_doors": query.at_doors or None}
    values |= _narrowed(db, query, table)
    wanted = [sql for name, sql in _CONDITIONS.items() if values[name] is not None]
    wanted += map(_has_word, words)
    tables = (table, *others)
    where = " AND ".join([*wanted, f"NOT ({IS_LOCK_REPORT} OR {_is_overruled(tables)})"])
    rows = db.execute(
        f"""SELECT number, time, kind, door, people.id AS person, name, reason, operator, attempt, evidence, late,
            offline, time_unsure, changes, {lock_report(tables)} AS lock, key, wrapped_key,
            audit.person IS NOT NULL AND audit.person IN main.erased AS erased
        FROM {table} AS audit LEFT JOIN people ON people.key = audit.person WHERE {where}
        ORDER BY number {"DESC" if query.after is None else "ASC"} LIMIT :limit""",
        values,
    )
    return AuditPage(rows=tuple(_as_row(row, vault) for row in rows))


def lock_report(tables: Sequence[str] = ("audit",)) -> str:
    """SQL for an accept's `lock`. The door's report is stored as a row of its own, and shown with the decision."""
    return f"""CASE WHEN NOT awaits_lock THEN NULL WHEN {_also(tables, "unlocked")} THEN 'unlocked'
        WHEN {_also(tables, "stayed-locked", "lock-fault", "undecided")} THEN 'stayed-locked'
        ELSE 'unconfirmed' END"""


def _narrowed(db: sqlite3.Connection, query: AuditQuery, table: str) -> dict[str, int]:
    """The numbers that a short period lies between, so that its search need not walk the rest of the log."""
    ends = {end: time for end in ("since", "until") if (time := getattr(query, end)) is not None}
    if not ends:
        return {}
    by_index = " AND ".join(_CONDITIONS[end].removeprefix("+") for end in ends)
    count, first, last = db.execute(
        f"""SELECT count(*), coalesce(min(number), 0), coalesce(max(number), 0)
        FROM (SELECT number FROM {table} WHERE {by_index} LIMIT {SHORT_PERIOD_ROWS})""",
        ends,
    ).fetchone()
    if count == SHORT_PERIOD_ROWS:
        return {}
    before = last + 1 if query.before is None else min(query.before, last + 1)
    return {"after": max(query.after or 0, first - 1), "before": before}


def _has_word(parameter: str) -> str:
    """SQL for whether a row holds a word. Plain text, which is nearly all, is folded without a call to Python."""
    texts = (
        f"""{text} != '' AND instr(iif(length({text}) < length(CAST({text} AS BLOB)) OR instr({text}, char(39)),
            searchable(CAST({text} AS BLOB)), lower({text})), :{parameter})"""
        for text in ("reason", "operator")
    )
    return f"""(audit.person IN (SELECT key FROM people WHERE instr(folded, :{parameter}))
        OR {" OR ".join(texts)} OR attempt = :{parameter})"""


def _is_overruled(tables: Sequence[str]) -> str:
    """After a fault, an attempt may have been both allowed and given up on. The door knows which it obeyed."""
    return f"""(awaits_lock AND {_also(tables, "reject")} AND {lock_report(tables)} = 'stayed-locked')
        OR (kind = 'reject' AND {_also(tables, "unlocked")})"""


def _also(tables: Sequence[str], *kinds: str) -> str:
    """SQL for whether a row's attempt has a row of one of these kinds too."""
    same = f"other.attempt = audit.attempt AND other.kind IN ({', '.join(map(repr, kinds))})"
    return f"({' OR '.join(f'EXISTS (SELECT 1 FROM {table} AS other WHERE {same})' for table in tables)})"


def _as_row(row: sqlite3.Row, vault: Vault) -> AuditRow:
    """A damaged row is shown as such, so that it hides no other."""
    is_dated = isinstance(row["time"], float) and 0 <= row["time"] < LATEST_TIME
    with suppress(ValueError, TypeError):
        if is_dated:
            unpacked = {"evidence": json.loads(row["evidence"]), "changes": _changes(row, vault)}
            return AuditRow.model_validate(dict(zip(row.keys(), row, strict=True), **unpacked))
    nothing = dict.fromkeys(("door", "person", "name", "operator", "attempt"))
    when = row["time"] if is_dated else 0
    return AuditRow(number=row["number"], time=when, kind="damaged", reason="", evidence={}, **nothing)


def _changes(row: sqlite3.Row, vault: Vault) -> object:
    if not isinstance(stored := row["changes"], bytes):
        return json.loads(stored) if stored else ()
    with suppress(Damaged):
        if row["key"]:  # Or they have been erased.
            return json.loads(decrypt_changes(vault.unwrap(row["key"], row["wrapped_key"]), stored))
    return ()
