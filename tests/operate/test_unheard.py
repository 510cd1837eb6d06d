"""What the PC's commands, pages and integrations say of a door that is on its own."""

import asyncio
from types import SimpleNamespace

import pytest

from doorward.bus import procedures as p
from doorward.bus.calls import NoAnswer
from doorward.bus.records import WENT_ON, AuditRow
from doorward.bus.reports import DoorState
from doorward.bus.standbys import Standby, Standbys
from doorward.services.home_assistant import entities
from doorward.shared.audit import late_rows, words
from doorward.shared.site import unheard
from doorward.shared.site.offline import STANDBY_AWAY, offline_status


def standby(**fields):
    usual = {"on_its_own": False, "has_heard": False, "seconds_left": 7200, "admits_until": 7200}
    return Standby(door="front", **usual | fields)


@pytest.mark.parametrize(
    ("hours", "answers", "questions", "warned"),
    [
        (0, [], 0, []),
        (2, [standby(), standby(has_heard=True)], 2, []),
        (2, [standby(on_its_own=True), standby(has_heard=True)], 2, []),
        (2, [standby(out_of_reach=True)], 1, [7200]),
        (2, [standby(seconds_left=0)], 1, []),
        (2, [standby(seconds_left=0, admits_until=None, on_its_own=True, out_of_reach=True)], 1, [None]),
        (2, [None], 1, [None]),
    ],
)
def test_only_a_door_that_may_yet_hear_is_waited_for(hours, answers, questions, warned):
    asked = []

    async def ask(procedure, _request, **_):
        asked.append(procedure)
        if (answer := answers[len(asked) - 1]) is None:
            raise NoAnswer("the registry did not answer")
        return Standbys(doors=(answer,))

    settings = SimpleNamespace(doors={"front": SimpleNamespace(offline_hours=hours)})
    found = asyncio.run(unheard.unheard_doors(ask, settings))
    assert ([one.admits_until for one in found], len(asked)) == (warned, questions)


def test_a_silent_standby_at_a_door_that_obeys_the_pc_is_trouble_and_no_outage():
    silent = standby(on_its_own=True, out_of_reach=True)
    assert offline_status(silent, DoorState(lock="locked")).remarks("UTC") == [STANDBY_AWAY]
    states = entities.states(None, [], []) | entities.offline_states(offline_status(silent, None))
    shown = [states[leaf] for leaf in ("availability", "lock", "on-its-own", "hours-left", "standby")]
    assert shown == ["offline", "None", "ON", "2.0", "OFF"]


def row(number, time, kind="accept", reason="", **fields):
    nobody = dict.fromkeys(("door", "person", "name", "operator", "attempt"))
    return AuditRow(number=number, time=time, kind=kind, reason=reason, evidence={}, **nobody, **fields)


def test_a_backlog_does_not_crowd_out_what_happened_since():
    log = [row(1, 50), row(2, 60), *(row(3 + n, 10 + n, offline=True) for n in range(5))]

    async def ask(_procedure, query, **_):
        return p.AuditPage(
            rows=[one for one in reversed(log) if one.time >= (query.since or 0)][: query.limit]
        )

    rows = asyncio.run(late_rows.latest(SimpleNamespace(ask=ask), p.AuditQuery(limit=3)))
    assert [one.time for one in rows] == [60, 50, 14]
    assert words.marks(row(1, 0, late=True, offline=True, time_unsure=True)) == [
        "made offline",
        "time unsure",
    ]
    assert [words.what(row(1, 0, "undecided", why)) for why in ("", WENT_ON)] == [
        "Undecided",
        "Handed over",
    ]
