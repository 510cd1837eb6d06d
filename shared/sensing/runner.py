"""The sensor runner: joins any source to one door's attempts."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import structlog

from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.identity import ServiceIdentity
from doorward.bus.messages import Attempt, EarlySample, Feedback, Trigger
from doorward.bus.reports import DoorState
from doorward.bus.topics import ATTEMPT, EARLY_SAMPLE, FEEDBACK, GUIDANCE, STATE, TRIGGER, M
from doorward.shared.samples import Refusal, Sample, Signal
from doorward.shared.sensing.exchange import Exchange, State, has_ended
from doorward.shared.sensing.frames import to_frame
from doorward.shared.sensing.options import blaming_settings, source_options
from doorward.shared.site import plugins
from doorward.shared.site.folder import Site
from doorward.shared.site.settings import Door
from doorward.shared.source import DeviceFault, Source

MAX_SAMPLE_AGE_S = 2.0
TRIGGER_WAIT_S = 1.0
EAGER_POLL_S = 0.01
GUIDANCE_S = 0.06
REOPEN_S = 1.0
NEVER = float("-inf")

log = structlog.get_logger()


class Runner:
    """Watches one source, asks for an attempt when somebody presents, and hands over the samples that one wants.

    Only its own thread touches the source, since a device may be slow. The bus's messages reach it by a queue.
    """

    def __init__(
        self, bus: Bus, name: str, door: Door, source: Source[Any], report: Callable[[str], None]
    ) -> None:
        self._bus, self._door, self._source, self._report = bus, door, source, report
        self._address = {"door": name, "modality": source.modality}
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._running = True
        self._attempt: Received[Attempt] | None = None
        self._exchange: Exchange | None = None
        self._seen_at = self._triggered_at = self._guided_at = self._ends_at = NEVER
        self._lifted = False  # What lies on the sensor at the start may have served an attempt already.
        bus.subscribe(ATTEMPT, self._queued(self._on_attempt))
        bus.subscribe(STATE, self._queued(self._on_state))
        bus.subscribe(FEEDBACK, self._queued(self._on_feedback), **self._address)

    def run(self) -> None:
        while self._running:
            try:
                self._source.open()
                while self._running:
                    self._step()
                    self._report("")
                    self._take_messages(EAGER_POLL_S if self._state == "sampling" else self._source.poll_s)
            except DeviceFault as fault:
                self._wait_after_fault(str(fault))
            except Exception as error:
                log.exception("the source failed")
                self._wait_after_fault(f"the source failed: {type(error).__name__}")
        self._source.close()

    def stop(self) -> None:
        self._running = False
        self._inbox.put(lambda: None)

    @property
    def _state(self) -> State:
        return self._exchange.state if self._exchange else "done"

    def _step(self) -> None:
        if self._exchange and time.monotonic() > self._ends_at:
            self._end_attempt()
        just_triggered = time.monotonic() - self._triggered_at <= TRIGGER_WAIT_S
        # After a trigger, keep the sample that caused it: a quick touch is over before the attempt begins.
        if self._seen_at == NEVER or not just_triggered:
            self._sense()
        if time.monotonic() - self._seen_at <= MAX_SAMPLE_AGE_S:
            match self._state:
                case "sampling" if self._exchange and (self._lifted or not self._source.must_lift):
                    self._capture(self._exchange)
                case "done" if self._lifted and not just_triggered:
                    self._trigger()
        self._send_if_due()

    def _sense(self) -> None:
        self._source.want(self._state != "done")
        self._seen_at = time.monotonic() if self._source.sense() else NEVER
        self._lifted = self._lifted or self._seen_at == NEVER
        may_guide = self._exchange and time.monotonic() - self._guided_at >= GUIDANCE_S
        if may_guide and (guidance := self._source.guidance()):
            self._guided_at = time.monotonic()
            self._bus.publish(GUIDANCE, guidance, door=self._address["door"])

    def _trigger(self) -> None:
        if self._door.is_triggered_by(self._source.modality):
            self._triggered_at = time.monotonic()
            after = self._attempt.message.id if self._attempt else None
            trigger = Trigger(modality=self._source.modality, after=after)
            self._bus.publish(TRIGGER, trigger, door=self._address["door"])

    def _capture(self, exchange: Exchange) -> None:
        self._lifted, self._seen_at = False, NEVER
        try:
            if exchange.takes_early_looks and self._source.modality in self._door.looks_early_at:
                samples = self._source.capture_with_looks(partial(self._send_look, exchange.attempt))
            else:
                samples = self._source.capture()
        except Refusal as refusal:
            log.info("no usable sample", reason=str(refusal), **self._address)
            exchange.refuse(str(refusal))
            return
        if self._source.can_retry and is_shorter(samples[-1], exchange.attempt.trigger.seconds):
            exchange.pause()
        else:
            exchange.offer(tuple(map(to_frame, samples)))

    def _send_look(self, attempt: Attempt, look: int, part: Sample) -> None:
        frames, claim = (to_frame(part),), attempt.trigger.claim
        sample = EarlySample(attempt=attempt.id, number=0, frames=frames, claim=claim, look=look)
        self._bus.publish(EARLY_SAMPLE, sample, **self._address)

    def _send_if_due(self) -> None:
        if self._exchange and (message := self._exchange.due()):
            self._bus.publish(self._exchange.topic_for(message), message, **self._address)

    def _end_attempt(self) -> None:
        self._exchange, self._seen_at, self._triggered_at = None, NEVER, NEVER
        self._source.forget()

    def _wait_after_fault(self, fault: str) -> None:
        self._source.close()
        self._report(fault)
        self._lifted, self._seen_at = False, NEVER
        until = time.monotonic() + REOPEN_S
        while self._running and time.monotonic() < until:
            if self._exchange and self._state in ("sampling", "pausing"):
                self._exchange.give_up("fault", fault)
            if self._state == "done":  # Only the absence: sending the sample may be what failed.
                self._send_if_due()
            with suppress(DeviceFault):
                self._take_messages(until - time.monotonic())

    def _queued(self, handler: Callable[[Received[M]], None]) -> Callable[[Received[M]], None]:
        return lambda received: self._inbox.put(partial(handler, received))

    def _take_messages(self, wait_s: float) -> None:
        with suppress(queue.Empty):
            self._inbox.get(timeout=max(wait_s, 0))()
            while True:
                self._inbox.get_nowait()()

    def _on_attempt(self, received: Received[Attempt]) -> None:
        attempt, trigger, modality = received.message, received.message.trigger, self._source.modality
        if self._attempt and attempt.id == self._attempt.message.id:
            if self._exchange:
                self._exchange.repeat_absence()
            return
        self._attempt, self._ends_at = received, time.monotonic() + attempt.remaining_s
        self._bus.side = attempt.decider
        if self._exchange and attempt.continues == self._exchange.attempt.id:
            self._exchange.move_to(attempt)
            return
        if self._exchange:
            self._end_attempt()
        for_entry = trigger.purpose == "entry" and modality in self._door.modalities
        if for_entry or (trigger.purpose == "capture" and trigger.modality == modality):
            self._exchange = Exchange(attempt, time.monotonic, can_retry=self._source.can_retry)

    def _on_state(self, received: Received[DoorState]) -> None:
        if self._exchange and self._attempt and has_ended(self._attempt, received):
            self._end_attempt()

    def _on_feedback(self, received: Received[Feedback]) -> None:
        if self._exchange:
            self._exchange.receive(received.message)


def is_shorter(sample: Sample, seconds: float) -> bool:
    return isinstance(sample, Signal) and len(sample.values) < seconds * sample.rate_hz


def make_source(site: Site, door: str, modality: str) -> Source[Any]:
    with blaming_settings(site, door, modality):
        name = site.settings.doors[door].sensors[modality].source
        plugins.require_serving(name, modality)
        kind = plugins.source_type(name)
        options = source_options(site, door, modality, kind.options_type)
    return kind(modality, options)


@contextmanager
def serve(site: Site, identity: ServiceIdentity) -> Iterator[None]:
    door = site.door(identity.door)
    bus = site.bus(identity, door)
    sources = {modality: make_source(site, door, modality) for modality in identity.modalities}
    faults: dict[str, str] = {}

    def report(modality: str, fault: str) -> None:
        faults[modality] = fault
        known = faults.copy()
        faulty = tuple(name for name, text in known.items() if text)
        texts = {name: text or sources[name].notice for name, text in known.items()}
        detail = "; ".join(f"{name}: {text}" for name, text in texts.items() if text)
        if faulty or len(known) == len(sources):
            bus.report("fault" if faulty else "ready", detail, faulty)

    settings = site.settings.doors[door]
    runners = [Runner(bus, door, settings, source, partial(report, name)) for name, source in sources.items()]
    threads = [threading.Thread(target=runner.run, daemon=True) for runner in runners]
    with bus:
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            for runner, thread in zip(runners, threads, strict=True):
                runner.stop()
                thread.join(2)
