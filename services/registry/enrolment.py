"""Stores a person's templates, with their consent, unless they are somebody else's."""

import sqlite3
import time
from math import log10

from doorward.bus.errors import Problem
from doorward.bus.procedures import Enrol, Lookalikes
from doorward.bus.records import EVERYONE, Consent, Person, Templates
from doorward.services.registry import audit, galleries, people
from doorward.services.registry.vault import Vault, encrypt_templates
from doorward.shared.policy import HEART_SIGNALS

FALSE_DUPLICATE_RATE = 1e-4
"""How often a new person may be mistaken for an enrolled one, per modality."""


def enrol(db: sqlite3.Connection, vault: Vault, request: Enrol, operator: str) -> bool:
    """False if somebody was enrolled since the search for lookalikes, which must then be repeated."""
    if any(
        m not in request.lookalikes or request.lookalikes[m].revision != galleries.revision(db)
        for m in request.templates
    ):
        return False
    row = _add_or_rename(db, vault, request, operator)
    _make_way(db, row["key"], request)
    for modality, templates in request.templates.items():
        if not request.allow_lookalike and modality not in HEART_SIGNALS:
            _refuse_duplicate(db, row["key"], modality, request.lookalikes[modality], len(templates.packed))
        store(db, vault, row, modality, templates)
    consent = Consent(statement=request.consent, recorded_by=operator, time=time.time())
    db.execute("UPDATE people SET consent = ? WHERE key = ?", (consent.model_dump_json(), row["key"]))
    what = ", ".join(request.templates) + (" (lookalikes allowed)" if request.allow_lookalike else "")
    audit.record(db, "enrolled", what, person=row["key"], operator=operator)
    return True


def store(
    db: sqlite3.Connection, vault: Vault, person: sqlite3.Row, modality: str, templates: Templates
) -> None:
    key = person["key"]
    revision = db.execute("UPDATE revision SET revision = revision + 1 RETURNING revision").fetchone()[0]
    db.execute(
        "INSERT INTO enrolments VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            revision,
            key,
            modality,
            templates.algorithm,
            templates.version,
            len(templates.packed),
            templates.stands_in_for,
        ),
    )
    encrypted = encrypt_templates(vault.unwrap(key, person["wrapped_key"]), modality, templates.packed)
    db.execute("INSERT INTO templates VALUES (?, ?)", (revision, encrypted))


def _add_or_rename(db: sqlite3.Connection, vault: Vault, request: Enrol, operator: str) -> sqlite3.Row:
    if known := people.find(db, request.id):
        person = people.as_person(db, known).model_copy(update={"name": request.name or known["name"]})
    else:
        default_group = db.execute("SELECT name FROM groups WHERE name = ?", (EVERYONE,)).fetchall()
        person = Person(
            id=request.id, name=request.name or request.id, groups=tuple(g["name"] for g in default_group)
        )
    people.save(db, vault, person, operator)
    people.check_room(db)
    row: sqlite3.Row = people.get(db, request.id)
    return row


def _refuse_duplicate(
    db: sqlite3.Connection, key: str, modality: str, found: Lookalikes, samples: int
) -> None:
    threshold = log10(max(galleries.population(db), 1) * samples / FALSE_DUPLICATE_RATE)
    for candidate in sorted(found.candidates, key=lambda candidate: -candidate.evidence):
        if candidate.person != key and candidate.evidence >= threshold:
            owner = db.execute("SELECT id FROM people WHERE key = ?", (candidate.person,)).fetchone()
            raise Problem(f"this {modality} is already enrolled for {owner['id']}")


def _make_way(db: sqlite3.Connection, key: str, request: Enrol) -> None:
    """Nobody holds both a modality and a stand-in for it, which would be two chances at one requirement."""
    places = [templates.stands_in_for or modality for modality, templates in request.templates.items()]
    for (modality, templates), place in zip(request.templates.items(), places, strict=True):
        if templates.stands_in_for and (
            modality in HEART_SIGNALS or places.count(place) > 1 or place == modality
        ):
            raise Problem(f"{modality} cannot stand in for {place} here")
        replaced = db.execute(
            "DELETE FROM enrolments WHERE person = ? AND (modality = ? OR coalesce(stands_in_for, modality) = ?)"
            " RETURNING modality, stands_in_for",
            (key, modality, place),
        ).fetchall()
        if replaced and not request.replace:
            raise Problem(
                f"{request.id} already has a {replaced[0][0]} enrolled; choose to replace it (--replace)"
            )
        for old, stood_in_for in replaced:
            if old == modality and stood_in_for and stood_in_for not in places:
                raise Problem(
                    f"{request.id}'s {modality} stands in for their {stood_in_for}; enrol it as that again"
                    f" (--stand-in {modality}={stood_in_for}), or enrol a {stood_in_for} with it"
                )
