"""The matcher runner: joins any algorithm to the samples of every door."""

import gc
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

import structlog

from doorward.bus.calls import Caller, IncomingCall, Server
from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.errors import Problem
from doorward.bus.identity import Role, ServiceIdentity
from doorward.bus.messages import Claim, EarlySample, EarlyScores, Feedback, Presentation, Scores
from doorward.bus.procedures import COMPARE, EXTRACT, LOOKUP, Extract, Extracted, Likeness, Lookalikes, Lookup
from doorward.bus.reports import Revision
from doorward.bus.topics import CLAIM, EARLY_SAMPLE, EARLY_SCORES, FEEDBACK, REVISION, SAMPLE, SCORES
from doorward.shared.matching.advice import for_a_file
from doorward.shared.matching.doubt import QUICK_COST, leaves_no_doubt
from doorward.shared.matching.replica import Replica, catch_up
from doorward.shared.matching.screening import SampleUse, Screening
from doorward.shared.matching.templates import likeness, pack_template, unpack_template
from doorward.shared.matching.tuning import tuned_algorithm
from doorward.shared.samples import Refusal, SpoofSuspected, UnfitSensor
from doorward.shared.sensing.frames import Decoded
from doorward.shared.site.folder import Site
from doorward.shared.site.plugins import load_screening
from doorward.shared.site.settings import Settings
from doorward.shared.site.ways import shared_policies

MAX_WAITING = 32
MAX_WAIT_S = 1.5
MAX_WAITING_LOOKS = 4
"""Few, since an early look only saves time, and must not make the matcher too busy for a whole picture."""
MAX_LOOK_WAIT_S = 0.5
"""By then more of its picture has come."""

SampleKey = tuple[str, str, str, int]

log = structlog.get_logger()


def _key(received: Received[Presentation]) -> SampleKey:
    """What a sample has in common with its own repeats, and with no other."""
    return received.sender.name, received.address["door"], received.message.attempt, received.message.number


