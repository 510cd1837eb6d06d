"""The last word before a door opens."""

import sqlite3
from datetime import datetime

from doorward.bus.errors import Problem
from doorward.bus.procedures import Authorise, Permission
from doorward.services.registry import access, audit, people
from doorward.services.registry.passcodes import Passcodes


def authorise(
    db: sqlite3.Connection, passcodes: Passcodes, door: str, request: Authorise, now: datetime
) -> Permission:
    """Adds the audit row of an accept. The decider records rejections, as most never get this far."""
    if audit.has_row_for(db, request.attempt):
        return Permission(allowed=False, reason="this attempt was already decided")
    if door in access.rules(db).locked_down:
        return Permission(allowed=False, reason="the door is locked down")
    if request.operator:
        permission = Permission(allowed=True, reason="opened remotely")
    elif request.code:
        try:
            key = passcodes.check_code(request.code[0], door, request.code[1])
        except Problem as problem:
            return Permission(allowed=False, reason=str(problem))
        permission = _judge(db, key, door, now, "let in by code")
    elif request.person and _are_current(db, request):
        permission = _judge(db, request.person, door, now, "recognised")
    else:
        return Permission(allowed=False, reason="the templates that matched have been erased or replaced")
    if permission.allowed:
        audit.record(
            db,
            "accept",
            permission.reason,
            door=door,
            person=permission.key,
            operator=request.operator,
            attempt=request.attempt,
            evidence=request.evidence,
        )
    return permission


def _are_current(db: sqlite3.Connection, request: Authorise) -> bool:
    """A matcher may be behind, so its word is not taken for who is enrolled."""
    held = db.execute("SELECT modality, revision FROM enrolments WHERE person = ?", (request.person,))
    return bool(request.revisions) and request.revisions.items() <= dict(held).items()


def _judge(db: sqlite3.Connection, key: str, door: str, now: datetime, ground: str) -> Permission:
    person = people.as_person(db, db.execute("SELECT * FROM people WHERE key = ?", (key,)).fetchone())
    objection = access.objection(person, access.rules(db).groups, door, now)
    return Permission(
        allowed=objection is None,
        reason=objection or ground,
        key=key,
        person=person.id,
        name=person.name,
        unlock_s=person.unlock_s,
    )
