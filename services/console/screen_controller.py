"""Joins one door's screens to its attempts, and gathers each screen's situation."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from doorward.bus import procedures as p
from doorward.bus.codec import Received
from doorward.bus.errors import Problem
from doorward.bus.messages import Absence, Attempt, Cause, Claim, Decision, Feedback, Guidance, Trigger
from doorward.bus.reports import DoorEvent, DoorState
from doorward.bus.topics import ABSENCE, ATTEMPT, CARD, CLAIM, DECISION, EVENT, FEEDBACK, GUIDANCE, STATE
from doorward.services.console.bursts import JudgedFrame
from doorward.services.console.monitor import Monitor
from doorward.services.console.outages import outage
from doorward.services.console.screen_view import View, view
from doorward.services.console.situation import CameraFault, Ending, Progress, Situation
from doorward.services.console.state import Screen
from doorward.services.console.visit import Visit
from doorward.shared.sensing.exchange import has_ended
from doorward.shared.site.admin import Admin
from doorward.shared.site.pauses import PAUSE_S
from doorward.shared.site.settings import Settings

TICK_S = 0.2
GUIDANCE_S = 0.6
OUTCOME_S = 6.0
BLOCK_LOOK_S = 0.5


@dataclass
class ScreenMemory:
    """What the console knows of one screen until it restarts."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    camera_fault: CameraFault | None = None
    blocked: str | None = None
    """The identifier whose block it was last told of."""
    may_join_at: float = float("-inf")
    """A phone that joined a sensor's attempt, which then failed, leaves the next ones alone."""


@dataclass
class _Outcome:
    visit: Visit
    at: float
    cause: Cause | None = None
    """None until the decision is heard."""
    blocked_until: float = float("-inf")

    def as_of(self, now: float) -> Ending:
        attempt = self.visit.attempt
        return Ending(
            attempt.id, attempt.trigger.purpose, attempt.trigger.modality, self.cause, now - self.at
        )


