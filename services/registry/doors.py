"""The registry's side of attempts: cards and PINs, permission, and what doors report.

All of it runs on the bus's thread. It reads the database and writes only to the journal, so it waits for no
administrator.
"""

import sqlite3
import time
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from doorward.bus import procedures as p
from doorward.bus.calls import IncomingCall, Server
from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.errors import Problem
from doorward.bus.identity import Role
from doorward.bus.messages import Credential
from doorward.bus.reports import EventKind, LockReport
from doorward.bus.topics import CLAIM, CREDENTIAL
from doorward.services.registry import people, permission
from doorward.services.registry.audit import Entry
from doorward.services.registry.blocks import Blocks
from doorward.services.registry.claims import Claims, Shown
from doorward.services.registry.door_modes import DoorModes
from doorward.services.registry.guesses import WRONG, Guess, Guesses
from doorward.services.registry.store import DoorStore
from doorward.services.registry.timekeeper import DoorClock
from doorward.services.registry.vault import Vault
from doorward.shared.site.settings import Door
from doorward.shared.site.waits import wait_in_words

LATE_S = 3.0
CLAIM_AHEAD_S = 60.0
"""More than a screen waits between the check of a PIN and the attempt that it claims."""
ATTEMPTS_KEPT_PER_DOOR = 32
KINDS_FROM = {
    Role.ACTUATOR: {*get_args(EventKind), *get_args(LockReport), "door-rows-lost"},
    Role.DECIDER: {"reject", "duress", "door-rows-lost"},
    Role.STANDBY: {"accept", "reject", "duress", "blocked", "door-rows-lost"},
}


