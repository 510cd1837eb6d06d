"""Keeps each door's orders and the site's alarms, and tells the bus what follows from them.

Like `doors`, it runs on the bus's thread and writes only to the journal.
"""

import sqlite3
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime

from doorward.bus import procedures as p
from doorward.bus.calls import IncomingCall, Server
from doorward.bus.client import Bus
from doorward.bus.errors import Conflict, Problem
from doorward.bus.reports import Alarms, DoorMode, Mode
from doorward.bus.topics import ALARMS, MODE
from doorward.services.registry import alarms, orders, schedules
from doorward.services.registry.audit import DAY_S, Entry
from doorward.services.registry.modes import Orders, mode_of
from doorward.services.registry.permission import Gatekeeper
from doorward.services.registry.store import DoorStore
from doorward.services.registry.timekeeper import DoorClock
from doorward.shared.site.settings import Door

_KINDS = {"hold-open": "hold-open", "released": "released", "normal": "back-to-normal"}


class DoorModes:
    def __init__(
        self,
        bus: Bus,
        doors: Mapping[str, Door],
        store: DoorStore,
        timekeeper: DoorClock,
        can_decide: Callable[[str], bool] = lambda _: True,
    ) -> None:
        self._bus, self._doors, self._store, self._timekeeper = bus, doors, store, timekeeper
        self.can_decide = can_decide
        self._orders, self._alarms = dict.fromkeys(doors, Orders()), Alarms(alarms=())

    def load(self) -> None:
        """Takes up the orders and alarms that are in the database."""
        with self._store.reading() as db:
            # A door that has left the settings keeps its lock-down, in case it comes back.
            names = {*self._doors, *(row["door"] for row in db.execute("SELECT door FROM locked_down"))}
            self._orders = {
                door: replace(orders.load(db, door), entered_at=orders.last_entry(db, door, time.time()))
                for door in names
            }
            self._alarms = alarms.pending(db)
            left_open = {row["door"] for row in db.execute("SELECT door FROM kept_open")} - self._doors.keys()
        for door in left_open:  # Or a later door of that name would unlock at once.
            self._store.add_to_journal(
                Entry(kind="back-to-normal", reason="it has left the settings", door=door)
            )

    def adopt(self, door: str, theirs: Orders) -> None:
        """Takes the orders in a door's copy."""
        self._orders[door] = replace(theirs, entered_at=self._orders[door].entered_at)

    def orders_of(self, door: str) -> Orders:
        return self._orders[door]

    def serve(self, server: Server) -> None:
        server.serve(p.GET_MODE, lambda call: self._message(self.require(call.address["door"])))
        server.serve(p.LOCK_DOWN, self._lock_down)
        server.serve(p.KEEP_OPEN, self._keep_open)

    @property
    def locked_down(self) -> tuple[str, ...]:
        return tuple(sorted(door for door, its in self._orders.items() if its.locked_down))

    def require(self, door: str) -> str:
        if door not in self._doors:
            raise Problem(f"there is no door {door!r}")
        return door

    def mode(self, db: sqlite3.Connection, door: str, now: datetime | None) -> Mode:
        return mode_of(self._orders[door], schedules.of_door(db, door), now, schedules.days_off(db))

    def note_entry(self, door: str, when: float | None) -> None:
        """Notes when somebody who is no visitor was let in, which a schedule may be waiting for."""
        self._orders[door] = replace(self._orders[door], entered_at=when)

    def note_alarms(self, pending: Alarms) -> None:
        if pending != self._alarms:
            self._alarms = pending
            self.announce()

    def announce(self, *doors: str) -> None:
        """Publishes the mode of these doors or, if none is named, of all with the alarms."""
        for door in doors or self._doors:
            self._bus.publish(MODE, self._message(door), door=door)
        if not doors:
            self._bus.publish(ALARMS, self._alarms)

    def _message(self, door: str) -> DoorMode:
        now, its = self._timekeeper.credible_time(), self._orders[door]
        try:
            with self._store.reading() as db:
                mode, closed = (
                    self.mode(db, door, now),
                    Gatekeeper(db, door, self._doors[door].ways, now).closed_ways(),
                )
        except Problem:  # A lock-down must get out even if the database cannot be read.
            mode, closed = "locked-down" if its.locked_down else "normal", ()
        kinds = {alarm.kind for alarm in self._alarms.alarms if alarm.door == door}
        return DoorMode(
            mode=mode,
            until=its.held_until if mode == "hold-open" else None,
            closed_ways=closed,
            sounding=tuple(kind for kind in ("forced-open", "held-open") if kind in kinds),
            clock_doubted=now is None,
            time=now and now.timestamp(),
            can_decide=self.can_decide(door),
        )

    def keep_lock_down(self, door: str) -> None:
        """Takes up a lock-down that the door has, and that a restored database never knew of."""
        if not self._orders[door].locked_down:
            self._order(Entry(kind="lock-down", door=door, reason="the door had it before the restore"), door)

    def _lock_down(self, call: IncomingCall[p.LockDown]) -> p.Nothing:
        door = call.request.door
        if call.request.on:
            self._order(Entry(kind="lock-down", door=door, operator=call.operator), self.require(door))
        elif door in self.locked_down:
            self._order(Entry(kind="lock-down-ended", door=door, operator=call.operator), door)
        else:
            self.require(door)
        return p.Nothing()

    def _keep_open(self, call: IncomingCall[p.KeepOpen]) -> p.Nothing:
        door, mode = self.require(call.request.door), call.request.mode
        its, entry = self._orders[door], Entry(kind=_KINDS[mode], door=door, operator=call.operator)
        if mode != "normal" and its.locked_down:
            raise Conflict(f"{door} is locked down; end that first")
        if mode == "hold-open":
            entry = entry.model_copy(update=self._end_of_hold(door, its, call.request.until))
        if orders.after(its, entry) != its:
            self._order(entry, door)
        return p.Nothing()

    def _end_of_hold(self, door: str, its: Orders, until: float | None) -> dict[str, object]:
        if its.released:
            raise Conflict(f"{door} is released until further notice; set it back to normal first")
        if not (now := self._timekeeper.credible_time()):
            raise Problem("the site's clock is in doubt, so no door can be held open until a time")
        if until is None or not 0 < until - now.timestamp() <= orders.LONGEST_HOLD_S:
            raise Problem(
                f"hold a door open until a time within the next {orders.LONGEST_HOLD_S / DAY_S:g} days"
            )
        return {"until": until, "reason": f"until {datetime.fromtimestamp(until, now.tzinfo):%Y-%m-%d %H:%M}"}

    def _order(self, entry: Entry, door: str) -> None:
        """An order to lock holds before it is saved, and any other only after: a full disk errs towards locking."""
        locks = entry.kind in ("lock-down", "back-to-normal")
        if not locks:
            self._store.add_to_journal(entry)
        self._orders[door] = orders.after(self._orders[door], entry)
        if door in self._doors:
            self.announce(door)
        if locks:
            try:
                self._store.add_to_journal(entry)
            except Problem as problem:
                now = "locked down" if entry.kind == "lock-down" else "back to normal"
                raise Problem(f"{door} is {now}, but only until the registry restarts: {problem}") from None
