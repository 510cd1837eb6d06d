"""Imports people into a running site, and exports them from it."""

import asyncio
from collections.abc import Iterable, Mapping

from doorward.bus import procedures as p
from doorward.bus.records import Person
from doorward.shared.readers.writers import format_table
from doorward.shared.roster.columns import assign_columns
from doorward.shared.roster.faces import FACE
from doorward.shared.roster.plan import Plan, check_cards, plan_import
from doorward.shared.roster.sheet import Sheet
from doorward.shared.site.admin import CHANGE_TIMEOUT_S, Admin

CARDS_AT_ONCE = 5000


async def preview(admin: Admin, sheet: Sheet, answers: Mapping[str, str]) -> Plan:
    """What importing a sheet would do now. `answers` says what some of its columns hold."""
    group_keys = {group.name: group.key for group in (await admin.ask(p.GET_RULES, p.Nothing())).groups}
    groups = list(group_keys)
    columns = await asyncio.to_thread(assign_columns, sheet, answers, groups)
    people = [] if columns.questions else await admin.list_people(brief=True)
    plan = await asyncio.to_thread(plan_import, sheet, columns, people, groups, admin.settings.card_bits)
    plan.group_keys = group_keys
    numbers = [number for entry in plan.entries for number in entry.cards]
    owners: list[p.CardOwner | None] = []
    for at in range(0, len(numbers), CARDS_AT_ONCE):
        some = p.CardNumbers(numbers=tuple(numbers[at : at + CARDS_AT_ONCE]))
        owners += (await admin.ask(p.FIND_CARDS, some)).owners
    await asyncio.to_thread(check_cards, plan, dict(zip(numbers, owners, strict=True)))
    if FACE not in admin.settings.modalities and any(entry.photo for entry in plan.entries):
        plan.notes.append("No door of this site takes faces, so the photos are left out.")
        for entry in plan.entries:
            entry.photo = ""
    return plan


async def carry_out(admin: Admin, plan: Plan) -> None:
    """Saves exactly what the plan holds. The registry refuses it all if another's change conflicts with it."""
    request = p.SavePeople(
        people=await asyncio.to_thread(plan.changes), only_new=True, group_keys=plan.group_keys
    )
    await admin.ask(p.SAVE_PEOPLE, request, timeout_s=CHANGE_TIMEOUT_S)


def export(people: Iterable[Person]) -> bytes:
    """A CSV file that imports as the same people. It holds no visitor, and no card."""
    rows = (
        (
            one.id,
            one.name,
            "; ".join(one.groups) or "none",
            one.expires,
            "yes" if one.suspended else "no",
            one.unlock_s,
            one.first_day,
        )
        for one in people
        if not one.visit
    )
    headings = ("id", "name", "groups", "expires", "suspended", "unlock_s", "first day")
    return format_table(headings, rows).encode("utf-8-sig")  # Without the mark, Excel garbles accents.
