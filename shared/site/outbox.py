"""Keeps a service's rows for the audit log on its own disk, until the registry has them.

A Pi has no clock to rely on. So a row is stamped with the machine's uptime, and the outbox remembers how each
boot's uptime relates to the PC's time.
"""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import structlog
from pydantic import ValidationError

from doorward.bus.calls import Caller
from doorward.bus.client import Bus
from doorward.bus.errors import Problem
from doorward.bus.procedures import RECORD_ROWS, ROWS_PER_CALL, DoorRow, DoorRows
from doorward.shared.site import uptime
from doorward.shared.site.outbox_file import OutboxFile, Past, Stamped

MAX_IN_MEMORY = 2000
TIMEOUT_S = 2.0
RETRY_S = 0.5
PROMPT_S = 1.0
"""An answer that took longer says too little about the PC's time."""
DRIFT_S = 1.0
"""The PC's time is written down again when it has moved this far from what was expected."""

log = structlog.get_logger()


class Outbox:
    """Any thread may add to it. Rows arrive in order, and the registry ignores one that it has already."""

    def __init__(self, bus: Bus, caller: Caller, path: Path, *, tells_time: bool = False) -> None:
        """Set `tells_time` if `note_time` gets only prompt answers. Rows then go by their time, and not by their
        age, which leaves out how long they wait in a link that is cut."""
        self._bus, self._caller, self._path, self._tells_time = bus, caller, path, tells_time
        self._has_news = asyncio.Event()
        self._in_memory: deque[Stamped] = deque(maxlen=MAX_IN_MEMORY)
        self._began: dict[str, float] = {}
        self._earliest_start = 0.0
        self._file = OutboxFile(path, self._recall, self._own_up_to_loss)
        bus.soon(lambda: bus.spawn(self._send_for_ever()))

    def commit(self, door: str, *rows: DoorRow) -> None:
        """Puts rows on the disk, or raises a `Problem`."""
        self._file.store([self._stamp(door, row) for row in rows])
        self._bus.soon(self._has_news.set)

    def add(self, door: str, row: DoorRow) -> None:
        """Like `commit`, for what has happened anyway: if the disk fails, the row waits in memory."""
        try:
            self.commit(door, row)
        except Problem as problem:
            log.error("a row for the audit log waits in memory", why=str(problem))
            self._in_memory.append(self._stamp(door, row))
            self._bus.soon(self._has_news.set)

    def has_row_for(self, attempt: str) -> bool:
        return self._file.has_row_for(attempt)

    def note_time(self, now: float) -> None:
        """Takes the PC's time, in seconds since 1970."""
        boot, began = uptime.boot_id(), now - uptime.uptime_s()
        if abs(began - self._began.get(boot, float("inf"))) > DRIFT_S:
            self._began[boot] = began
            with suppress(Problem):
                self._file.note_boot(boot, began)

    def known_time(self) -> float | None:
        """The PC's time now, if it has been heard since this machine started."""
        began = self._began.get(uptime.boot_id())
        return None if began is None else began + uptime.uptime_s()

    def close(self) -> None:
        self._file.close()

    def _recall(self, past: Past) -> None:
        self._began, self._earliest_start = past.began | self._began, past.latest

    def _own_up_to_loss(self) -> None:
        reason = f"{self._path.name} was damaged, so rows before this may be missing"
        row = DoorRow(kind="door-rows-lost", reason=reason)
        self._in_memory.append(self._stamp(self._bus.identity.door or "-", row))

    def _stamp(self, door: str, row: DoorRow) -> Stamped:
        # This machine's own date counts only if it is later than what is known to have passed.
        guess = self.known_time() or max(time.time(), self._earliest_start + uptime.uptime_s())
        when = (uptime.boot_id(), uptime.uptime_s() - row.age_s, guess - row.age_s)
        return Stamped(None, door, row.id, *when, row.model_dump_json(exclude_defaults=True))

    async def _send_for_ever(self) -> None:
        while True:
            self._has_news.clear()
            if not (batch := self._next_batch()):
                await self._has_news.wait()
                continue
            try:
                request = DoorRows(rows=tuple(map(self._dated, batch)))
                await self._caller.ask(RECORD_ROWS, request, timeout_s=TIMEOUT_S, door=batch[0].door)
                self._forget(batch)
            except Problem:
                await asyncio.sleep(RETRY_S)

    def _next_batch(self) -> list[Stamped]:
        if self._in_memory:
            return [self._in_memory[0]]
        with suppress(Problem):
            rows = self._file.oldest(ROWS_PER_CALL)
            return list(takewhile(lambda row: row.door == rows[0].door, rows))
        return []

    def _forget(self, batch: Sequence[Stamped]) -> None:
        if (last := batch[-1].number) is None:
            self._in_memory.popleft()
        else:
            self._file.forget_up_to(last)

    def _dated(self, stamped: Stamped) -> DoorRow:
        try:
            row, began = DoorRow.model_validate_json(stamped.row), self._began.get(stamped.boot)
            if row.time is not None:
                return row
            if stamped.boot == uptime.boot_id() and (began is None or not self._tells_time):
                return row.model_copy(update={"age_s": max(uptime.uptime_s() - stamped.uptime_s, 0)})
            when = stamped.guess if began is None else began + stamped.uptime_s
            is_unsure = row.time_unsure or began is None
            return DoorRow.model_validate({**dict(row), "time": when, "time_unsure": is_unsure})
        except (ValidationError, TypeError):
            return DoorRow(kind="door-rows-lost", reason="a row in the door's own log was damaged")
