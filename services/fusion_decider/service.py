"""Follows each attempt from its announcement to one decision."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import structlog

from doorward.bus.calls import Caller
from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.errors import Forbidden, Problem
from doorward.bus.identity import Party, Role
from doorward.bus.messages import (
    Absence,
    Attempt,
    Cause,
    Claim,
    Command,
    Decision,
    EarlyScores,
    Feedback,
    Override,
    Scores,
)
from doorward.bus.permissions import TO_TRIGGER
from doorward.bus.procedures import AUTHORISE, LOCKED_DOWN, Authorise, DoorRow, Permission
from doorward.bus.reports import DoorMode
from doorward.bus.topics import (
    ABSENCE,
    ATTEMPT,
    CLAIM,
    COMMAND,
    DECISION,
    EARLY_SCORES,
    FEEDBACK,
    MODE,
    OVERRIDE,
    SCORES,
)
from doorward.services.fusion_decider.duress import Duress
from doorward.services.fusion_decider.evidence import Finding
from doorward.services.fusion_decider.ways import Progress, Success
from doorward.shared.site.folder import DECIDER, MAIN, Site
from doorward.shared.site.outbox import Outbox

REGISTRY_TIMEOUT_S = 2.0
DEADLINE_MARGIN_S = 0.3
"""The decider gives up this long before the door does, so that its reason still arrives."""
ATTEMPTS_KEPT_PER_DOOR = 32
INTERRUPTED = "the decider may have missed part of this attempt; try again"

log = structlog.get_logger()


@dataclass
class AttemptState:
    door: str
    id: str
    progress: Progress
    opened_at: float
    attempt: Attempt | None = None
    """Scores may overtake the announcement."""
    override: Override | None = None
    closed: bool = False
    command: Command | None = None
    recognised: str | None = None
    """Who has met a way in."""
    duress: Duress = field(default_factory=Duress)


class Decider:
    def __init__(self, bus: Bus, site: Site) -> None:
        settings = site.settings
        self._side = "door" if settings.standby else "pc"
        self._bus, self._doors = bus, settings.doors
        self._algorithms = {modality: settings.algorithms(modality) for modality in settings.modalities}
        self._states: dict[str, dict[str, AttemptState]] = {door: {} for door in settings.doors}
        self._modes: dict[str, DoorMode] = {}
        self._registry = Caller(bus)
        self.outbox = Outbox(bus, self._registry, site.outbox_path(DECIDER.name))
        bus.on_connect(self._on_connect)
        bus.subscribe(ATTEMPT, self._on_attempt)
        bus.subscribe(MODE, self._on_mode)
        bus.subscribe(OVERRIDE, self._on_override)
        bus.subscribe(CLAIM, self._on_claim)
        bus.subscribe(SCORES, self._on_evidence)
        bus.subscribe(EARLY_SCORES, self._on_look)
        bus.subscribe(FEEDBACK, self._on_evidence)
        bus.subscribe(ABSENCE, self._on_evidence)

    def _on_connect(self) -> None:
        for door in self._states:
            self._close_all(door, "fault", INTERRUPTED)
        self._bus.report("ready")

    def _on_mode(self, received: Received[DoorMode]) -> None:
        """A lock-down ends the attempt under way. Later ones are judged, so that the log can say who came."""
        door, before = received.address["door"], self._modes.get(received.address["door"])
        begins = received.message.mode == "locked-down" and before and before.mode != "locked-down"
        if begins and door in self._states:
            self._close_all(door, "not-allowed", LOCKED_DOWN)
        self._modes[door] = received.message

    def _close_all(self, door: str, cause: Cause, reason: str) -> None:
        for state in self._states[door].values():
            if state.attempt and not state.closed:
                self._reject(state, cause, reason)

    def _state_of(self, door: str, attempt: str) -> AttemptState | None:
        if door not in self._states:
            log.warning("a door that the settings lack; restart the decider if it is new", door=door)
            return None
        states = self._states[door]
        if attempt not in states:
            closed = self._modes[door].closed_ways if door in self._modes else ()
            settings = self._doors[door]
            progress = Progress(settings.ways, closed, self._algorithms, settings.looks_early_at)
            states[attempt] = AttemptState(door, attempt, progress, time.monotonic())
            if len(states) > ATTEMPTS_KEPT_PER_DOOR:
                del states[next(iter(states))]
        return states[attempt]

    def _on_attempt(self, received: Received[Attempt]) -> None:
        attempt, door = received.message, received.address["door"]
        if attempt.decider != self._side and door in self._states:
            if moved := self._states[door].get(attempt.continues or ""):
                moved.closed = True  # Nobody was refused, and the door logs that it went on.
            self._close_all(door, "no-sample", "another attempt began")
            return
        if attempt.trigger.purpose == "capture" or not (state := self._state_of(door, attempt.id)):
            return
        if state.command:  # The door is still asking, so it missed the answer.
            self._bus.publish(COMMAND, state.command, door=state.door)
        elif not state.attempt:
            # A door has one live attempt, so any earlier one was given up.
            self._close_all(state.door, "no-sample", "another attempt began")
            state.attempt = attempt
            if attempt.repeated:
                self._reject(state, "fault", INTERRUPTED)
            self._bus.later(attempt.remaining_s - DEADLINE_MARGIN_S, self._on_deadline, state)
            self._review(state)

    def _on_evidence(self, received: Received[Scores] | Received[Feedback] | Received[Absence]) -> None:
        if state := self._state_of(received.address["door"], received.message.attempt):
            counted = state.progress.add(received.address["modality"], received.message)
            if isinstance(counted, Scores):
                state.duress.add(counted)
            self._review(state)

    def _on_look(self, received: Received[EarlyScores]) -> None:
        if state := self._state_of(received.address["door"], received.message.attempt):
            if counted := state.progress.looks.add(received.address["modality"], received.message):
                state.duress.add(counted, decides=False)
            self._review(state)

    def _on_claim(self, received: Received[Claim]) -> None:
        if state := self._state_of(received.address["door"], received.message.attempt):
            state.progress.claim = received.message
            self._review(state)

    def _on_override(self, received: Received[Override]) -> None:
        try:
            override = _vouched(received.message, received.sender)
        except Forbidden as why:
            log.warning("dropped", why=str(why))
            return
        if state := self._state_of(received.address["door"], override.attempt):
            state.override = state.override or override
            self._review(state)

    def _on_deadline(self, state: AttemptState) -> None:
        state.progress.run_out_of_time()
        self._review(state)
        if not state.closed:
            self._reject(state, "no-sample", "nothing came in time")

    def _review(self, state: AttemptState) -> None:
        if state.attempt and not state.closed:
            self._decide(state, state.attempt)
        self._report_duress(state)

    def _decide(self, state: AttemptState, attempt: Attempt) -> None:
        trigger, override = attempt.trigger, state.override
        if attempt.fault:
            self._reject(state, "fault", attempt.fault)
        elif trigger.purpose == "remote" and override and override.operator:
            self._ask_registry(state, Authorise(attempt=state.id, operator=override.operator))
        elif trigger.purpose == "code" and override:
            typed = (override.person or "", override.code or "")
            self._ask_registry(state, Authorise(attempt=state.id, code=typed))
        elif trigger.purpose == "entry" and (
            outcome := state.progress.outcome(trigger) or _early_success(state, attempt)
        ):
            if isinstance(outcome, Finding):
                self._reject(state, outcome.cause, outcome.reason)
            else:
                state.recognised = outcome.person
                request = Authorise(attempt=state.id, is_claimed=bool(trigger.claim), **outcome._asdict())
                self._ask_registry(state, request)

    def _report_duress(self, state: AttemptState) -> None:
        """Also after the decision, which a quicker matcher may have settled."""
        claim = state.progress.claim
        claimed = (state.attempt and state.attempt.trigger.claim) or (claim and claim.person) or None
        for person in state.duress.newly_found(claimed=claimed, recognised=state.recognised):
            self._record(state.door, DoorRow(kind="duress", person=person))

    def _record(self, door: str, row: DoorRow) -> None:
        if self._side == "pc":  # It shares the registry's clock there. A Pi's own is never believed.
            self.outbox.note_time(time.time())
        self.outbox.add(door, row)

    def _ask_registry(self, state: AttemptState, request: Authorise) -> None:
        async def ask() -> None:
            try:
                permission = await self._registry.ask(
                    AUTHORISE, request, door=state.door, timeout_s=REGISTRY_TIMEOUT_S
                )
            except Problem as problem:
                permission = Permission(allowed=False, reason=str(problem), cause="fault", key=request.person)
            self._announce(state, permission)

        state.closed = True
        self._bus.spawn(ask())

    def _reject(self, state: AttemptState, cause: Cause, reason: str) -> None:
        state.closed, claim = True, state.progress.claim
        key = claim.person if claim else None  # So the log says whose card it was.
        wait_s = claim.wait_s if claim else 0
        self._announce(state, Permission(allowed=False, reason=reason, cause=cause, key=key, wait_s=wait_s))

    def _announce(self, state: AttemptState, permission: Permission) -> None:
        outcome = "accept" if permission.allowed else "reject"
        cause = "allowed" if permission.allowed else permission.cause
        state.command = Command(attempt=state.id, outcome=outcome, cause=cause, unlock_s=permission.unlock_s)
        self._bus.publish(COMMAND, state.command, door=state.door)
        decision = Decision(
            attempt=state.id,
            door=state.door,
            outcome=state.command.outcome,
            cause=cause,
            reason=permission.reason,
            person=permission.person,
            name=permission.name,
            evidence=state.progress.evidence_for(permission.key),
            time=time.time(),
            ms=round((time.monotonic() - state.opened_at) * 1000, 1),
            wait_s=permission.wait_s,
        )
        self._bus.publish(DECISION, decision, door=state.door)
        log.info(outcome, door=state.door, attempt=state.id, reason=permission.reason)
        if not permission.allowed:
            told = {"reason": decision.reason, "person": permission.key, "evidence": decision.evidence}
            self._record(state.door, DoorRow.model_validate({"id": state.id, "kind": "reject"} | told))


def _early_success(state: AttemptState, attempt: Attempt) -> Success | None:
    if attempt.continues:  # Its looks' shares were the other decider's to spend.
        return None
    if success := state.progress.early_success(attempt.trigger):
        for _, scores in state.progress.looks.fullest():
            state.duress.add(scores)
    return success


def _vouched(override: Override, sender: Party) -> Override:
    """Checks that its sender may ask this, and gives it with the operator's name as the audit log is to have it."""
    if sender.role != Role.ADMIN:
        if override.operator:
            raise Forbidden("a keypad may send only a code")
        return override
    name = sender.vouch(
        override.operator, override.role, TO_TRIGGER["remote" if override.operator else "code"]
    )
    return Override(attempt=override.attempt, operator=name) if override.operator else override


@contextmanager
def serve(site: Site) -> Iterator[None]:
    bus = site.bus(DECIDER, MAIN)
    with closing(Decider(bus, site).outbox), bus:
        yield
