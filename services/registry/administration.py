"""The registry's side of administrators and matchers: reading and changing its records.

Each call is one transaction, committed before its reply is sent. All of it runs on workers, since some takes seconds.
"""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from doorward.bus import procedures as p
from doorward.bus.calls import Caller, IncomingCall, Server
from doorward.bus.changes import ScheduleChange
from doorward.bus.client import Bus
from doorward.bus.errors import Problem
from doorward.bus.records import Calendar, Profile
from doorward.bus.reports import Revision
from doorward.bus.topics import REVISION
from doorward.services.registry import (
    alarms,
    audit_search,
    cards,
    enrolment,
    explaining,
    galleries,
    groups,
    passcodes,
    people,
    reports,
    schedules,
    visitors,
)
from doorward.services.registry.blocks import Secret
from doorward.services.registry.damage import Damage
from doorward.services.registry.doors import Doors
from doorward.services.registry.judging import Judge
from doorward.services.registry.permission import Gatekeeper
from doorward.services.registry.profiles import Profiles
from doorward.services.registry.store import Store
from doorward.services.registry.timekeeper import Timekeeper
from doorward.services.registry.vault import Vault
from doorward.shared.site.settings import Settings

Whose = TypeVar("Whose", bound=p.RecordId)


class Workers(NamedTuple):
    changes: Executor
    """One thread, so that changes are made in the order in which they came."""
    enrolments: Executor
    """One thread, so that nobody is enrolled between another's search for duplicates and their being stored."""
    questions: Executor
    galleries: Executor
    """Apart, so that a matcher that is starting waits for no search of the log, and no enrolment for itself."""


