"""People as an administrator sees them. A page of any length takes one query of each table."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError

from doorward.bus.procedures import Overview, PeoplePage, PeopleQuery
from doorward.bus.records import Card, Consent, Enrolled, Label, Profile
from doorward.services.registry import cards, groups, people
from doorward.services.registry.folding import words_of
from doorward.services.registry.vault import Damaged, Vault

_ENROLMENTS = """SELECT person, revision, modality, algorithm, samples, stands_in_for, parts,
    enrolments.version = coalesce(algorithms.version, enrolments.version)
        AND ((modality, algorithm) IN (SELECT key, value FROM json_each(:newest))
            OR modality NOT IN (SELECT key FROM json_each(:newest)))
        AND revision NOT IN (SELECT value FROM json_each(:damaged)) AS is_current
    FROM enrolments LEFT JOIN algorithms USING (modality, algorithm)"""
_FILTERS = {
    "visitors": "(visit IS NOT NULL) = :visitors",
    "group": "key IN (SELECT person FROM members WHERE name = :group)",
    "outdated": f"key IN (SELECT person FROM ({_ENROLMENTS}) WHERE NOT is_current)",
}
_HAS_WORD = "instr(folded, :word_{n})"
_OR_ITS_GROUP = """(instr(folded, :word_{n}) OR EXISTS (SELECT 1 FROM members
    WHERE person = people.key AND name IN (SELECT value FROM json_each(:groups_{n}))))"""
_ORDERS = {"id": "id", "name": "substr(folded, 1, 100) || key"}
"""Each has an index, and no two people share a place in it."""
_KIND = """quote(suspended) || quote(unlock_s) || quote(visit) || (pin_hash IS NULL) || (duress_pin_hash IS NULL)
    || quote((SELECT group_concat(quote(name)) FROM members WHERE person = people.key))
    || quote((SELECT group_concat(lost) FROM cards WHERE person = people.key))
    || quote((SELECT group_concat(door) FROM codes WHERE person = people.key))
    || quote((SELECT group_concat(printf('%s %s %s %s %s %s %s', modality, algorithm, version, samples, stands_in_for,
        parts, revision IN (SELECT value FROM json_each(:damaged)))) FROM enrolments WHERE person = people.key))"""
"""The same text for people whose brief profiles differ only in keys, identifier, name and days."""
_Particulars = tuple[Label, Label, date | None, date | None]
_PARTICULARS: TypeAdapter[_Particulars] = TypeAdapter(_Particulars)


@dataclass(frozen=True)
class Profiles:
    db: sqlite3.Connection
    vault: Vault
    algorithms: Mapping[str, Sequence[str]]
    """For each modality, the site's algorithms; people enrol with the first."""
    damaged: Collection[int]
    """The revisions of templates that cannot be read."""

    def of(self, row: sqlite3.Row) -> Profile:
        for profile in self._of_all([row], brief=False):
            return profile
        raise Damaged("this person's record is damaged; erase them and add them again")

    def page(self, query: PeopleQuery) -> PeoplePage:
        matches, values = self._filter(query)
        (total,) = self.db.execute(f"SELECT count(*) FROM people WHERE {matches}", values).fetchone()
        rows, following = self._select("*", query)
        return PeoplePage(profiles=tuple(self._of_all(rows, brief=query.brief)), total=total, next=following)

    def overview(self, query: PeopleQuery) -> Overview:
        rows, following = self._select(f"key, id, name, first_day, expires, {_KIND}", query)
        examples: list[Profile] = []
        positions: dict[str | None, int] = {}
        listed = []
        for key, *stored, kind, _ in rows:
            if kind in positions and (particulars := _if_sound(stored)):
                listed.append((*particulars, positions[kind]))
            elif row := people.by_key(self.db, key):
                for profile in self._of_all([row], brief=True):
                    one = profile.person
                    listed.append((one.id, one.name, one.first_day, one.expires, len(examples)))
                    if not profile.damaged:
                        positions[kind] = len(examples)
                    examples.append(profile)
        return Overview(examples=tuple(examples), people=tuple(listed), next=following)

    def _filter(self, query: PeopleQuery) -> tuple[str, dict[str, object]]:
        values: dict[str, object] = {
            "visitors": query.visitors,
            "group": query.group and groups.require(self.db, query.group),
            "outdated": query.outdated or None,
            **self._currency(),
        }
        tests = [test for name, test in _FILTERS.items() if values[name] is not None]
        for n, word in enumerate(words_of(query.search)):
            named = groups.with_word(self.db, word)
            tests.append((_OR_ITS_GROUP if named else _HAS_WORD).format(n=n))
            values |= {f"word_{n}": word, f"groups_{n}": json.dumps(named)}
        return " AND ".join(tests) or "1", values

    def _select(self, columns: str, query: PeopleQuery) -> tuple[list[sqlite3.Row], str | None]:
        """One page's rows, and its cursor: the bytes of the last one's place, which hold even if damaged."""
        matches, values = self._filter(query)
        # The || '' below lets SQLite look the cursor up in an expression's index.
        order = _ORDERS[query.sort]
        place = {"after": bytes.fromhex(query.after or ""), "limit": query.limit, "offset": query.offset}
        rows = self.db.execute(
            f"""SELECT {columns}, hex({order}) AS cursor FROM people
            WHERE {order} > CAST(:after AS TEXT) || '' AND {matches}
            ORDER BY {order} LIMIT :limit + 1 OFFSET :offset""",
            values | place,
        ).fetchall()
        shown = rows[: query.limit]
        return shown, shown[-1]["cursor"].lower() if len(rows) > len(shown) else None

    def _of_all(self, rows: Sequence[sqlite3.Row], *, brief: bool) -> Iterator[Profile]:
        keys = json.dumps([row["key"] for row in rows], default=repr)
        members = self._by_person("SELECT person, groups.name FROM members JOIN groups USING (name)", keys)
        enrolments = self._by_person(_ENROLMENTS, keys)
        held = self._by_person("SELECT person, key, encrypted, lost FROM cards", keys, "ORDER BY rowid")
        codes = self._by_person("SELECT person, door FROM codes", keys)
        for row in rows:
            key = row["key"]
            try:
                person = people.with_groups(row, [group["name"] for group in members[key]])
                yield Profile(
                    key=key,
                    person=person or people.in_place_of_damaged(row),
                    consent=None if brief else _consent(row),
                    enrolled=self._enrolled(enrolments[key]),
                    has_pin=row["pin_hash"] is not None,
                    has_duress_pin=row["duress_pin_hash"] is not None,
                    cards=tuple(self._card(row, card, brief=brief) for card in held[key]),
                    code_doors=tuple(code["door"] for code in codes[key]),
                    damaged=person is None,
                )
            except (ValidationError, TypeError):
                continue  # Even their key is damaged.

    def _by_person(self, select: str, keys: str, order: str = "") -> dict[str, list[sqlite3.Row]]:
        found = defaultdict(list)
        query = f"{select} WHERE person IN (SELECT value FROM json_each(:keys)) {order}"
        for row in self.db.execute(query, {"keys": keys, **self._currency()}):
            found[row[0]].append(row)
        return found

    def _card(self, person: sqlite3.Row, card: sqlite3.Row, *, brief: bool) -> Card:
        ending = "" if brief else cards.ending(self.vault, person, card)
        return Card(key=card["key"], ending=ending, lost=card["lost"] != 0)

    def _enrolled(self, enrolments: Sequence[sqlite3.Row]) -> dict[str, Enrolled]:
        enrolled = {}
        for one in enrolments:
            _, revision, modality, algorithm, samples, stands_in_for, parts, is_current = one
            try:
                state = bool(is_current), revision in self.damaged
                enrolled[modality] = _as_enrolled(algorithm, samples, stands_in_for, parts, *state)
            except (ValueError, TypeError):
                continue  # Damaged, which the registry's status tells.
        return enrolled

    def _currency(self) -> dict[str, str]:
        """The parameters by which SQL tells whether an enrolment is current."""
        newest = {modality: names[0] for modality, names in self.algorithms.items()}
        return {"newest": json.dumps(newest), "damaged": json.dumps(list(self.damaged))}


@lru_cache(256)  # Most people's are alike.
def _as_enrolled(
    algorithm: str, samples: int, stands_in_for: str | None, parts: str, current: bool, damaged: bool
) -> Enrolled:
    return Enrolled(
        algorithm=algorithm,
        samples=samples,
        stands_in_for=stands_in_for,
        parts=Counter(filter(None, json.loads(parts))),
        current=current,
        damaged=damaged,
    )


def _if_sound(stored: Sequence[object]) -> _Particulars | None:
    try:
        return _PARTICULARS.validate_python(stored)
    except ValidationError:
        return None


def _consent(row: sqlite3.Row) -> Consent | None:
    with suppress(ValidationError):
        return Consent.model_validate_json(row["consent"]) if row["consent"] else None
    return None