class Runner:
    """Answers samples and calls. The algorithm runs on `worker`, so the bus's thread can say "busy" at once."""

    def __init__(self, bus: Bus, screening: Screening, worker: Executor, settings: Settings) -> None:
        self._bus, self._screening, self._worker = bus, screening, worker
        self._algorithm = algorithm = screening.algorithm
        self._modality = bus.identity.modalities[0]
        self._spoof_check = not settings.throwaway
        self._policies = {
            name: [one for one in shared_policies(door.ways).values() if self._modality in one.modalities]
            for name, door in settings.doors.items()
        }
        self._algorithms = len(settings.algorithms(self._modality))
        self._replica: Replica | None = None
        self._announced: int | None = None
        self._synced: int | None = None
        self._syncing = False
        self._waiting: set[SampleKey] = set()
        self._room_for_looks = threading.Semaphore(MAX_WAITING_LOOKS)
        self._claims: dict[str, Claim] = {}
        self._caller = Caller(bus)
        server, name = Server(bus), algorithm.name
        server.serve(EXTRACT, self._on_extract, worker=worker, group=name, algorithm=name)
        server.serve(LOOKUP, self._on_lookup, worker=worker, group=name, algorithm=name)
        server.serve(COMPARE, self._on_compare, worker=worker, group=name, algorithm=name)
        bus.subscribe(SAMPLE, self._on_sample, group=algorithm.name)
        if algorithm.takes_early_looks:
            bus.subscribe(EARLY_SAMPLE, self._on_look, group=algorithm.name)
        bus.subscribe(CLAIM, lambda heard: self._claims.update({heard.address["door"]: heard.message}))
        bus.subscribe(REVISION, self._on_revision)
        bus.on_connect(self._start_sync)

    def _on_sample(self, received: Received[Presentation]) -> None:
        if _key(received) in self._waiting:
            return  # Its sensor has sent it again, and the one answer is still to come.
        if len(self._waiting) >= MAX_WAITING:
            self._send_feedback(received, "the matcher is busy; try again", "busy")
        elif self._replica:  # Until then the sensor's second sending may reach a replica that is ready.
            self._waiting.add(_key(received))
            self._worker.submit(self._answer, received, self._replica, time.monotonic())

    def _answer(self, received: Received[Presentation], replica: Replica, queued_at: float) -> None:
        try:
            if time.monotonic() - queued_at > MAX_WAIT_S:
                self._send_feedback(received, "the matcher is busy; try again", "busy")
            else:
                self._bus.publish(SCORES, self._score(received, replica), **received.address)
                self._send_feedback(received)
        except SpoofSuspected as refusal:
            self._send_feedback(received, str(refusal), "spoof")
        except UnfitSensor as refusal:
            log.warning("a sensor cannot be used", door=received.address["door"], why=str(refusal))
            self._send_feedback(received, str(refusal), "fault")
        except Refusal as refusal:
            self._send_feedback(received, str(refusal))
        except Exception as error:
            log.exception("the algorithm failed")
            reason = str(error) if isinstance(error, Problem) else "the matcher failed"
            self._send_feedback(received, reason, "fault")
        finally:
            self._bus.soon(self._waiting.discard, _key(received))

    def _on_look(self, received: Received[EarlySample]) -> None:
        if self._replica and self._room_for_looks.acquire(blocking=False):
            self._worker.submit(self._answer_look, received, self._replica, time.monotonic())

    def _answer_look(self, received: Received[EarlySample], replica: Replica, queued_at: float) -> None:
        try:
            if time.monotonic() - queued_at <= MAX_LOOK_WAIT_S:
                scores = EarlyScores(**dict(self._score(received, replica)), look=received.message.look)
                self._bus.publish(EARLY_SCORES, scores, **received.address)
        except SpoofSuspected as refusal:  # Or each look would be another try at the check.
            self._send_feedback(received, str(refusal), "spoof")
        except Refusal:
            pass  # The whole picture will tell.
        except Exception:
            log.exception("the algorithm failed on an early look")
        finally:
            self._room_for_looks.release()

    def _score(self, received: Received[Presentation] | Received[EarlySample], replica: Replica) -> Scores:
        began = time.perf_counter()
        door, population = received.address["door"], replica.manifest.population
        cost = QUICK_COST if self._screening.has_quick_templates else 0
        search = partial(replica.candidates, claim=self._claimed(received.message, door), cost=cost)

        def settles(probe: Any) -> bool:
            evidence = {one.person: one.evidence for one in search(probe)}
            return leaves_no_doubt(evidence, self._policies.get(door, []), population)

        use = SampleUse(self._spoof_check, try_number=received.message.number, settles=settles)
        probe = self._screening.extract(Decoded(received.message.frames), use)
        is_look = isinstance(received.message, EarlySample)
        return Scores(
            attempt=received.message.attempt,
            algorithm=self._algorithm.name,
            candidates=search(self._algorithm.as_early_look(probe) if is_look else probe, is_look=is_look),
            population=population,
            wired=received.sender.role == Role.SENSOR,
            ms=(time.perf_counter() - began) * 1000,
        )

    def _claimed(self, sample: Presentation, door: str) -> str | None:
        """The one person to compare with: whom the attempt began for, or else whose card or PIN has come."""
        claim = self._claims.get(door)
        return sample.claim or (claim.person if claim and claim.attempt == sample.attempt else None)

    def _send_feedback(
        self,
        received: Received[Presentation] | Received[EarlySample],
        refusal: str | None = None,
        final: Literal["spoof", "busy", "fault"] | None = None,
    ) -> None:
        sample, name = received.message, self._algorithm.name
        feedback = Feedback(
            attempt=sample.attempt,
            number=sample.number,
            algorithm=name,
            refusal=refusal,
            final=final,
            algorithms=self._algorithms,
        )
        self._bus.publish(FEEDBACK, feedback, **received.address)

    def _on_extract(self, call: IncomingCall[Extract]) -> Extracted:
        use = SampleUse(call.request.spoof_check and self._spoof_check, enrolment=True)
        try:
            template = self._screening.extract(Decoded(call.request.frames), use)
        except Refusal as refusal:
            said = for_a_file(refusal, self._modality) if call.request.is_file else str(refusal)
            return Extracted(version=self._algorithm.version, refusal=said)
        return Extracted(version=self._algorithm.version, template=pack_template(template))

    def _on_lookup(self, call: IncomingCall[Lookup]) -> Lookalikes:
        if not (replica := self._replica):
            raise Problem(f"the {self._modality} matcher is still starting")
        probes = [unpack_template(self._algorithm, packed) for packed in call.request.templates]
        found = tuple(candidate for probe in probes for candidate in replica.candidates(probe))
        return Lookalikes(candidates=found, revision=replica.manifest.revision)

    def _on_compare(self, call: IncomingCall[Lookup]) -> Likeness:
        return Likeness(evidence=likeness(self._algorithm, call.request.templates))

    def _on_revision(self, received: Received[Revision]) -> None:
        self._announced = received.message.revision
        if self._synced != self._announced:
            self._start_sync()

    def _start_sync(self) -> None:
        if not self._syncing:
            self._syncing = True
            self._bus.spawn(self._sync())

    async def _sync(self) -> None:
        announced, self._synced = self._announced, None
        try:
            self._replica = await catch_up(self._replica, self._caller, self._modality, self._algorithm)
            self._synced, outdated = self._replica.manifest.revision, self._replica.manifest.outdated
            self._bus.report("ready", f"people who must enrol again: {outdated}" if outdated else "")
        except Problem as problem:
            self._bus.report("fault" if self._replica else "starting", str(problem))
        finally:
            self._syncing = False
        if self._announced not in (announced, self._synced):
            self._start_sync()


@contextmanager
def serve(site: Site, identity: ServiceIdentity, algorithm_name: str, instance: str) -> Iterator[None]:
    algorithm = tuned_algorithm(site, identity.modalities[0], algorithm_name)
    screening = load_screening(identity.modalities[0], algorithm, throwaway=bool(site.settings.throwaway))
    algorithm.warm_up()
    gc.freeze()  # Or the collector would walk all of numba again and again while the gallery arrives.
    if site.settings.throwaway:
        log.info("this is a throwaway site, so the spoof check is off")
    bus = site.bus(identity, instance)
    with ThreadPoolExecutor(1) as worker:
        Runner(bus, screening, worker, site.settings)
        with bus:
            yield
