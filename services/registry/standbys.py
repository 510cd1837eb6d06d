"""The PC's side of doors that may decide alone: it hands each its copy, and knows which have heard."""

import sqlite3
import time
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass

from nacl.signing import SigningKey

from doorward.bus import procedures as p
from doorward.bus.calls import IncomingCall, Server
from doorward.bus.client import Bus
from doorward.bus.errors import Problem
from doorward.bus.standbys import Standby, Standbys
from doorward.bus.topics import STANDBYS
from doorward.services.registry import copying, door_copy, galleries
from doorward.services.registry.door_modes import DoorModes
from doorward.services.registry.store import Store
from doorward.services.registry.timekeeper import Timekeeper
from doorward.services.registry.vault import Vault
from doorward.shared.site.offline import HOUR_S
from doorward.shared.site.settings import Settings
from doorward.shared.site.uptime import uptime_s

SILENCE_S = 3.0
SAVE_S = 60.0


@dataclass(frozen=True)
class Contact:
    """A standby's last word."""

    number: int
    at_uptime_s: float
    has_our_settings: bool = True
    may_decide: bool = True
    """Its copy, or the one that it was sent in answer, was made for the settings in its bundle."""
    holds_lock_down: bool = False
    """It acknowledged a copy with a lock-down, and has been sent none without since."""