class ScreenController:
    def __init__(self, monitor: Monitor, admin: Admin, name: str, settings: Settings) -> None:
        self._monitor, self._bus, self._name, self._door = monitor, admin.bus, name, settings.doors[name]
        self._admin, self._settings = admin, settings
        self.visit: Visit | None = None
        self._began: Received[Attempt] | None = None
        self._outcome: _Outcome | None = None
        self._started_by: dict[str, Screen] = {}
        self._memories: defaultdict[str, ScreenMemory] = defaultdict(ScreenMemory)
        self._is_locked_down = False
        self._slowed_at: float | None = None
        self._phones_slowed_at: float | None = None
        self._guidance: tuple[float, Guidance | None] = (0.0, None)
        monitor.subscribe(ATTEMPT, self._on_attempt, door=name)
        monitor.subscribe(STATE, self._on_state, door=name)
        monitor.subscribe(FEEDBACK, self._on_answer, door=name)
        monitor.subscribe(ABSENCE, self._on_answer, door=name)
        monitor.subscribe(CLAIM, self._on_claim, door=name)
        monitor.subscribe(DECISION, self._on_decision, door=name)
        monitor.subscribe(EVENT, self._on_event, door=name)
        monitor.subscribe(GUIDANCE, self._on_guidance, door=name)

    def memory(self, screen: Screen) -> ScreenMemory:
        return self._memories[screen.id]

    def giving_way_to(self, screen: Screen) -> Visit | None:
        """The live attempt, if this screen may replace it. Whoever is at the door goes before a phone."""
        if not (visit := self.visit) or visit.attempt.trigger.purpose == "capture":
            return None
        return visit if visit.involves(screen) or (visit.has_phone and not screen.personal) else None

    def expect(self, screen: Screen, trigger: Trigger) -> None:
        """Notes that the attempt which this trigger begins will be this screen's own."""
        self._started_by = {key: who for key, who in self._started_by.items() if who.id != screen.id}
        self._started_by[trigger.id] = screen

    def join(self, screen: Screen) -> bool:
        """Joins a screen to an attempt that a sensor began, and says if it could."""
        if not (self.visit and self.visit.has_room_for(screen)):
            return False
        if screen.id not in self.visit.joined and time.monotonic() < self.memory(screen).may_join_at:
            return False
        self.visit.join(screen)
        self._monitor.changed()
        return True

    def wanted(self, screen: Screen, attempt: str) -> str | None:
        """The modality to photograph for `attempt`. A frame names its attempt, so it can serve no other."""
        live = self.visit and self.visit.attempt.id == attempt
        return self.visit.wanted(screen) if self.visit and live else None

    def add(self, screen: Screen, attempt: str, modality: str, judged: JudgedFrame) -> None:
        if self.visit and self.wanted(screen, attempt) == modality:
            self.visit.add(screen, modality, judged)
            self._send(self.visit)

    def view(self, screen: Screen) -> View:
        return view(self.situation(screen))

    def situation(self, screen: Screen) -> Situation:
        now, state = time.monotonic(), self._monitor.state(self._name)
        visit = self.visit if self.visit and self.visit.involves(screen) else None
        ended = self._outcome if self._outcome and self._outcome.visit.involves(screen) else None
        services = self._monitor.services()
        out = outage(self._name, self._settings, state, services, has_screen=True) if state else None
        is_served = not (out and out.is_total)
        slowed_at = self._slowed_at or self._phones_slowed_at
        return Situation(
            door=self._door,
            personal=screen.personal,
            state=state,
            decider="door" if self._is_left_to_the_door(state) else "pc" if is_served else "nobody",
            closed_ways=self._closed_ways(),
            broken_ways=out.ways if out and not out.spares_stand_ins else (),
            progress=self._progress(visit, screen, now) if visit else None,
            ending=ended.as_of(now) if ended and now - ended.at < OUTCOME_S else None,
            is_taken=bool(self.visit and not visit),
            is_taken_by_phone=bool(self.visit and not visit and self.visit.has_phone),
            pause_s=max(slowed_at + PAUSE_S - now, 0) if slowed_at else 0,
            blocked_s=max(ended.blocked_until - now, 0) if ended else 0,
            camera_fault=self.memory(screen).camera_fault,
        )

    def _is_left_to_the_door(self, state: DoorState | None) -> bool:
        """Whether the door's own decider has the attempt, or will have the next because the PC cannot."""
        began = self._began.message if self._began else None
        if state and began and state.attempt == began.id and began.decider == "door":
            return True
        offline = self._monitor.door(self._name).offline
        can_serve = self._monitor.status("fusion-decider").state == "ready"
        return offline is not None and offline.decides_alone and (offline.out_of_reach or not can_serve)

    def _closed_ways(self) -> tuple[str, ...]:
        order = self._monitor.order(self._name)
        return order.closed_ways if order else ()

    def _progress(self, visit: Visit, screen: Screen, now: float) -> Progress:
        heard_at, guidance = self._guidance
        return Progress(
            id=visit.attempt.id,
            purpose=visit.attempt.trigger.purpose,
            begun_with=visit.attempt.trigger.modality,
            steps=visit.steps,
            advice=tuple((modality, one.refusal) for modality, one in visit.exchanges.items() if one.refusal),
            has_card=CARD in visit.shown,
            camera=visit.wanted(screen),
            guidance=guidance if now - heard_at < GUIDANCE_S else None,
        )

    def _on_attempt(self, received: Received[Attempt]) -> None:
        attempt = received.message
        if self._began and self._began.message.id == attempt.id:
            for exchange in self.visit.exchanges.values() if self.visit else ():
                exchange.repeat_absence()
            return
        self._end()
        self._began, self._outcome = received, None
        if attempt.decider == "door":
            return  # Nothing that a screen sends reaches that decider, and none of its answers comes here.
        self.visit = Visit(attempt, self._door, time.monotonic, self._closed_ways())
        if screen := self._started_by.pop(attempt.trigger.id, None):
            self.visit.join(screen)
        self._tick(self.visit)

    def _on_state(self, received: Received[DoorState]) -> None:
        state, now = received.message, time.monotonic()
        self._slowed_at = (self._slowed_at or now) if state.slowed else None
        self._phones_slowed_at = (self._phones_slowed_at or now) if state.slowed_for_phones else None
        was_locked_down, self._is_locked_down = self._is_locked_down, state.mode == "locked-down"
        if was_locked_down and not self._is_locked_down:
            self._outcome = None  # Its refusal no longer holds.
        if self._began and has_ended(self._began, received):
            self._end()

    def _on_answer(self, received: Received[Feedback] | Received[Absence]) -> None:
        if self.visit:
            self.visit.receive(received.address["modality"], received.message)

    def _on_claim(self, received: Received[Claim]) -> None:
        # The decision may overtake it.
        visit = self.visit or (self._outcome.visit if self._outcome else None)
        if visit and visit.attempt.id == received.message.attempt:
            visit.claim = received.message

    def _on_decision(self, received: Received[Decision]) -> None:
        self._conclude(received.message.attempt, received.message.cause, received.message.wait_s)

    def _on_event(self, received: Received[DoorEvent]) -> None:
        if received.message.kind in ("undecided", "lock-fault"):
            self._conclude(received.message.attempt, "fault")

    def _on_guidance(self, received: Received[Guidance]) -> None:
        self._guidance = (time.monotonic(), received.message)

    def _conclude(self, attempt: str | None, cause: Cause, wait_s: float = 0) -> None:
        if self.visit and self.visit.attempt.id == attempt:
            self._end()
        if not (ended := self._outcome) or ended.visit.attempt.id != attempt or ended.cause == "fault":
            return
        ended.cause, ended.blocked_until = cause, time.monotonic() + wait_s
        if wait_s:
            self._bus.spawn(self._follow_block(ended))
        if ended.visit.has_phone and ended.visit.attempt.trigger.modality and cause in ("no-match", "spoof"):
            for phone in ended.visit.joined:
                self._memories[phone].may_join_at = ended.at + PAUSE_S

    async def _follow_block(self, ended: _Outcome) -> None:
        """Keeps the wait that a screen tells true, since a manager may lift the block."""
        while ended is self._outcome and time.monotonic() < ended.blocked_until:
            await asyncio.sleep(BLOCK_LOOK_S)
            with suppress(Problem):
                if not (await self._admin.ask(p.GET_LAST_WAIT, p.Nothing(), door=self._name)).wait_s:
                    ended.blocked_until = time.monotonic()
                    self._monitor.changed()

    def _end(self) -> None:
        if self.visit:
            self.visit.forget()
            self._outcome, self.visit = _Outcome(self.visit, time.monotonic()), None
            self._monitor.changed()

    def _tick(self, visit: Visit) -> None:
        if visit is not self.visit:
            return
        if time.monotonic() > visit.ends_at:
            self._end()
        else:
            self._bus.later(TICK_S, self._tick, visit)
            self._send(visit)

    def _send(self, visit: Visit) -> None:
        visit.offer_if_ready()
        for modality, exchange in visit.exchanges.items():
            if message := exchange.due():
                self._bus.publish(exchange.topic_for(message), message, door=self._name, modality=modality)
                self._monitor.changed()
