"""What is happening at the doors now. Anything that is not known to hold counts as offline."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from doorward.bus import procedures as p
from doorward.bus.codec import Received
from doorward.bus.errors import NO_RECORDS, WHAT_TO_TRY, Problem, Unavailable
from doorward.bus.messages import Decision, Feedback
from doorward.bus.records import AuditRow
from doorward.bus.reports import Alarm, Alarms, DoorMode, DoorState, Status
from doorward.bus.topics import ALARMS, DECISION, EVENT, FEEDBACK, MODE, STANDBYS, STATE, STATUS, M, Topic
from doorward.services.console.door_status import DoorStatus
from doorward.shared.audit.late_rows import latest
from doorward.shared.site.admin import Admin
from doorward.shared.site.folder import BACKUP, MAIN, Site
from doorward.shared.site.health import Health
from doorward.shared.site.offline import StandbyWatch
from doorward.shared.site.units import units_of

RECENT_ROWS = 10
REFRESH_S = 2.0
REPORT_S = 0.2
"""By then the audit log has what a door did, when its state has changed."""
SILENCE_S = 7.0
"""The registry repeats each door's mode every 2 s, so one that is older than this may no longer hold."""
UNRECORDED_S = 60.0
"""How long a decision is shown that the audit log does not have."""


class Monitor:
    def __init__(self, site: Site, admin: Admin) -> None:
        self._admin, self._doors = admin, site.settings.doors
        self._expected = [(unit.service, unit.instance) for unit in units_of(site, *site.identities())]
        self._health, self._standbys = Health(admin.bus), StandbyWatch(admin.bus, self.state)
        self._states: dict[str, DoorState] = {}
        self._orders: dict[str, tuple[float, DoorMode]] = {}
        self._decisions: deque[tuple[float, Decision]] = deque(maxlen=RECENT_ROWS)
        self._scored: dict[str, dict[str, str]] = {}
        """By door and modality, the last attempt in which a matcher took a sample."""
        self._waiters: set[asyncio.Event] = set()
        self._rows: list[AuditRow] = []
        self._refresh_at = 0.0
        self._stopping = False
        self.rules: p.Rules | None = None
        self.alarms: tuple[Alarm, ...] = ()
        """Those that nobody had acknowledged when the registry last spoke."""
        self.clock_doubted = False
        self.subscribe(STATE, self._on_state)
        self._follow(MODE, self._on_mode)
        self._follow(ALARMS, self._on_alarms)
        self.subscribe(DECISION, lambda heard: self._decisions.append((time.monotonic(), heard.message)))
        self.subscribe(FEEDBACK, self._on_feedback)
        self.subscribe(EVENT, lambda _: None)
        self.subscribe(STANDBYS, lambda _: None)
        self._follow(STATUS, lambda _: None)

    def _on_state(self, heard: Received[DoorState]) -> None:
        self._states[heard.address["door"]] = heard.message
        self._refresh_at = min(self._refresh_at, time.monotonic() + REPORT_S)

    def _on_mode(self, heard: Received[DoorMode]) -> None:
        self._orders[heard.address["door"]] = (time.monotonic(), heard.message)
        self.clock_doubted = heard.message.clock_doubted

    def _on_feedback(self, heard: Received[Feedback]) -> None:
        if not heard.message.refusal:
            self._scored.setdefault(heard.address["door"], {})[heard.address["modality"]] = (
                heard.message.attempt
            )

    def _on_alarms(self, heard: Received[Alarms]) -> None:
        self.alarms = heard.message.alarms

    def subscribe(self, topic: Topic[M], handler: Callable[[Received[M]], object], **only: str) -> None:
        """Subscribes to a topic, and has the pages look again after each of its messages."""

        def handle(received: Received[M]) -> None:
            handler(received)
            self.changed()

        self._admin.bus.subscribe(topic, handle, **only)

    def _follow(self, topic: Topic[M], handler: Callable[[Received[M]], object]) -> None:
        """The same for a report that is sent again and again. A repeat wakes no page, as each looks every second."""
        last: dict[str, dict[str, object]] = {}

        def handle(received: Received[M]) -> None:
            handler(received)
            name, said = topic.name(received.address), dict(received.message) | {"time": None}
            if last.get(name) != said:
                last[name] = said
                self.changed()

        self._admin.bus.subscribe(topic, handle)

    def changed(self) -> None:
        for waiter in self._waiters:
            waiter.set()

    async def changes(self, at_least_every_s: float) -> AsyncIterator[None]:
        """Yields now and after each change, until the console stops."""
        self._waiters.add(waiter := asyncio.Event())
        try:
            while not self._stopping:
                waiter.clear()
                yield
                with suppress(TimeoutError):
                    await asyncio.wait_for(waiter.wait(), at_least_every_s)
        finally:
            self._waiters.discard(waiter)

    def stop(self) -> None:
        self._stopping = True
        self.changed()

    def status(self, service: str, instance: str = MAIN) -> Status:
        if not self._admin.bus.connected:
            return Status(state="offline", detail="the console cannot reach the broker", time=time.time())
        return self._health.status(service, instance)

    def services(self) -> dict[tuple[str, str], Status]:
        """The status of each service that the settings call for, and of any other that has reported."""
        return {key: self.status(*key) for key in [*self._expected, *self._health.everyone()]}

    def state(self, door: str) -> DoorState | None:
        """The door's last state, or None if it is offline."""
        online = self.status("door-actuator", door).state in ("ready", "fault")
        return self._states.get(door) if online else None

    def scored(self, door: str) -> set[str]:
        """The modalities that have been scored in the door's live attempt."""
        live = state.attempt if (state := self.state(door)) else None
        return {modality for modality, attempt in self._scored.get(door, {}).items() if attempt == live}

    def order(self, door: str) -> DoorMode | None:
        """How the registry wants the door to behave, or None while it does not say."""
        heard_at, order = self._orders.get(door, (0.0, None))
        is_current = time.monotonic() - heard_at < SILENCE_S and self.status("registry").state != "offline"
        return order if is_current else None

    def door(self, door: str) -> DoorStatus:
        offline = self._standbys.status(door)
        return DoorStatus(self.state(door), self.order(door), offline, self._admin.bus.connected)

    def doors(self) -> dict[str, DoorStatus]:
        return {door: self.door(door) for door in self._doors}

    def backup_warning(self) -> str:
        """What is wrong with the scheduled backups, if the site has them."""
        if (BACKUP.service, MAIN) not in self._expected:
            return ""
        status = self.status(BACKUP.service)
        return f"their service is offline ({status.detail})" if status.state == "offline" else status.detail

    def require_registry(self) -> None:
        """Raises `Problem` if the registry is offline, so that a page fails at once and not after a time-out."""
        if self.status("registry").state == "offline":
            raise Unavailable(f"{NO_RECORDS}, as the service that keeps them is offline; {WHAT_TO_TRY}")

    async def refresh(self, *, now: bool = False) -> None:
        """Fetches the schedules and the latest audit rows, which the registry does not announce."""
        if not now and time.monotonic() < self._refresh_at:
            return
        self._refresh_at = time.monotonic() + REFRESH_S
        query = p.AuditQuery(at_doors=True, limit=RECENT_ROWS)
        try:
            self.require_registry()
            self.rules, self._rows = await asyncio.gather(
                self._admin.ask(p.GET_RULES, p.Nothing(), timeout_s=REFRESH_S),
                latest(self._admin, query, REFRESH_S),
            )
        except Problem:
            self.rules = None
        if now:
            self.changed()

    def recent(self) -> list[AuditRow]:
        """The latest events at the doors. The audit log is preferred, since it forgets erased people's names."""
        recorded = {row.attempt for row in self._rows}
        unrecorded = [
            as_row(decision)
            for heard_at, decision in self._decisions
            if decision.attempt not in recorded and time.monotonic() - heard_at < UNRECORDED_S
        ]
        return sorted([*unrecorded, *self._rows], key=lambda row: -row.time)[:RECENT_ROWS]


def as_row(decision: Decision) -> AuditRow:
    lock = "unconfirmed" if decision.outcome == "accept" else None
    return AuditRow.model_validate(
        {**dict(decision), "number": 0, "kind": decision.outcome, "operator": None, "lock": lock}
    )
