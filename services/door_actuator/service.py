"""Joins one door's attempts to its lock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog

from doorward.bus.calls import Caller
from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.identity import Role, Seat
from doorward.bus.messages import Attempt, Command, DoorEvent, DoorState, EventKind, Guidance, Trigger
from doorward.bus.procedures import RECORD_EVENT
from doorward.bus.topics import ATTEMPT, COMMAND, EVENT, GUIDANCE, STATE, TRIGGER
from doorward.services.door_actuator import sounds
from doorward.services.door_actuator.alarms import Alarms
from doorward.services.door_actuator.attempts import Attempts, Live
from doorward.services.door_actuator.board import Board, BoardState
from doorward.shared.settings import Settings
from doorward.shared.site import Site
from doorward.shared.source import DeviceFault

REPEAT_S = 1.0

log = structlog.get_logger()


class Actuator:
    def __init__(self, bus: Bus, settings: Settings, door: str, port: str) -> None:
        self._bus, self._door, self._lock = bus, door, settings.doors[door].lock
        self._attempts = Attempts(
            settings.doors[door].time_allowed_s, slows_down=settings.throwaway != "trial"
        )
        self._alarms = Alarms(self._lock.held_open_s)
        self._reported: BoardState | DeviceFault = DeviceFault("the lock's board has not answered yet")
        self._state = DoorState(lock="unknown")
        self._registry = Caller(bus)
        self.board = Board(
            port, lambda news: bus.soon(self._on_board, news), lambda: bus.soon(self._record, "exit-button")
        )
        bus.subscribe(TRIGGER, self._on_trigger)
        bus.subscribe(COMMAND, self._on_command)
        bus.subscribe(GUIDANCE, self._on_guidance)
        bus.on_connect(lambda: bus.publish(STATE, self._state, door=door))
        bus.every(REPEAT_S, self._update_state)

    def _on_trigger(self, received: Received[Trigger]) -> None:
        trigger = received.message
        if received.sender.role != Role.ADMIN and (
            trigger.purpose != "entry" or trigger.claim or trigger.seconds
        ):
            log.warning("dropped", why="a sensor may ask only for a plain entry")
            return
        earlier = self._attempts.live
        if live := self._attempts.begin(trigger, time.monotonic()):
            self._announce(live)
            if earlier and earlier.trigger.purpose != "capture":
                self._record("undecided", earlier.id)
        elif self._attempts.is_slowed(time.monotonic()):
            self._play(sounds.WAIT)
        self._update_state()

    def _announce(self, live: Live, repeated: bool = False) -> None:
        if self._attempts.live is not live:
            return
        remaining_s = live.ends_at - time.monotonic()
        if remaining_s > 0:
            fault = str(self._reported) if isinstance(self._reported, DeviceFault) else None
            attempt = Attempt(
                id=live.id, trigger=live.trigger, remaining_s=remaining_s, repeated=repeated, fault=fault
            )
            self._bus.publish(ATTEMPT, attempt, door=self._door)
            self._bus.later(min(REPEAT_S, remaining_s), self._announce, live, True)
            return
        self._attempts.abandon()
        self._update_state()
        if live.trigger.purpose != "capture":
            self._record("undecided", live.id)
            self._play(sounds.REJECT)

    def _on_command(self, received: Received[Command]) -> None:
        command = received.message
        if not self._attempts.close(command, time.monotonic()):
            log.warning("dropped", why="a command for no live attempt", attempt=command.attempt)
            return
        opened = command.outcome == "accept" and self._unlock(command)
        self._play(sounds.ACCEPT if opened else sounds.REJECT)
        self._update_state()

    def _unlock(self, command: Command) -> bool:
        try:
            if isinstance(self._reported, DeviceFault):
                raise DeviceFault(str(self._reported))
            self.board.unlock(command.unlock_s or self._lock.unlock_s)
        except DeviceFault as fault:
            log.warning("could not unlock", why=str(fault))
            self._record("lock-fault", command.attempt)
            return False
        return True

    def _on_board(self, news: BoardState | DeviceFault) -> None:
        if isinstance(news, BoardState) and self._lock.simulated and news.kind != "simulated":
            # A site with simulated locks may have its spoof check off.
            news = DeviceFault("the settings say that this lock is simulated, but a real board answered")
        self._reported = news
        if isinstance(news, DeviceFault):
            self._bus.report("fault", str(news))
        else:
            self._bus.report("ready")
            door_open = news.door_open and self._lock.contact
            self._alarms.observe(unlocked=news.unlocked, door_open=door_open, now=time.monotonic())
        self._update_state()

    def _update_state(self) -> None:
        now, live = time.monotonic(), self._attempts.live
        board = self._reported if isinstance(self._reported, BoardState) else None
        state = DoorState(
            lock=("unlocked" if board.unlocked else "locked") if board else "unknown",
            contact=("open" if board.door_open else "closed") if board and self._lock.contact else "unknown",
            alarm=self._alarms.alarm(now),
            attempt=live.id if live else None,
            slowed=self._attempts.is_slowed(now),
        )
        before, self._state = self._state, state
        if state != before:
            self._bus.publish(STATE, state, door=self._door)
        if state.alarm and state.alarm != before.alarm:
            self._record(state.alarm)
        if state.slowed and not before.slowed:
            self._record("slowed")

    def _record(self, kind: EventKind, attempt: str | None = None) -> None:
        event = DoorEvent(kind=kind, attempt=attempt)
        log.info(kind, attempt=attempt)
        self._bus.publish(EVENT, event, door=self._door)
        self._bus.spawn(self._registry.deliver(RECORD_EVENT, event, door=self._door))

    def _on_guidance(self, received: Received[Guidance]) -> None:
        if self._attempts.live:
            self._play(((sounds.GUIDANCE_HZ[received.message.pose], sounds.GUIDANCE_MS),))

    def _play(self, tune: sounds.Tune) -> None:
        if tune and self._lock.buzzer:
            hertz, ms = tune[0]
            with suppress(DeviceFault):
                self.board.tone(hertz, ms)
                self._bus.later(ms / 1000, self._play, tune[1:])


@contextmanager
def serve(site: Site, seat: Seat, port: str) -> Iterator[None]:
    door = site.door(seat.door)
    bus = site.bus(seat, door)
    board = Actuator(bus, site.settings, door, port).board
    with bus:
        board.start()
        try:
            yield
        finally:
            board.stop()