class Doors:
    def __init__(
        self,
        bus: Bus,
        doors: Mapping[str, Door],
        store: DoorStore,
        vault: Vault,
        timekeeper: DoorClock,
        modes: DoorModes,
    ) -> None:
        self._bus, self._doors, self._store, self._timekeeper = bus, doors, store, timekeeper
        self.modes, self.guesses = modes, Guesses(vault, Blocks())
        self._claims = Claims(vault, self.guesses)
        self._shown: dict[str, dict[str, Shown]] = {door: {} for door in doors}
        self._last_guess: dict[str, Guess] = {}
        """Of each door's attempts."""
        self._claiming_pins: dict[tuple[str | None, str], tuple[Guess, float]] = {}
        """By door and person: the last right PIN that was checked ahead of an attempt, and when."""

    def serve(self, server: Server) -> None:
        self.modes.serve(server)
        self._bus.subscribe(CREDENTIAL, self._on_credential)
        server.serve(p.AUTHORISE, self._authorise)
        server.serve(
            p.RECORD_ROWS,
            lambda call: self._record_rows(call.address["door"], call.sender.role, call.request.rows),
        )
        server.serve(p.RECORD_EVENT, self._record_report)
        server.serve(p.CHECK_PIN, self._check_pin)
        server.serve(p.GET_PIN_WAIT, self._pin_wait)
        server.serve(p.GET_LAST_WAIT, self._last_wait)

    def _on_credential(self, received: Received[Credential]) -> None:
        """Answers a repeated credential as it did the first, so a reader may send it until the attempt ends."""
        door, attempt = self.modes.require(received.address["door"]), received.message.attempt
        attempts = self._shown[door]
        before = attempts.get(attempt, Shown())
        try:
            with self._store.reading() as db:
                shown = self._claims.add(db, before, received.message, self._doors[door].ways)
                closed = self._gatekeeper(db, door).closed_ways()
            if shown.pin and not before.pin:
                self._last_guess[door] = shown.pin
                self._record_guess(shown.pin, door)
        except Problem as problem:
            shown, closed = Shown(refusal=str(problem), cause="fault"), ()
        attempts[attempt] = shown
        if len(attempts) > ATTEMPTS_KEPT_PER_DOOR:
            del attempts[next(iter(attempts))]
        self._bus.publish(CLAIM, shown.as_claim(attempt, closed), door=door)

    def _authorise(self, call: IncomingCall[p.Authorise]) -> p.Permission:
        """Commits the row of an accept. The decider records rejections, as most never get this far."""
        door, request = self.modes.require(call.address["door"]), call.request
        if self._store.has_row_for(request.attempt):
            return p.Permission(allowed=False, reason="this attempt was already decided", cause="fault")
        with self._store.reading() as db:
            answer = self._judge(db, door, request)
            is_staff = answer.allowed and answer.key and not people.by_key(db, answer.key)["visit"]
        if door in self.modes.locked_down and answer.reason != WRONG:
            return permission.in_lock_down(answer)
        if answer.allowed:
            told = request.model_dump(include={"attempt", "operator", "evidence"})
            self._record("accept", reason=answer.reason, door=door, person=answer.key, **told)
            if is_staff and (
                now := self._timekeeper.credible_time()
            ):  # A fast clock would date it in a period to come.
                self.modes.note_entry(door, now.timestamp())
        return answer

    def _judge(self, db: sqlite3.Connection, door: str, request: p.Authorise) -> p.Permission:
        if request.operator:
            return p.Permission(allowed=True, reason="opened remotely")
        gate = self._gatekeeper(db, door)
        if request.code:
            guess = self.guesses.check_code(db, request.code[0], door, request.code[1])
            self._last_guess[door] = guess
            self._record_guess(guess, door)
            return gate.by_code(guess)
        shown = self._shown[door].get(request.attempt, Shown())
        claiming_pin = self._claiming_pin(door, request.person or "") if request.is_claimed else None
        return gate.by_way(request, shown, claiming_pin)

    def _claiming_pin(self, door: str, person: str) -> Guess | None:
        """The PIN that earned an attempt its lower bar. An administrator's program may claim without one."""
        guess, at = self._claiming_pins.get((door, person), (None, 0))
        return guess if time.monotonic() - at < self._doors[door].time_allowed_s + CLAIM_AHEAD_S else None

    def _gatekeeper(self, db: sqlite3.Connection, door: str) -> permission.Gatekeeper:
        return permission.Gatekeeper(db, door, self._doors[door].ways, self._timekeeper.credible_time())

    def _record_rows(self, door: str, role: Role, rows: Iterable[p.DoorRow]) -> p.Nothing:
        """A row that is not its sender's to write is passed over, or it would hold up all that wait behind it."""
        self._store.add_to_journal(
            *(_as_entry(door, role, row) for row in rows if row.kind in KINDS_FROM[role])
        )
        return p.Nothing()

    def _record_report(self, call: IncomingCall[p.DoorReport]) -> p.Nothing:
        report = call.request
        row = p.DoorRow(id=report.attempt or report.id, kind=report.kind, age_s=report.age_s)
        return self._record_rows(call.address["door"], call.sender.role, [row])

    def _check_pin(self, call: IncomingCall[p.PinCheck]) -> p.PinOwner:
        request = call.request
        with self._store.reading() as db:
            guess = self.guesses.check_pin(
                people.find(db, request.id), request.id, request.pin, request.phone
            )
        if guess.mistake:
            self._record("wrong-pin", reason=guess.mistake, door=request.door, person=guess.person)
        self._record_guess(guess, request.door)
        if guess.mistake or not guess.person:
            raise Problem(WRONG)
        self._claiming_pins[request.door, guess.person] = (guess, time.monotonic())
        return p.PinOwner(key=guess.person)

    def _last_wait(self, call: IncomingCall[p.Nothing]) -> p.Wait:
        guess = self._last_guess.get(call.address["door"])
        return p.Wait(wait_s=self.guesses.wait_left_s(guess) if guess else 0)

    def _pin_wait(self, call: IncomingCall[p.PinTyper]) -> p.Wait:
        who = call.request
        with self._store.reading() as db:
            return p.Wait(wait_s=self.guesses.wait_for_pin_s(people.find(db, who.id), who.id, who.phone))

    def _record(self, kind: str, **details: Any) -> None:
        self._store.add_to_journal(Entry(kind=kind, **details))

    def _record_guess(self, guess: Guess, door: str | None) -> None:
        if guess.duress:
            self._record("duress", door=door, person=guess.person)
        if guess.begins_block:
            reason = f"their {guess.begins_block}, for {wait_in_words(guess.wait_s)}"
            self._record("blocked", reason=reason, door=door, person=guess.person)


def _as_entry(door: str, role: Role, row: p.DoorRow) -> Entry:
    """No row is dated in the future. If its sender says so, one of the two clocks is wrong."""
    now = time.time()
    when = now - row.age_s if row.time is None else row.time
    told = row.model_dump(exclude={"id", "age_s", "time"})
    told["offline"] |= role == Role.STANDBY  # So a Pi's key cannot pass its word off as the PC's decision.
    told["time_unsure"] |= when > now + LATE_S
    return Entry(**told, door=door, attempt=row.id, time=min(when, now), late=now - when > LATE_S)
