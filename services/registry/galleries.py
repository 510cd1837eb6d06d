"""Hands each matcher the templates that are its own."""

import sqlite3
from collections.abc import Sequence

from doorward.bus.errors import Problem
from doorward.bus.procedures import Entries, Fetch, Holder, Manifest
from doorward.bus.records import GalleryEntry, Templates
from doorward.services.registry.vault import Vault, decrypt_templates

PAGE_BYTES = 1_000_000


def revision(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT revision FROM revision").fetchone()[0])


def population(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(DISTINCT person) FROM enrolments").fetchone()[0])


def manifest(db: sqlite3.Connection, modality: str, in_use: Sequence[str], holder: Holder) -> Manifest:
    if holder.algorithm not in in_use:
        raise Problem(f"the registry's settings lack {holder.algorithm!r} in matchers.{modality}.algorithms")
    db.execute(
        "INSERT INTO algorithms VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET version = excluded.version"
        " WHERE version != excluded.version",
        (modality, holder.algorithm, holder.version),
    )
    rows = db.execute("SELECT * FROM enrolments WHERE modality = ?", (modality,)).fetchall()
    own = {
        r["person"]: r["revision"]
        for r in rows
        if (r["algorithm"], r["version"]) == (holder.algorithm, holder.version)
    }
    elsewhere = sum(row["algorithm"] in in_use and row["algorithm"] != holder.algorithm for row in rows)
    return Manifest(
        revision=revision(db),
        population=population(db),
        people=own,
        outdated=len(rows) - len(own) - elsewhere,
    )


def fetch(db: sqlite3.Connection, vault: Vault, modality: str, request: Fetch) -> Entries:
    entries, size = [], 0
    for person in request.people:
        row = db.execute(
            """SELECT * FROM enrolments JOIN templates USING (revision) JOIN people ON key = person
            WHERE person = ? AND modality = ? AND algorithm = ? AND version = ?""",
            (person, modality, request.algorithm, request.version),
        ).fetchone()
        if row:
            packed = decrypt_templates(vault.unwrap(person, row["wrapped_key"]), modality, row["encrypted"])
            entries.append(
                GalleryEntry(
                    person=person, revision=row["revision"], templates=Templates(**row, packed=packed)
                )
            )
            if (size := size + len(row["encrypted"])) > PAGE_BYTES:
                break
    return Entries(entries=tuple(entries))
