"""Picks out of the database what one door needs in order to decide alone."""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import msgpack

from doorward.bus.identity import Party
from doorward.bus.records import Access, Group, Person
from doorward.bus.topics import CARD
from doorward.services.registry import groups, orders, people, schedules
from doorward.services.registry.door_copy import (
    DoorCopy,
    Enrolment,
    Member,
    pack,
    part_digest,
    settings_digest,
    vault_of,
)
from doorward.services.registry.vault import Damaged, Vault, decrypt_card
from doorward.shared.site.hours import access_to
from doorward.shared.site.settings import Door, Settings
from doorward.shared.site.ways import PIN

Span = tuple[str, str]
"""The people whose keys are from the first up to the second. They make one part of a copy."""
SPANS: tuple[Span, ...] = tuple(pairwise(["", *(f"{n:02x}" for n in range(4, 256, 4)), "~"]))
SOURCES = {"people": "key", "members": "person", "cards": "person", "codes": "person", "enrolments": "person"}
"""Every table that a part is made from, and its column that holds a person's key."""


class MadePart(NamedTuple):
    made_from: tuple[bytes, tuple[str, ...]]
    """The digest of its rows, and the names of the door's groups."""
    packed: bytes
    digest: bytes
    enrolled: frozenset[str]
    """The keys of those who have templates."""


class Made(NamedTuple):
    copy: DoorCopy
    parts: dict[Span, MadePart]


