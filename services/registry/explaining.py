"""Answers "why can this person not get in?", by the rules that a door's own requests are judged by."""

from collections.abc import Iterator, Sequence

from doorward.bus.procedures import LOCKED_DOWN, Explanation
from doorward.bus.records import Access, Block, Group, Person, Profile
from doorward.bus.reports import OPEN_MODES, Mode
from doorward.services.registry import groups, schedules
from doorward.services.registry.permission import Gatekeeper
from doorward.shared.site.hours import access_to, describe_hours
from doorward.shared.site.waits import block_in_words
from doorward.shared.site.ways import in_words

_UNLOCKED = {"scheduled": "unlocked by its schedule", "hold-open": "held open", "released": "released"}


def explain(gate: Gatekeeper, profile: Profile, mode: Mode, blocks: Sequence[Block]) -> Explanation:
    allowed, rule = _deciding_rule(gate, profile, mode, blocks)
    notes = (*map(block_in_words, blocks), *_about_person(gate, profile.person), *_about_ways(gate, profile))
    return Explanation(allowed=allowed, rule=rule, notes=tuple(note[:2000] for note in notes))


def _deciding_rule(
    gate: Gatekeeper, profile: Profile, mode: Mode, blocks: Sequence[Block]
) -> tuple[bool, str]:
    if mode == "locked-down":
        return False, LOCKED_DOWN
    if mode in OPEN_MODES:
        return True, f"the door is {_UNLOCKED[mode]}, for anybody"
    if profile.damaged:
        return False, "their record is damaged"
    if objection := gate.objection(profile.person):
        return False, objection.reason
    open_ways = [way for way in gate.ways if way.name not in gate.closed_ways()]
    theirs = [way for way in open_ways if not way.lacking(profile)]
    blocked = {block.what: block for block in blocks}
    usable = [way.name for way in theirs if not ("pin" in blocked and "pin" in way.credentials)]
    has_code = gate.door in profile.code_doors
    if usable := usable + ["their code"] * (has_code and "codes" not in blocked):
        return True, f"they may come in by {', or by '.join(usable)}"
    if theirs or has_code:
        return False, block_in_words(blocked["pin" if theirs else "codes"])
    if not open_ways:
        return False, "none of the door's ways in is within its hours"
    return False, f"they have no {in_words(min((way.lacking(profile) for way in open_ways), key=len))}"


def _about_person(gate: Gatekeeper, person: Person) -> Iterator[str]:
    if person.first_day:
        yield f"their first day is {person.first_day}"
    if person.expires:
        yield f"their last day is {person.expires}"
    if gate.now and (holiday := schedules.days_off(gate.db).name_of(gate.now.date())):
        yield f"{gate.now.date()} is a holiday: {holiday}"
    theirs = access_to(gate.door, person, groups.named(gate.db, person.groups))
    for one in theirs:
        yield f"{_title(one)} has this door: {describe_hours(one)}"
    if not theirs:
        yield f"their groups are: {', '.join(person.groups) or 'none'}"


def _about_ways(gate: Gatekeeper, profile: Profile) -> Iterator[str]:
    for way in gate.ways:
        lacks = f"; they have no {in_words(lacking)}" if (lacking := way.lacking(profile)) else ""
        yield f"the door takes {way.name}: {describe_hours(way)}{lacks}"
    if lost := sum(card.lost for card in profile.cards):
        yield f"cards of theirs that are marked lost: {lost}"


def _title(one: Access) -> str:
    return f"their group {one.name}" if isinstance(one, Group) else "their pass"
