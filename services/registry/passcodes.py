"""PINs, which claim an identity, and long codes, which take the place of biometrics."""

import hmac
import re
import secrets
import sqlite3
import time

from doorward.bus.errors import Problem
from doorward.bus.procedures import CodeGrant, Pin
from doorward.services.registry import audit, people
from doorward.services.registry.vault import Vault, hash_secret

CODE_DIGITS = 16
MAX_GUESSES = 5
LOCK_OUT_S = 300.0
WRONG = "wrong identifier or number, or too many tries"
"""One answer for all, so that it shows nobody which identifiers exist."""


class Passcodes:
    def __init__(self, db: sqlite3.Connection, vault: Vault) -> None:
        self._db, self._vault = db, vault
        self._wrong_at: dict[str, list[float]] = {}

    def set_pin(self, request: Pin, operator: str) -> None:
        row = people.get(self._db, request.id)
        hashed = self._hash(row, request.pin) if request.pin else None
        self._db.execute("UPDATE people SET pin_hash = ? WHERE key = ?", (hashed, row["key"]))
        audit.record(self._db, "pin-set" if hashed else "pin-removed", person=row["key"], operator=operator)

    def grant_code(self, request: CodeGrant, operator: str) -> str | None:
        row = people.get(self._db, request.id)
        self._db.execute("DELETE FROM codes WHERE person = ? AND door = ?", (row["key"], request.door))
        kind = "code-granted" if request.allow else "code-removed"
        audit.record(self._db, kind, door=request.door, person=row["key"], operator=operator)
        if not request.allow:
            return None
        code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
        self._db.execute(
            "INSERT INTO codes VALUES (?, ?, ?)", (row["key"], request.door, self._hash(row, code))
        )
        return " ".join(re.findall("....", code))

    def check_pin(self, identifier: str, pin: str) -> str:
        """The person's key."""
        row = people.find(self._db, identifier)
        return self._check(row, row and row["pin_hash"], pin)

    def check_code(self, identifier: str, door: str, code: str) -> str:
        row = people.find(self._db, identifier)
        found = (
            row
            and self._db.execute(
                "SELECT hash FROM codes WHERE person = ? AND door = ?", (row["key"], door)
            ).fetchone()
        )
        return self._check(row, found and found["hash"], code)

    def _check(self, row: sqlite3.Row | None, expected: bytes | None, typed: str) -> str:
        if not row or not expected:
            raise Problem(WRONG)
        key, now = str(row["key"]), time.monotonic()
        recent = self._wrong_at[key] = [
            when for when in self._wrong_at.get(key, []) if now - when < LOCK_OUT_S
        ]
        if len(recent) >= MAX_GUESSES:
            raise Problem(WRONG)
        if not hmac.compare_digest(expected, self._hash(row, re.sub(r"[\s-]", "", typed))):
            recent.append(now)
            raise Problem(WRONG)
        return key

    def _hash(self, row: sqlite3.Row, secret: str) -> bytes:
        return hash_secret(self._vault.unwrap(row["key"], row["wrapped_key"]), secret)
