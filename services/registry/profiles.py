"""People as an administrator sees them."""

import sqlite3
from collections.abc import Mapping, Sequence

from doorward.bus.procedures import PeoplePage, PeopleQuery
from doorward.bus.records import Consent, Enrolled, Profile
from doorward.services.registry import people
from doorward.services.registry.folding import fold

Algorithms = Mapping[str, Sequence[str]]
"""For each modality, the site's algorithms; people enrol with the first."""

_ENROLMENTS = """SELECT enrolments.*, coalesce(algorithms.version, enrolments.version) AS running
    FROM enrolments LEFT JOIN algorithms USING (modality, algorithm)"""


def profile(db: sqlite3.Connection, algorithms: Algorithms, row: sqlite3.Row) -> Profile:
    enrolments = db.execute(f"{_ENROLMENTS} WHERE person = ?", (row["key"],))
    return Profile(
        key=row["key"],
        person=people.as_person(db, row),
        consent=Consent.model_validate_json(row["consent"]) if row["consent"] else None,
        enrolled={
            one["modality"]: Enrolled(**one, current=_is_current(algorithms, one)) for one in enrolments
        },
        has_pin=row["pin_hash"] is not None,
        code_doors=tuple(
            code["door"] for code in db.execute("SELECT door FROM codes WHERE person = ?", (row["key"],))
        ),
    )


def page(db: sqlite3.Connection, algorithms: Algorithms, query: PeopleQuery) -> PeoplePage:
    found = db.execute(
        "SELECT key, id FROM people WHERE instr(folded, ?) ORDER BY id", (fold(query.search),)
    ).fetchall()
    if query.outdated:
        outdated = {one["person"] for one in db.execute(_ENROLMENTS) if not _is_current(algorithms, one)}
        found = [row for row in found if row["key"] in outdated]
    if query.group:
        members = {
            one["person"] for one in db.execute("SELECT * FROM members WHERE name = ?", (query.group,))
        }
        found = [row for row in found if row["key"] in members]
    shown = found[query.offset : query.offset + query.limit]
    return PeoplePage(
        profiles=tuple(profile(db, algorithms, people.get(db, row["id"])) for row in shown), total=len(found)
    )


def _is_current(algorithms: Algorithms, enrolment: sqlite3.Row) -> bool:
    newest = algorithms.get(enrolment["modality"], [enrolment["algorithm"]])[0]
    return bool((enrolment["algorithm"], enrolment["version"]) == (newest, enrolment["running"]))
