"""Tells the audit log and the dashboards what happens at a door."""

from typing import get_args

import structlog

from doorward.bus.client import Bus
from doorward.bus.messages import new_token
from doorward.bus.procedures import DoorRow
from doorward.bus.records import WENT_ON
from doorward.bus.reports import OPEN_MODES, DoorEvent, DoorState, EventKind, LockReport
from doorward.bus.topics import EVENT, STATE
from doorward.shared.site.outbox import Outbox

log = structlog.get_logger()


class Reports:
    def __init__(self, bus: Bus, outbox: Outbox, door: str, state: DoorState) -> None:
        self._bus, self._outbox, self._door = bus, outbox, door
        self.state = state
        self._kept_open = False
        bus.on_connect(lambda: bus.publish(STATE, self.state, door=door))

    def update(self, state: DoorState) -> None:
        """Publishes the door's state if it has changed, and records the events that follow from the change."""
        before, self.state = self.state, state
        if state != before:
            self._bus.publish(STATE, state, door=self._door)
        if state.alarm and state.alarm != before.alarm:
            self.record(state.alarm)
        if (state.slowed and not before.slowed) or (state.slowed_for_phones and not before.slowed_for_phones):
            self.record("slowed")
        if (state.mode == "fire") != (before.mode == "fire"):
            self.record("fire" if state.mode == "fire" else "fire-ended")
        if state.mode in OPEN_MODES and state.lock == "unlocked" and not self._kept_open:
            self._kept_open = True
            self.record("kept-open")
        elif state.lock == "locked" and self._kept_open:
            self._kept_open = False
            self.record("locked-again")

    def record(self, kind: EventKind | LockReport, attempt: str | None = None) -> None:
        """Tells the audit log. Dashboards hear of events too, and have the door's state for the rest."""
        row = DoorRow(id=attempt or new_token(), kind=kind, offline=self.state.decider == "door")
        log.info(kind, attempt=attempt)
        if kind in get_args(EventKind):
            event = DoorEvent.model_validate({"kind": kind, "attempt": attempt})
            self._bus.publish(EVENT, event, door=self._door)
        self._outbox.add(self._door, row)

    def record_handing_over(self, attempt: str | None) -> None:
        """Closes an attempt that goes on under a new id. That is no fault, so dashboards hear of no event."""
        offline = self.state.decider == "door"
        log.info("handed over", attempt=attempt)
        row = DoorRow(id=attempt or new_token(), kind="undecided", reason=WENT_ON, offline=offline)
        self._outbox.add(self._door, row)
