"""Gives doors their orders, and finds out what each then really did."""

import asyncio
import copy
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from doorward.bus import procedures as p
from doorward.bus.calls import NoAnswer
from doorward.bus.errors import NO_RECORDS, Conflict, Problem, Unavailable
from doorward.bus.messages import Message
from doorward.bus.permissions import TO_TRIGGER, Operator
from doorward.bus.reports import OPEN_MODES, DoorState
from doorward.bus.topics import STATE
from doorward.shared.audit import notes
from doorward.shared.site.admin import Admin, Order
from doorward.shared.site.folder import Site
from doorward.shared.site.health import Health
from doorward.shared.site.offline import OfflineStatus, offline_status
from doorward.shared.site.unheard import ask_standbys, unheard_doors

ACTUATOR = "door-actuator"
FIRST_WORD_S = 1.5
"""The broker holds each door's last state, so one that has not come by then will not."""
OBEY_S = 6.0
POLL_S = 0.02


@dataclass(frozen=True)
class Outcome:
    door: str
    state: DoorState | None
    """None if the door is offline."""
    trouble: str | None = None
    """Why it did not do as it was told."""
    kind: type[Problem] = Problem
    """Of the trouble."""


class DoorSummary(Message):
    door: str
    lock: str = "unknown"
    mode: str
    """The one that the door obeys or, while it is offline, that it has been ordered to. It may be `unknown`."""
    contact: str = "unknown"
    alarm: str | None = None
    online: bool
    """Whether the PC hears its actuator. A door that is on its own may be working without that."""
    offline: OfflineStatus | None = None
    """Of a door that has `offline_hours`."""