class StandbyCopies:
    def __init__(
        self,
        bus: Bus,
        settings: Settings,
        store: Store,
        vault: Vault,
        signer: SigningKey,
        modes: DoorModes,
        timekeeper: Timekeeper,
    ) -> None:
        self._bus, self._settings, self._store, self._vault = bus, settings, store, vault
        self._signer, self._modes, self._timekeeper = signer, modes, timekeeper
        self._copier = copying.Copier(vault, settings)
        self._began_at = self._saved_at = uptime_s()
        with store.reading() as db:
            self._number = copying.number(db)
            self._contacts = {
                row["door"]: _stored_contact(row) for row in db.execute("SELECT * FROM standbys")
            }
        self._saved = self._numbers()

    def serve(self, server: Server, worker: Executor, questions: Executor) -> None:
        server.serve(p.SYNC, self._sync, worker=worker)
        server.serve(p.FETCH_FOR_DOOR, self._fetch, worker=worker)
        server.serve(p.GET_STANDBYS, self._ask, worker=questions)

    def announce(self) -> None:
        if (standbys := self._standbys(self._number)).doors:
            self._bus.publish(STANDBYS, standbys)

    def save_if_due(self) -> None:
        """Remembers the contacts, so that a registry that restarts can still tell until when a door may admit."""
        with self._store.reading() as db:
            self._number = copying.number(db)
        numbers = self._numbers()
        if numbers and (numbers != self._saved or uptime_s() - self._saved_at > SAVE_S):
            began = time.time() - uptime_s()
            rows = [
                (door, one.number, began + one.at_uptime_s) for door, one in self._contacts.copy().items()
            ]
            with self._store.writing() as db:
                db.executemany("INSERT OR REPLACE INTO standbys VALUES (?, ?, ?)", rows)
            self._saved, self._saved_at = numbers, uptime_s()

    def _sync(self, call: IncomingCall[p.Sync]) -> p.SyncAnswer:
        door, held = self._modes.require(call.address["door"]), call.request
        self._flush_orders()
        with self._store.reading() as db:
            self._number = number = copying.number(db)
            copy, parts = self._copier.copy_for(db, door, call.sender)
            is_from_before_restore = (
                held.number < db.execute("SELECT restored_at_change FROM revision").fetchone()[0]
            )
        if held.locked_down and is_from_before_restore and not copy.locked_down:
            self._bus.soon(self._modes.keep_lock_down, door)
            raise Problem("the PC was restored from a backup, and is taking up the door's lock-down")
        signed = None
        if held.number <= number and held.digest != copy.digest():
            lacking = {part.packed for part in parts.values() if part.digest not in held.parts}
            signed = door_copy.sign(copy, list(lacking), door, self._signer)
        self._contacts[door] = contact_after(self._contacts.get(door), held, copy)
        now = self._timekeeper.credible_time()
        entered_at = self._modes.orders_of(door).entered_at
        return p.SyncAnswer(
            number=number, signed_copy=signed, time=now and now.timestamp(), entered_at=entered_at
        )

    def _fetch(self, call: IncomingCall[p.Fetch]) -> p.Entries:
        """A door gets the templates of its own people alone, and only for its own sensors."""
        door, modality = self._modes.require(call.address["door"]), call.address["modality"]
        if modality not in self._settings.doors[door].wired:
            raise Problem(f"{door} has no {modality} sensor")
        with self._store.reading() as db:
            parts = self._copier.copy_for(db, door, call.sender).parts.values()
            theirs = tuple(one for one in call.request.people if any(one in part.enrolled for part in parts))
            request = call.request.model_copy(update={"people": theirs})
            return galleries.fetch(db, self._vault, modality, request)[0]

    def _ask(self, _call: IncomingCall[p.Nothing]) -> Standbys:
        is_flushed = self._flush_orders()
        with self._store.reading() as db:
            number = copying.number(db)  # Another thread may yet put an older one in `_number`.
        return self._standbys(number, is_flushed)

    def _flush_orders(self) -> bool:
        """An order counts as a change once it has left the journal. False if one may still be in there."""
        with suppress(Problem):
            return self._store.flush_journal(wait_s=0.05)
        return False

    def _standbys(self, number: int, is_flushed: bool = True) -> Standbys:
        doors = (name for name, door in self._settings.doors.items() if door.offline_hours)
        return Standbys(doors=tuple(self._standby(door, number, is_flushed) for door in doors))

    def _standby(self, door: str, number: int, is_flushed: bool) -> Standby:
        contact, hours = self._contacts.get(door), self._settings.doors[door].offline_hours
        silent_s = uptime_s() - contact.at_uptime_s if contact else float("inf")
        left_s = max(hours * HOUR_S - silent_s, 0) if contact and contact.may_decide else 0
        is_away = silent_s > SILENCE_S and uptime_s() - self._began_at > SILENCE_S
        return Standby(
            door=door,
            on_its_own=contact is not None and (is_away or not self._modes.can_decide(door)),
            out_of_reach=is_away,
            has_heard=is_flushed and contact is not None and contact.number == number,
            holds_lock_down=contact is not None and contact.holds_lock_down,
            seconds_left=left_s,
            admits_until=time.time() + left_s if left_s else None,
            trouble=self._trouble(door, contact, left_s),
        )

    def _trouble(self, door: str, contact: Contact | None, left_s: float) -> str | None:
        bundle = f"run `doorward bundle {door}`, and copy it over the folder on its Pi"
        if contact is None:
            return f"it has never asked for its copy of the records; {bundle}"
        if not contact.has_our_settings:
            return f"its bundle's settings are out of date; {bundle}"
        if contact.number > self._number:
            return f"it holds a newer copy than this database, which must be an old file; {bundle}"
        return None if left_s or contact.number < 0 else "by the PC's count, its hours have run out"

    def _numbers(self) -> dict[str, int]:
        return {door: contact.number for door, contact in self._contacts.copy().items()}


def contact_after(before: Contact | None, held: p.Sync, current: door_copy.DoorCopy) -> Contact:
    """What a standby's question shows. It may take the `current` copy and be cut off before it can say so."""
    is_current = held.digest == current.digest()
    is_namesake = held.number == current.number and not is_current
    return Contact(
        number=held.number - 1 if is_namesake else held.number,
        at_uptime_s=uptime_s(),
        has_our_settings=held.settings == current.made_for,
        may_decide=held.settings in (held.made_for, current.made_for),
        holds_lock_down=current.locked_down and (is_current or bool(before and before.holds_lock_down)),
    )


def _stored_contact(row: sqlite3.Row) -> Contact:
    """It errs towards a door that has not heard, and was in touch until lately."""
    is_sound = isinstance(row["number"], int) and isinstance(row["heard_at"], float)
    silent_s = max(time.time() - row["heard_at"] - SAVE_S, 0) if is_sound else 0
    return Contact(row["number"] if is_sound else 0, uptime_s() - silent_s)
