"""Answers the registry's requests. Each is one transaction, committed before its reply is sent."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

from doorward.bus import procedures as p
from doorward.bus.calls import Asked, Server
from doorward.bus.client import Bus
from doorward.bus.errors import Problem
from doorward.bus.messages import DoorEvent, Revision
from doorward.bus.topics import REVISION
from doorward.services.registry import access, audit, enrolment, galleries, people, permission, profiles
from doorward.services.registry.database import open_database, scrub
from doorward.services.registry.passcodes import Passcodes
from doorward.services.registry.vault import Vault
from doorward.shared.settings import Settings
from doorward.shared.site import REGISTRY, Site

ANNOUNCE_S = 2.0
PRUNE_S = 3600.0


class Registry:
    def __init__(self, bus: Bus, settings: Settings, db: sqlite3.Connection, vault: Vault) -> None:
        self._bus, self._settings, self._db, self._vault = bus, settings, db, vault
        self._algorithms = {modality: settings.algorithms(modality) for modality in settings.modalities}
        self._passcodes = passcodes = Passcodes(db, vault)
        self._server = Server(bus)
        self._server.serve(p.CHALLENGE, self._server.challenge)

        on = self._serve
        on(p.AUTHORISE, self._authorise)
        on(p.RECORD_REJECTION, self._record_rejection)
        on(p.RECORD_EVENT, self._record_event)
        on(p.RECORD_CONSOLE, lambda asked: audit.record(db, **dict(asked.request), operator=asked.operator))
        on(p.MANIFEST, self._manifest)
        on(p.FETCH, lambda asked: galleries.fetch(db, vault, asked.address["modality"], asked.request))
        on(p.ENROL, self._enrol)
        on(p.ERASE, self._erase)
        on(p.SAVE_PEOPLE, self._save_people)
        on(p.LIST_PEOPLE, lambda asked: profiles.page(db, self._algorithms, asked.request))
        on(
            p.GET_PERSON,
            lambda asked: profiles.profile(db, self._algorithms, people.get(db, asked.request.id)),
        )
        on(p.GET_RULES, lambda _: access.rules(db))
        on(p.SAVE_GROUP, lambda asked: access.save_group(db, asked.request, asked.operator))
        on(p.DELETE_GROUP, lambda asked: access.delete_group(db, asked.request.id, asked.operator))
        on(p.LOCK_DOWN, lambda asked: access.lock_down(db, asked.request, asked.operator))
        on(p.SET_PIN, lambda asked: passcodes.set_pin(asked.request, asked.operator))
        on(p.CHECK_PIN, lambda asked: p.Claim(key=passcodes.check_pin(asked.request.id, asked.request.pin)))
        on(p.GRANT_CODE, lambda asked: p.Code(code=passcodes.grant_code(asked.request, asked.operator)))
        on(p.SEARCH_AUDIT, lambda asked: audit.search(db, asked.request))

        bus.on_connect(self._announce)
        bus.every(ANNOUNCE_S, self._announce)
        bus.soon(self._prune)
        bus.every(PRUNE_S, self._prune)
        bus.report("ready")

    def _serve(self, procedure: p.Procedure[p.Q, p.A], handler: Callable[[Asked[p.Q]], p.A | None]) -> None:
        def in_transaction(asked: Asked[p.Q]) -> p.A:
            changes = self._db.total_changes
            try:
                with self._db:
                    answer = handler(asked)
            except sqlite3.OperationalError as error:
                self._bus.report("fault", f"the database: {error}")
                raise Problem(f"the registry's database: {error}") from error
            if self._db.total_changes != changes:
                self._bus.report("ready")
            return answer or procedure.answer()

        self._server.serve(procedure, in_transaction)

    def _authorise(self, asked: Asked[p.Authorise]) -> p.Permission:
        now = datetime.now(ZoneInfo(self._settings.timezone))
        return permission.authorise(self._db, self._passcodes, asked.address["door"], asked.request, now)

    def _record_rejection(self, asked: Asked[p.Rejection]) -> None:
        row = asked.request
        audit.record(
            self._db,
            "reject",
            row.reason,
            door=asked.address["door"],
            person=row.person,
            attempt=row.attempt,
            evidence=row.evidence,
            when=row.time,
        )

    def _record_event(self, asked: Asked[DoorEvent]) -> None:
        event = asked.request
        audit.record(self._db, event.kind, door=asked.address["door"], attempt=event.attempt or event.id)

    def _manifest(self, asked: Asked[p.Holder]) -> p.Manifest:
        modality = asked.address["modality"]
        return galleries.manifest(self._db, modality, self._algorithms.get(modality, []), asked.request)

    def _enrol(self, asked: Asked[p.Enrol]) -> p.Enrolment:
        self._bus.soon(self._announce)
        return p.Enrolment(done=enrolment.enrol(self._db, self._vault, asked.request, asked.operator))

    def _erase(self, asked: Asked[p.Who]) -> None:
        people.erase(self._db, people.get(self._db, asked.request.id)["key"], asked.operator)
        self._db.commit()
        scrub(self._db)
        self._announce()

    def _save_people(self, asked: Asked[p.SavePeople]) -> None:
        for person in asked.request.people:
            if asked.request.only_new and people.find(self._db, person.id):
                raise Problem(f"the identifier {person.id!r} is taken")
            people.save(self._db, self._vault, person, asked.operator)
        people.check_room(self._db)

    def _announce(self) -> None:
        self._bus.publish(REVISION, Revision(revision=galleries.revision(self._db)))

    def _prune(self) -> None:
        with self._db:
            audit.forget_older_than(self._db, self._settings.audit_days)


@contextmanager
def serve(site: Site) -> Iterator[None]:
    bus, vault = site.bus(REGISTRY, "main"), Vault(site.storage_key_path)
    with closing(open_database(site.database_path)) as db:
        if anybody := db.execute("SELECT key, wrapped_key FROM people").fetchone():
            vault.unwrap(*anybody)  # A wrong key should stop the start, not the first attempt.
        Registry(bus, site.settings, db, vault)
        with bus:
            yield