class Administration:
    def __init__(
        self, bus: Bus, settings: Settings, store: Store, vault: Vault, doors: Doors, timekeeper: Timekeeper
    ) -> None:
        self._settings, self._zone, self._timekeeper = settings, ZoneInfo(settings.timezone), timekeeper
        self._bus, self._store, self._vault, self._doors = bus, store, vault, doors
        self._algorithms = {modality: settings.algorithms(modality) for modality in settings.modalities}
        self._judge = Judge(store, Caller(bus), self._algorithms)
        self.damage = Damage()

    def serve(self, server: Server, workers: Workers) -> None:
        def change(
            procedure: p.Procedure[p.Q, p.A], make: Callable[[sqlite3.Connection, p.Q, str], p.A | None]
        ) -> None:
            def in_transaction(call: IncomingCall[p.Q]) -> p.A:
                with self._store.writing() as db:
                    return make(db, call.request, call.operator) or procedure.answer()

            server.serve(procedure, in_transaction, worker=workers.changes)

        def question(
            procedure: p.Procedure[p.Q, p.A], answer: Callable[[sqlite3.Connection, p.Q], p.A]
        ) -> None:
            def at_one_moment(call: IncomingCall[p.Q]) -> p.A:
                with self._store.reading() as db:
                    return answer(db, call.request)

            server.serve(procedure, at_one_moment, worker=workers.questions)

        def clearing(
            procedure: p.Procedure[Whose, p.A],
            make: Callable[[sqlite3.Connection, Whose, str], p.A | None],
            *secrets: Secret,
        ) -> None:
            """A change after which the wrong tries at a person's secrets no longer count."""

            def then_clear(call: IncomingCall[Whose]) -> p.A:
                with self._store.writing() as db:
                    answer, key = make(db, call.request, call.operator), people.get(db, call.request)["key"]
                blocks.clear(key, *secrets)
                return answer or procedure.answer()

            server.serve(procedure, then_clear, worker=workers.changes)

        vault, doors, blocks = self._vault, self._settings.doors, self._doors.guesses.blocks
        change(p.SAVE_PEOPLE, lambda db, request, by: people.save(db, vault, request, by))
        change(p.SAVE_GROUP, groups.change)
        change(p.DELETE_GROUP, groups.delete)
        clearing(p.SET_PIN, lambda db, request, by: passcodes.set_pin(db, vault, request, doors, by), "pin")
        clearing(p.LIFT_BLOCKS, lambda db, who, by: passcodes.lift_blocks(db, blocks, who, by), "pin", "code")
        change(
            p.CHANGE_CARD,
            lambda db, request, by: cards.change(db, vault, people.get(db, request), request, by),
        )
        change(
            p.ADD_VISITOR,
            lambda db, new, by: visitors.add(db, vault, new, doors, datetime.now(self._zone), by),
        )
        change(p.SAVE_SCHEDULE, self._save_schedule)
        change(p.SAVE_CALENDAR, schedules.change_calendar)
        change(p.ACKNOWLEDGE, alarms.acknowledge)
        clearing(
            p.GRANT_CODE,
            lambda db, grant, by: p.Code(code=passcodes.grant_code(db, vault, grant, by)),
            "code",
        )
        server.serve(
            p.ERASE, lambda call: self._erase(lambda _: [call.request], call.operator), worker=workers.changes
        )
        server.serve(p.ENROL, self._enrol, worker=workers.enrolments)
        server.serve(p.JUDGE_SAMPLES, self._judge_samples, worker=workers.enrolments)
        question(p.LIST_PEOPLE, lambda db, query: self._profiles(db).page(query))
        question(p.GET_OVERVIEW, lambda db, query: self._profiles(db).overview(query))
        question(p.COUNT_MEMBERS, lambda db, _: p.MemberCounts(members=groups.member_counts(db)))
        question(p.GET_PERSON, self._person)
        question(p.GET_RULES, self._rules)
        question(p.GET_ALARMS, lambda db, _: alarms.pending(db))
        question(p.FIND_CARDS, lambda db, numbers: cards.owners(db, vault, numbers))
        question(p.EXPLAIN, self._explain)
        question(p.REPORT_ACCESS, self._who_may)
        question(p.REPORT_ENTRIES, lambda db, query: reports.entries(db, self._zone, query))
        server.serve(p.SEARCH_AUDIT, self._search_audit, worker=workers.questions)
        server.serve(p.MANIFEST, self._manifest, worker=workers.galleries)
        server.serve(p.FETCH, self._fetch, worker=workers.galleries)

    def announce_revision(self) -> None:
        with self._store.reading() as db:
            self._bus.publish(REVISION, Revision(revision=galleries.revision(db)))

    def erase_visitors_who_have_left(self) -> None:
        """Nobody is erased by a clock that is in doubt."""
        with self._store.reading() as db:
            if not ((now := self._timekeeper.credible_time()) and visitors.ended(db, now)):
                return
        self._erase(lambda db: visitors.ended(db, now), visitors.OPERATOR)

    def _erase(self, choose: Callable[[sqlite3.Connection], list[p.RecordId]], operator: str) -> p.Nothing:
        with self._store.writing() as db:
            for who in choose(db):
                people.erase(db, who, operator)
        self.announce_revision()
        self._store.scrub()
        return p.Nothing()

    def _judge_samples(self, call: IncomingCall[p.Offer]) -> p.Judgement:
        return asyncio.run(self._judge.judge(call.request))

    def _enrol(self, call: IncomingCall[p.Enrol]) -> p.Enrolment:
        judgement = asyncio.run(self._judge.judge(call.request))
        with self._store.writing() as db:
            row = enrolment.enrol(db, self._vault, call.request, judgement, call.operator)
            profile = self._profiles(db).of(row)
        # So that an attempt straight afterwards works. The enrolment stands whatever happens here.
        with suppress(Problem):
            self.announce_revision()
            if call.request.wait_for_matchers:
                for modality, templates in call.request.templates.items():
                    asyncio.run(self._judge.until_current(modality, templates.algorithm))
        return p.Enrolment(profile=profile)

    def _save_schedule(self, db: sqlite3.Connection, request: ScheduleChange, operator: str) -> None:
        self._doors.modes.require(request.door)
        schedules.change(db, request, operator)

    def _rules(self, db: sqlite3.Connection, _: p.Nothing) -> p.Rules:
        return p.Rules(
            groups=groups.everything(db),
            locked_down=self._doors.modes.locked_down,
            schedules={door: schedules.of_door(db, door) for door in self._settings.doors},
            calendar=schedules.days_off(db).calendar or Calendar(),
        )

    def _person(self, db: sqlite3.Connection, who: p.RecordId) -> Profile:
        profile = self._profiles(db).of(people.get(db, who))
        return profile.model_copy(update={"blocks": self._doors.guesses.blocks.of(profile.key)})

    def _explain(self, db: sqlite3.Connection, why: p.Why) -> p.Explanation:
        door, profile = self._doors.modes.require(why.door), self._person(db, why)
        now = (
            self._timekeeper.credible_time()
            if why.time is None
            else datetime.fromtimestamp(why.time, self._zone)
        )
        gate = Gatekeeper(db, door, self._settings.doors[door].ways, now)
        blocks = profile.blocks if why.time is None else ()
        return explaining.explain(gate, profile, self._doors.modes.mode(db, door, now), blocks)

    def _who_may(self, db: sqlite3.Connection, query: p.AccessQuery) -> p.AccessPage:
        self._settings.require_doors(names := [query.door] if query.door else self._settings.doors)
        doors = {name: self._settings.doors[name] for name in names}
        return reports.who_may(self._profiles(db), doors, self._timekeeper.credible_time(), query.after)

    def _search_audit(self, call: IncomingCall[p.AuditQuery]) -> p.AuditPage:
        with suppress(Problem):  # A full disk must not hide the rows that are there.
            self._store.flush_journal(wait_s=0.5)
        with self._store.reading() as db:
            return audit_search.search(db, self._vault, call.request)

    def _manifest(self, call: IncomingCall[p.AlgorithmId]) -> p.Manifest:
        modality, algorithm_id = call.address["modality"], call.request
        with self._store.reading() as db:
            in_use = self._algorithms.get(modality, [])
            manifest = galleries.manifest(db, modality, in_use, algorithm_id, self.damage.enrolments)
            is_news = galleries.noted_version(db, modality, algorithm_id.algorithm) != algorithm_id.version
        if is_news:
            with self._store.writing() as db:
                galleries.note_version(db, modality, algorithm_id)
        return manifest

    def _fetch(self, call: IncomingCall[p.Fetch]) -> p.Entries:
        with self._store.reading() as db:
            entries, damaged = galleries.fetch(db, self._vault, call.address["modality"], call.request)
        if damaged:
            self.damage = self.damage.with_enrolments(damaged)
        return entries

    def _profiles(self, db: sqlite3.Connection) -> Profiles:
        return Profiles(db, self._vault, self._algorithms, self.damage.enrolments)
