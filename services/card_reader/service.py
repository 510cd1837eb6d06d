"""Joins one door's card reader to its attempts."""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import structlog

from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.identity import ServiceIdentity
from doorward.bus.messages import Attempt
from doorward.bus.reports import DoorState
from doorward.bus.topics import ATTEMPT, CARD, COMMAND, STATE
from doorward.services.card_reader.kinds import make_reader
from doorward.services.card_reader.reader import Card, Event, Misread, Reader, Signal, Steady
from doorward.services.card_reader.repeats import LIFT_S, Repeats
from doorward.services.card_reader.turns import Action, Send, Turns
from doorward.shared.sensing.exchange import has_ended
from doorward.shared.site.folder import Site
from doorward.shared.source import DeviceFault

TICK_S = 0.25
REOPEN_S = 1.0

log = structlog.get_logger()


class CardReader:
    """Runs `Turns` on the bus's thread. Only `run`, on a thread of its own, touches the device."""

    def __init__(self, bus: Bus, reader: Reader[Any]) -> None:
        door = reader.site.settings.doors[reader.door]
        triggers = door.is_triggered_by(CARD)
        self._bus, self._reader = bus, reader
        self._takes_cards = triggers or any(CARD in way.require for way in door.ways)
        self._turns = Turns(takes_cards=self._takes_cards, triggers=triggers)
        self._attempt: Received[Attempt] | None = None
        self._steady: Steady = "idle"
        self._signals: queue.SimpleQueue[Signal] = queue.SimpleQueue()
        self._stopping = threading.Event()
        reader.attach(bus)
        bus.subscribe(ATTEMPT, self._on_attempt)
        bus.subscribe(STATE, self._on_state)
        bus.subscribe(
            COMMAND, lambda received: self._step(lambda _: self._turns.on_command(received.message))
        )
        bus.every(TICK_S, lambda: self._step(lambda _: []))

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._reader.open()
                self._listen()
            except DeviceFault as fault:
                self._bus.soon(self._on_health, str(fault))
            except Exception as error:
                log.exception("the reader failed")
                self._bus.soon(self._on_health, f"the reader failed: {type(error).__name__}")
            self._reader.close()
            self._stopping.wait(REOPEN_S)

    def stop(self) -> None:
        self._stopping.set()

    def _listen(self) -> None:
        repeats, is_ready = Repeats(time.monotonic(), LIFT_S * self._reader.repeats), False
        self._take_signals()  # Those from while it was away mean nothing now.
        self._reader.show(self._steady)
        now = time.monotonic()
        while not self._stopping.is_set():
            # If this process is held up, what it then reads may be as old as its last look.
            since, events, now = now, self._reader.read(), time.monotonic()
            if not is_ready and (is_ready := now >= repeats.ready_at):
                self._bus.soon(self._on_health, None)
            new = [one for one in events if not isinstance(one, Card) or repeats.is_new(one.number, now)]
            if new and is_ready:
                self._bus.soon(self._on_events, new, since)
            for signal in self._take_signals():
                self._reader.show(signal)

    def _take_signals(self) -> list[Signal]:
        return [self._signals.get() for _ in range(self._signals.qsize())]

    def _on_events(self, events: Sequence[Event], at: float) -> None:
        for event in events:
            if isinstance(event, Misread):
                log.warning("misread", why=event.reason)
        self._step(lambda now: [action for one in events for action in self._turns.on_event(one, at, now)])

    def _on_health(self, fault: str | None) -> None:
        note = "" if self._takes_cards else "no card opens this door, since its policy names none"
        self._bus.report("fault" if fault else "ready", fault or note)
        self._step(lambda _: self._turns.on_health(fault))

    def _on_attempt(self, received: Received[Attempt]) -> None:
        self._attempt, self._bus.side = received, received.message.decider
        self._step(lambda now: self._turns.on_attempt(received.message, now))

    def _on_state(self, received: Received[DoorState]) -> None:
        ends = self._attempt is not None and has_ended(self._attempt, received)
        self._step(lambda _: self._turns.on_state(received.message, ends_attempt=ends))

    def _step(self, happening: Callable[[float], list[Action]]) -> None:
        now = time.monotonic()
        for action in self._turns.tick(now) + happening(now):
            if isinstance(action, Send):
                self._bus.publish(action.topic, action.message, door=self._reader.door, modality=CARD)
            else:
                self._signals.put(action)
        if self._steady != self._turns.steady:
            self._steady = self._turns.steady
            self._signals.put(self._steady)


@contextmanager
def serve(site: Site, identity: ServiceIdentity) -> Iterator[None]:
    with serve_reader(make_reader(site, site.door(identity.door)), identity):
        yield


@contextmanager
def serve_reader(reader: Reader[Any], identity: ServiceIdentity) -> Iterator[None]:
    bus = reader.site.bus(identity, reader.door)
    service = CardReader(bus, reader)
    thread = threading.Thread(target=service.run, daemon=True)
    with bus:
        thread.start()
        try:
            yield
        finally:
            service.stop()
            thread.join(2)
