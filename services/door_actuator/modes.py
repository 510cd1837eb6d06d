"""Learns a door's mode from the registry, or from its standby while the registry is away."""

import time
from collections.abc import Callable
from contextlib import suppress

from doorward.bus.calls import Caller
from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.errors import Problem
from doorward.bus.messages import Side
from doorward.bus.procedures import GET_MODE, Nothing
from doorward.bus.reports import DoorMode, Mode
from doorward.bus.topics import MODE
from doorward.services.door_actuator.lease import LEASE_S, Lease
from doorward.services.door_actuator.sides import PROBE_S, Sides
from doorward.shared.site.outbox import PROMPT_S

RENEW_S = 1.0


class Modes:
    def __init__(
        self,
        bus: Bus,
        registry: Caller,
        door: str,
        *,
        locked_down: bool,
        on_broadcast: Callable[[DoorMode], None],
        on_time: Callable[[float], None],
        on_news: Callable[[], None],
    ) -> None:
        """`on_broadcast` gets the PC's broadcasts, and `on_time` its time. `on_news` is called when the mode or side
        may have changed."""
        self._bus, self._registry, self._door = bus, registry, door
        self._on_broadcast, self._on_time, self._on_news = on_broadcast, on_time, on_news
        self.lease, self.sides, self.locked_down = Lease(), Sides(), locked_down
        self._locked_down_at = time.monotonic()
        bus.subscribe(MODE, self._on_mode)
        bus.every(PROBE_S if bus.has_standby else RENEW_S, self._ask_if_wanted)

    def _on_mode(self, received: Received[DoorMode]) -> None:
        if received.side != "pc":
            return
        mode, was_asking = received.message.mode, self.lease.is_wanted
        self.lease.hear_broadcast(mode, time.monotonic())
        self.sides.hear_broadcast(mode)
        if mode == "locked-down":
            self._lock_down()
        elif (
            not self._bus.has_standby
        ):  # Its registry has the last word anyway, so a replay could open nothing.
            self.locked_down = False
        if self.lease.is_wanted and not was_asking:
            self._bus.spawn(self._ask("pc"))
        # A broadcast may have been long on its way. A door with a standby keeps asking, and so can do better.
        if received.message.time is not None and not self._bus.has_standby:
            self._on_time(received.message.time)
        self._on_broadcast(received.message)
        self._on_news()

    def _ask_if_wanted(self) -> None:
        if self._bus.has_standby:
            self._bus.spawn(self._ask("door"))
            self._on_news()
        if self._bus.has_standby or self.lease.is_wanted:
            self._bus.spawn(self._ask("pc"))

    async def _ask(self, side: Side) -> None:
        asked_at = time.monotonic()
        with suppress(Problem):  # The lease then runs out.
            answer = await self._registry.ask(
                GET_MODE, Nothing(), timeout_s=LEASE_S, side=side, door=self._door
            )
            if not self.sides.hear(side, answer, asked_at):
                return
            if side == "pc":
                if answer.time is not None and time.monotonic() - asked_at < PROMPT_S:
                    self._on_time(answer.time)
                self._obey(answer.mode, asked_at)
                self.locked_down &= (
                    answer.mode == "locked-down"
                    or asked_at < self._locked_down_at + self.sides.lock_down_grace_s
                )
            elif self.sides.is_on_its_own(time.monotonic()):
                # Only the PC ends a lock-down: the standby may not have heard of it.
                self._obey(self.sides.mode_from_standby(answer.mode), asked_at)
            self._on_news()

    def _obey(self, mode: Mode, asked_at: float) -> None:
        self.lease.hear_answer(mode, asked_at, time.monotonic())
        if mode == "locked-down":
            self._lock_down()

    def _lock_down(self) -> None:
        self.locked_down, self._locked_down_at = True, time.monotonic()

    def open_for_s(self, now: float) -> float:
        """For how much longer the door may stay unlocked."""
        return 0 if self.locked_down else self.lease.remaining_s(now)
