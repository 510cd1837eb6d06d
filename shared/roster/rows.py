"""Turns one row of a sheet into a person. A row changes only what its cells state."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from doorward.bus.errors import Problem
from doorward.bus.records import EVERYONE, Person
from doorward.shared.readers.days import CLEARS, read_day
from doorward.shared.readers.tables import NO, YES
from doorward.shared.roster.sheet import fold_case

DAYS = ("first_day", "expires")
TICKED = (*YES, "x")
ACTIVE = ("active", "enabled", "current", "employed")
INACTIVE = ("inactive", "disabled", "suspended", "blocked", "terminated", "left", "leaver")

Cells = Mapping[str, str]
"""A row's text, for each field that the sheet has."""


class RowReader:
    def __init__(self, groups: Iterable[str], date_orders: Mapping[str, str | None]) -> None:
        self._groups, self._date_orders = {fold_case(group): group for group in groups}, date_orders

    def person(self, identifier: str, cells: Cells, before: Person | None) -> Person:
        """What `before` becomes, or the person whom the row adds."""
        if before and before.visit:
            raise Problem(f"{identifier!r} is a visitor, whom an import cannot change")
        joins = [self._groups[key]] if (key := fold_case(EVERYONE)) in self._groups else []
        values: dict[str, Any] = dict(before) if before else {"id": identifier, "groups": joins}
        if not (name := _name(cells, before)):
            raise Problem(f"{identifier!r} is new, and so needs a name")
        if text := cells.get("groups"):
            values["groups"] = self._read_groups(text)
        values |= {day: read_day(cells[day], self._date_orders[day]) for day in DAYS if cells.get(day)}
        if text := cells.get("unlock_s"):
            values["unlock_s"] = None if text.lower() in CLEARS else re.sub(r",(?=\d\d?$)", ".", text)
        if says_suspended(cells):
            values["suspended"] = True
        after = Person.model_validate(values | {"name": name})
        if after.first_day != (before and before.first_day):
            after.check_days()
        return after

    def _read_groups(self, text: str) -> list[str]:
        groups = self._groups
        if text.lower() in CLEARS and fold_case(text) not in groups:
            return []
        # A group's own name may hold a comma.
        parts = [part.strip() for part in re.split(r"[;\n]", text)]
        split = ([part] if fold_case(part) in groups else re.split("[,|]", part) for part in parts)
        names = [name.strip() for some in split for name in some]
        if unknown := [name for name in names if name and fold_case(name) not in groups]:
            raise Problem(f"there is no group {unknown[0]!r}; make it first")
        return sorted({groups[fold_case(name)] for name in names if name})


def says_suspended(cells: Cells) -> bool | None:
    """Whether a row says that its person is suspended; None if it does not say."""
    said = []
    for name, suspends, allows in (("suspended", TICKED, NO), ("active", NO + INACTIVE, TICKED + ACTIVE)):
        if text := cells.get(name):
            if text.lower() not in suspends + allows:
                raise Problem(f"{name} is {text!r}; write yes or no")
            said.append(text.lower() in suspends)
    return any(said) if said else None


def _name(cells: Cells, before: Person | None) -> str:
    """Half of a name is enough for somebody new, but never replaces a whole one."""
    whole, last = cells.get("name", ""), cells.get("last_name", "")
    if whole and ("first_name" in cells or "last_name" not in cells):
        return whole
    # Beside a surname, a column called "name" may hold the first name or the whole.
    first = whole or cells.get("first_name", "")
    if before and not (first and last):
        return whole if whole not in before.name else before.name
    return first if f" {last} " in f" {first.replace(',', ' ')} " else f"{first} {last}".strip()