class DoorControl:
    """Make it before the bus is entered, as it subscribes."""

    def __init__(self, admin: Admin, site: Site) -> None:
        self._site = site
        self._admin, self._health = admin, Health(admin.bus)
        self._states: dict[str, DoorState] = {}
        admin.bus.subscribe(STATE, lambda heard: self._states.update({heard.address["door"]: heard.message}))

    def acting_as(self, operator: Operator) -> Self:
        theirs = copy.copy(self)
        theirs._admin = self._admin.acting_as(operator)
        return theirs

    async def summaries(self, named: Sequence[str] = ()) -> list[DoorSummary]:
        doors = named or list(self._admin.settings.doors)
        await _until(lambda: all(map(self._has_been_heard, doors)), FIRST_WORD_S)
        standbys, summaries = await asyncio.gather(
            ask_standbys(self._admin.ask, self._admin.settings), asyncio.gather(*map(self._summary, doors))
        )
        return [
            one.model_copy(update={"offline": offline_status(standbys.get(one.door), self._state(one.door))})
            for one in summaries
        ]

    async def open(self, doors: Sequence[str]) -> list[Outcome]:
        self._admin.operator.role.require(TO_TRIGGER["remote"])  # A refusal is no one door's trouble.

        async def open_one(door: str) -> None:
            decision = await self._admin.open_remotely(door)
            if decision.outcome != "accept":
                raise Conflict(decision.reason)
            if not await self._reaches(door, lambda state: state.lock == "unlocked"):
                raise Unavailable("it was allowed to open, but has not unlocked")

        return await self._at_each(doors, open_one)

    async def store(self, doors: Sequence[str], order: Order, until: float | None = None) -> list[Outcome]:
        """Gives an order without waiting for the doors, for somebody who can watch them."""
        self._admin.operator.role.require(p.LOCK_DOWN.needs)
        return self._record_failures(
            order, await self._at_each(doors, lambda door: self._store(door, order, until))
        )

    async def order(self, doors: Sequence[str], order: Order, until: float | None = None) -> list[Outcome]:
        """Gives an order, and waits until each door has carried it out."""
        self._admin.operator.role.require(p.LOCK_DOWN.needs)

        async def order_one(door: str) -> None:
            await self._store(door, order, until)
            wanted = await self._mode_after(door, order)
            lock = "unlocked" if wanted in OPEN_MODES else "locked"
            if not await self._reaches(door, lambda state: (state.mode, state.lock) == (wanted, lock)):
                raise Unavailable(f"the order ({order}) is stored, but the door has not carried it out")

        outcomes = self._record_failures(order, await self._at_each(doors, order_one))
        return await self._with_unheard_lock_downs(outcomes) if order == "locked-down" else outcomes

    def _record_failures(self, order: Order, outcomes: list[Outcome]) -> list[Outcome]:
        for one in outcomes:
            if one.trouble and one.door in self._admin.settings.doors:
                reason, operator = f"{order}: {one.trouble}", self._admin.operator.name
                notes.record(self._site, "order-failed", reason, operator=operator, door=one.door)
        return outcomes

    async def _store(self, door: str, order: Order, until: float | None) -> None:
        try:
            await self._admin.set_mode(door, order, until)
        except NoAnswer:
            raise NoAnswer(f"{NO_RECORDS}, so the order may not be stored; give it again") from None

    async def _mode_after(self, door: str, order: Order) -> str:
        if order in ("end-hold", "end-lock-down"):
            return await self._ordered_mode(door)
        return "scheduled" if order == "normal" and await self._ordered_mode(door) == "scheduled" else order

    async def _with_unheard_lock_downs(self, outcomes: list[Outcome]) -> list[Outcome]:
        """A door that is merely offline admits nobody. One that decides alone does, which must not be missed."""
        if not any(one.trouble for one in outcomes):
            return outcomes
        settings = self._admin.settings
        warnings = {
            one.door: one.lock_down_warning(settings.timezone)
            for one in await unheard_doors(self._admin.ask, settings)
            if not one.holds_lock_down
        }
        return [
            replace(one, trouble=f"{warnings[one.door]}; {one.trouble}")
            if one.trouble and one.door in warnings
            else one
            for one in outcomes
        ]

    async def _summary(self, door: str) -> DoorSummary:
        if state := self._state(door):
            return DoorSummary(door=door, online=True, **dict(state))
        return DoorSummary(door=door, online=False, mode=await self._ordered_mode(door))

    async def _ordered_mode(self, door: str) -> str:
        try:
            return (await self._admin.ask(p.GET_MODE, p.Nothing(), timeout_s=FIRST_WORD_S, door=door)).mode
        except Problem:
            return "unknown"

    async def _at_each(self, doors: Sequence[str], act: Callable[[str], Awaitable[None]]) -> list[Outcome]:
        """All at once, so that one door's trouble holds up no other."""

        async def outcome(door: str) -> Outcome:
            try:
                self._admin.settings.require_doors([door])
                await act(door)
            except Problem as problem:
                return Outcome(door, self._state(door), str(problem), type(problem))
            return Outcome(door, self._state(door))

        return await asyncio.gather(*map(outcome, dict.fromkeys(doors)))

    async def _reaches(self, door: str, wanted: Callable[[DoorState], bool]) -> bool:
        await _until(lambda: self._has_been_heard(door), FIRST_WORD_S)
        await _until(lambda: not (state := self._state(door)) or wanted(state), OBEY_S)
        return (state := self._state(door)) is not None and wanted(state)

    def _has_been_heard(self, door: str) -> bool:
        status = self._health.everyone().get((ACTUATOR, door))
        return status is not None and (status.state == "offline" or self._state(door) is not None)

    def _state(self, door: str) -> DoorState | None:
        return self._states.get(door) if self._health.is_running(ACTUATOR, door) else None


def require_done(outcomes: Sequence[Outcome], doing: str) -> None:
    """Raises if any door had trouble, and says which did and which did not."""
    if not (failed := [one for one in outcomes if one.trouble]):
        return
    doors_by_trouble: dict[str | None, list[str]] = {}
    for one in outcomes:
        doors_by_trouble.setdefault(one.trouble, []).append(one.door)
    done = ", ".join(doors_by_trouble.pop(None, ()))
    troubles = "; and of ".join(f"{', '.join(doors)}: {why}" for why, doors in doors_by_trouble.items())
    raise failed[0].kind(
        f"could not make sure of {doing} {troubles}" + f". It was done for {done}" * bool(done)
    )


async def _until(condition: Callable[[], bool], within_s: float) -> None:
    give_up_at = time.monotonic() + within_s
    while not condition() and time.monotonic() < give_up_at:
        await asyncio.sleep(POLL_S)
