"""Works out the two reports: who may use each door, and each person's first and last entry of a day."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from doorward.bus import procedures as p
from doorward.bus.records import Access, Group, Profile
from doorward.services.registry import access, groups, people
from doorward.services.registry.audit_search import lock_report
from doorward.services.registry.profiles import Profiles
from doorward.shared.site.hours import Hours, access_to, describe_hours, is_within
from doorward.shared.site.settings import Door
from doorward.shared.site.ways import Way, in_words

PAIRS_PER_PAGE = 2000
"""Of a person and a door."""
ENTRIES_PER_PAGE = 5000
A_MONDAY = datetime(2024, 1, 1)


def who_may(
    profiles: Profiles, doors: Mapping[str, Door], now: datetime | None, after: str | None
) -> p.AccessPage:
    """Gives a row for each door that one of a person's groups, or their pass, has."""
    page = profiles.page(p.PeopleQuery(after=after, brief=True, limit=PAIRS_PER_PAGE // len(doors) or 1))
    rules = groups.everything(profiles.db)
    rows = []
    for profile in page.profiles:
        joined = [group for group in rules if group.name in profile.person.groups]
        for name, door in doors.items():
            if theirs := access_to(name, profile.person, joined):
                rows.append(_access_row(profile, name, door, theirs, now))
    return p.AccessPage(rows=tuple(rows), next=page.next)


def _access_row(
    profile: Profile, name: str, door: Door, theirs: Sequence[Access], now: datetime | None
) -> p.AccessRow:
    person = profile.person
    ways = [way for way in door.ways if not way.lacking(profile)]
    usable = [_in_words(way) for way in ways if any(_overlap(way, one) for one in theirs)]
    has_code = name in profile.code_doors
    usable += ["code"] * (has_code and any(one.windows != () for one in theirs))
    obstacle = None
    if objection := access.personal_objection(person, now):
        obstacle = objection.reason
    elif now is None and (person.first_day or person.expires):
        obstacle = access.NO_CLOCK.reason
    elif not (ways or has_code):
        obstacle = f"they have no {in_words(min((way.lacking(profile) for way in door.ways), key=len))}"
    elif not usable:
        obstacle = "none of their ways in is open in their hours"
    return p.AccessRow(
        door=name,
        person=person.id,
        name=person.name,
        obstacle=obstacle,
        hours=tuple(
            f"{one.name if isinstance(one, Group) else 'pass'}: {describe_hours(one)}" for one in theirs
        ),
        ways=tuple(usable),
        first_day=person.first_day,
        last_day=person.expires,
    )


def _in_words(way: Way) -> str:
    return way.name if way.windows is None and way.on_holidays else f"{way.name} ({describe_hours(way)})"


@lru_cache(maxsize=1024)
def _overlap(way: Way, theirs: Access) -> bool:
    """Whether both hold at some time of an ordinary week. If they do, they do when a period of one begins."""
    starts = [A_MONDAY, *_starts(way), *_starts(theirs)]
    return any(is_within(way, start, ()) and is_within(theirs, start, ()) for start in starts)


def _starts(hours: Hours) -> Iterator[datetime]:
    for window in hours.windows or ():
        yield from (datetime.combine(A_MONDAY + timedelta(day), window.start) for day in window.days)


def entries(db: sqlite3.Connection, zone: ZoneInfo, query: p.EntriesQuery) -> p.EntriesPage:
    """Counts only accepts that the lock confirmed, and those of release 0.1, whose locks reported nothing."""
    # A mistyped identifier is refused.
    key = people.get(db, p.RecordId(id=query.person))["key"] if query.person else None
    since, until = (datetime.combine(query.day + timedelta(n), time(), zone).timestamp() for n in (0, 1))
    found = db.execute(
        f"""WITH entered AS MATERIALIZED (
            SELECT id, name, time, door FROM audit INDEXED BY audit_by_time CROSS JOIN people ON key = audit.person
            WHERE time >= :since AND time < :until AND kind = 'accept' AND (:door IS NULL OR door = :door)
            AND (:key IS NULL OR audit.person = :key) AND id > :after
            AND coalesce({lock_report()}, 'unlocked') = 'unlocked')
        SELECT DISTINCT id AS person, name, count(*) OVER day AS count,
            first_value(time) OVER day AS first, first_value(door) OVER day AS first_door,
            last_value(time) OVER day AS last, last_value(door) OVER day AS last_door
        FROM entered
        WINDOW day AS (PARTITION BY id ORDER BY time ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ORDER BY id COLLATE NOCASE LIMIT :limit""",
        dict(query) | {"day": None, "key": key, "since": since, "until": until, "limit": ENTRIES_PER_PAGE},
    ).fetchall()
    rows = []
    for row in found:
        with suppress(ValidationError):  # A damaged one must not hide the others.
            rows.append(p.EntriesRow(day=query.day, **row))
    return p.EntriesPage(rows=tuple(rows), next=rows[-1].person if len(found) == ENTRIES_PER_PAGE else None)