def number(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT changes FROM revision").fetchone()[0])


class Copier:
    """Makes doors' copies. Of each it makes again only the parts whose rows have changed. Any thread may use it."""

    def __init__(self, vault: Vault, settings: Settings) -> None:
        self._vault, self._settings = vault, settings
        self._made: dict[str, Made] = {}
        self._row_digests: tuple[int, dict[Span, bytes]] = (-1, {})

    def copy_for(self, db: sqlite3.Connection, name: str, standby: Party) -> Made:
        current, made_for, before = number(db), settings_digest(self._settings, standby), self._made.get(name)
        if before and before.copy.made_for != made_for:  # The door has new keys.
            before = None
        if before and before.copy.number == current:
            return before
        for_door = [group for group in groups.everything(db) if group.doors is None or name in group.doors]
        door, parts = self._settings.doors[name], before.parts.copy() if before else {}
        for span, rows in self._digests_of_rows(db, current).items():
            made_from = (rows, tuple(group.name for group in for_door))
            if span not in parts or parts[span].made_from != made_from:
                members = _Picker(db, self._vault, name, door, vault_of(standby), span, for_door).members()
                packed, enrolled = pack(members), frozenset(one.key for one in members if one.enrolments)
                parts[span] = MadePart(made_from, packed, part_digest(packed), enrolled)
        its = orders.load(db, name)
        copy = DoorCopy(
            format=1,
            number=current,
            made_for=made_for,
            locked_down=its.locked_down,
            released=its.released,
            held_until=its.held_until,
            schedule=schedules.of_door(db, name),
            calendar=schedules.days_off(db).calendar,
            groups=tuple(_for_this_door(group) for group in for_door),
            parts=tuple(dict.fromkeys(part.digest for part in parts.values())),  # Empty ones are all alike.
        )
        self._made[name] = made = Made(copy, parts)
        return made

    def _digests_of_rows(self, db: sqlite3.Connection, current: int) -> dict[Span, bytes]:
        """SQLite strings the rows together, which is quick, and leaves Python free to answer doors."""
        known, digests = self._row_digests
        if known != current:
            query = f"SELECT {', '.join(_as_one_string(db, table) for table in SOURCES)}"
            strings = ((span, db.execute(query, span).fetchone()) for span in SPANS)
            digests = {span: hashlib.sha256(msgpack.packb(tuple(row))).digest() for span, row in strings}
            self._row_digests = current, digests
        return digests


def _as_one_string(db: sqlite3.Connection, table: str) -> str:
    """SQL for every column of a table's rows in a span."""
    columns = " || ',' || ".join(f"quote({row['name']})" for row in db.execute(f"PRAGMA table_info({table})"))
    return f"(SELECT CAST(group_concat({columns}) AS BLOB) FROM {_in_span(table)})"


def _in_span(table: str) -> str:
    return f"{table} WHERE {SOURCES[table]} >= ?1 AND {SOURCES[table]} < ?2"


def _candidates(db: sqlite3.Connection, span: Span, for_door: Sequence[Group]) -> str:
    """The keys, as JSON, of a span's visitors and of its members of these groups. Nobody else need be read."""
    rows = db.execute(
        f"""SELECT key FROM {_in_span("people")} AND visit IS NOT NULL UNION ALL
        SELECT person FROM {_in_span("members")} AND name IN (SELECT value FROM json_each(?3))""",
        (*span, json.dumps([group.name for group in for_door])),
    )
    return json.dumps([key for (key,) in rows])


def _for_this_door(rule: Access) -> Access:
    return Access(doors=None, windows=rule.windows, on_holidays=rule.on_holidays)


class _Picker:
    """Takes of each person only what this door's own devices can ask for."""

    def __init__(
        self,
        db: sqlite3.Connection,
        vault: Vault,
        name: str,
        door: Door,
        door_vault: Vault,
        span: Span,
        for_door: Sequence[Group],
    ) -> None:
        def rows(table: str, is_wanted: bool = True) -> list[sqlite3.Row]:
            query = f"SELECT * FROM {table} WHERE {SOURCES[table]} IN (SELECT value FROM json_each(?))"
            return db.execute(query, (keys,)).fetchall() if is_wanted else []

        keys, self._for_door = _candidates(db, span, for_door), for_door
        self._db, self._name, self._people = db, name, rows("people", door.offline_hours > 0)
        self._vault, self._door_vault, has_reader = vault, door_vault, CARD in door.sensors
        self._takes_pins = has_reader and any(PIN in way.require for way in door.ways)
        self._codes = {row["person"]: row["hash"] for row in rows("codes", has_reader) if row["door"] == name}
        self._cards: dict[str, list[bytes]] = defaultdict(list)
        for card in rows("cards", any(CARD in way.require for way in door.ways)):
            if card["lost"] == 0:
                self._cards[card["person"]].append(card["encrypted"])
        wired = set(door.modalities).intersection(door.wired)
        self._enrolments: dict[str, list[Enrolment]] = defaultdict(list)
        for row in rows("enrolments"):
            if row["modality"] in wired:
                self._enrolments[row["person"]].append(
                    Enrolment(*(row[field] for field in Enrolment._fields))
                )

    def members(self) -> tuple[Member, ...]:
        """Leaves out whoever is suspended, damaged or in none of its groups; at a door with no hours, everybody."""
        positions, members = {group.name: n for n, group in enumerate(self._for_door)}, []
        for row in self._people:
            person = row["suspended"] == 0 and people.as_person(self._db, row)
            if person and access_to(self._name, person, self._for_door):
                theirs = tuple(positions[group] for group in person.groups if group in positions)
                members.append(self._member(row, person, theirs))
        return tuple(member for member in members if member.enrolments or member.cards or member.wrapped_key)

    def _member(self, row: sqlite3.Row, person: Person, theirs: tuple[int, ...]) -> Member:
        key, visit = row["key"], person.visit and _for_this_door(person.visit)
        details: dict[str, Any] = {
            "first_day": person.first_day,
            "expires": person.expires,
            "unlock_s": person.unlock_s,
        }
        with suppress(Damaged, ValueError, TypeError):
            details |= {"enrolments": self._enrolments[key], **self._credentials(row, person)}
            return Member.model_validate({"key": key, "groups": theirs, "visit": visit} | details)
        return Member(key=key, groups=())

    def _credentials(self, row: sqlite3.Row, person: Person) -> dict[str, Any]:
        hashes = {"code_hash": self._codes.get(row["key"])}
        if self._takes_pins:
            hashes |= {column: row[column] for column in ("pin_hash", "duress_pin_hash")}
        if not (self._cards[row["key"]] or any(hashes.values())):
            return {}
        own_key = self._vault.unwrap(row["key"], row["wrapped_key"])
        numbers = [decrypt_card(own_key, encrypted) for encrypted in self._cards[row["key"]]]
        typed = {"id": person.id, "wrapped_key": self._door_vault.wrap(row["key"], own_key), **hashes}
        return {"cards": tuple(map(self._door_vault.card_digest, numbers))} | (
            typed if any(hashes.values()) else {}
        )
