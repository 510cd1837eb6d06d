"""Which attempt each card, PIN and code serves, and what the reader shows. Times are seconds on a monotonic clock.

A turn is what one person presents. It serves one attempt, and only one that is live within `MAX_AGE_S` of it.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from doorward.bus.messages import Absence, Attempt, Command, Credential, Message, Override, Trigger
from doorward.bus.reports import DoorState
from doorward.bus.topics import ABSENCE, CARD, CARD_CAPTURE, CREDENTIAL, OVERRIDE, TRIGGER, Topic
from doorward.services.card_reader.keypad import Keypad, Typed
from doorward.services.card_reader.reader import Brief, Card, Event, Key, Steady
from doorward.shared.site.ways import PIN

MAX_AGE_S = 2.0


class Send(NamedTuple):
    topic: Topic[Any]
    message: Message


Action = Send | Brief


@dataclass(frozen=True)
class Turn:
    at: float
    card: str | None = field(default=None, repr=False)
    typed: Typed | None = None
    trigger: str | None = None
    """The id of the trigger that it sent."""

    @property
    def is_code(self) -> bool:
        return self.typed is not None and self.typed.is_code


@dataclass
class Live:
    """The door's live attempt, and what it has had from this reader."""

    attempt: Attempt
    ends_at: float
    turn: Turn | None = None
    takes_pin: bool = True
    """False once somebody else has stepped up to the reader."""
    answer: Send | None = None

    @property
    def wants_capture(self) -> bool:
        trigger = self.attempt.trigger
        return trigger.purpose == "capture" and trigger.modality == CARD and not self.answer


class Turns:
    """Each method takes one happening, and gives what to send and show. Call `tick` first, with the same time."""

    def __init__(self, *, takes_cards: bool, triggers: bool) -> None:
        """`takes_cards` says that a card can help to open the door, and `triggers` that it may begin an attempt."""
        self._takes_cards, self._triggers = takes_cards, triggers
        self._keypad = Keypad()
        self._waiting: Turn | None = None
        self._live: Live | None = None
        self._last_attempt: str | None = None
        self._state = DoorState(lock="unknown")
        self._fault: str | None = None

    @property
    def steady(self) -> Steady:
        if self._state.lock == "unlocked":
            return "unlocked"
        live = self._live
        is_waiting = live and (live.wants_capture or (live.turn and live.attempt.trigger.purpose == "entry"))
        return "waiting" if is_waiting else "idle"

    def tick(self, now: float) -> list[Action]:
        if self._live and now >= self._live.ends_at:
            self._end()
        if self._waiting and now - self._waiting.at > MAX_AGE_S:
            self._waiting = None
            self._keypad.clear()
            return ["busy"]
        return []

    def on_event(self, event: Event, at: float, now: float) -> list[Action]:
        """`at` is the earliest that it can have happened."""
        if now - at > MAX_AGE_S:
            self._step_up()
            return ["busy"]
        if isinstance(event, Card):
            return self._on_card(event.number, at)
        if isinstance(event, Key):
            typed = self._keypad.press(event.key, at)
            return self._on_typed(typed, at) if typed else []
        self._step_up()
        return ["refused"]

    def on_attempt(self, attempt: Attempt, now: float) -> list[Action]:
        if attempt.id == self._last_attempt:
            return [self._live.answer] if self._live and self._live.answer else []
        if (live := self._live) and attempt.continues == live.attempt.id and live.turn:
            self._last_attempt, live.attempt, live.ends_at = attempt.id, attempt, now + attempt.remaining_s
            return self._give(live, live.turn, takes_pin=live.takes_pin)
        if self._live and self._live.turn and self._live.takes_pin:
            self._keypad.clear()
        self._last_attempt, self._live = attempt.id, Live(attempt, now + attempt.remaining_s)
        if (turn := self._waiting) and (served := self._serve(turn)):
            self._waiting = None
            return served
        return self._tell_fault()

    def on_command(self, command: Command) -> list[Action]:
        if command.attempt != self._last_attempt:
            return []
        self._end()
        return [
            "accepted" if command.outcome == "accept" else "busy" if command.cause == "busy" else "refused"
        ]

    def on_state(self, state: DoorState, *, ends_attempt: bool) -> list[Action]:
        self._state = state
        if ends_attempt:
            self._end()
        return []

    def on_health(self, fault: str | None) -> list[Action]:
        self._fault = fault
        if fault:
            self._step_up()
        return self._tell_fault()

    def _on_card(self, number: str, at: float) -> list[Action]:
        self._step_up()
        if (live := self._live) and live.wants_capture:
            live.answer = Send(CARD_CAPTURE, Credential(attempt=live.attempt.id, card=number))
            return [live.answer, "accepted"]
        if live and live.turn and live.turn.card == number:
            live.takes_pin = True
            return []
        return self._begin(Turn(at, card=number)) if self._takes_cards else ["refused"]

    def _on_typed(self, typed: Typed, at: float) -> list[Action]:
        if not typed.is_code:
            pin = replace(typed, person=None)  # After a card, what came before `*` was a slip.
            if (turn := self._waiting) and not turn.typed:
                self._waiting = replace(turn, typed=pin)
                return []
            if (live := self._live) and live.takes_pin and live.turn and not live.turn.typed:
                return self._give(live, replace(live.turn, typed=pin))
            if not typed.person:
                return ["refused"]
        self._step_up()
        return self._begin(Turn(at, typed=typed))

    def _begin(self, turn: Turn) -> list[Action]:
        """Joins the live attempt if that has room, and else asks for a new one."""
        if served := self._serve(turn):
            return served
        if self._state.slowed:
            return ["busy"]
        trigger = Trigger(
            purpose="code" if turn.is_code else "entry",
            modality=CARD if turn.card else PIN,
            after=self._last_attempt,
        )
        self._waiting = replace(turn, trigger=trigger.id)
        return [Send(TRIGGER, trigger)] if self._triggers or not turn.card else []

    def _serve(self, turn: Turn) -> list[Action]:
        """Gives a turn to the live attempt, if it fits there."""
        if not (live := self._live):
            return []
        trigger, earlier = live.attempt.trigger, live.turn
        if not (trigger.id == turn.trigger if turn.is_code else trigger.purpose == "entry"):
            return []
        if not earlier:
            return self._give(live, turn)
        if turn.card and not earlier.card:
            return self._give(live, replace(turn, typed=earlier.typed))
        return []

    def _give(self, live: Live, turn: Turn, *, takes_pin: bool = True) -> list[Action]:
        attempt = live.attempt.id
        person, digits = (turn.typed.person, turn.typed.digits) if turn.typed else (None, None)
        live.turn, live.takes_pin = turn, takes_pin
        if turn.is_code:
            live.answer = Send(OVERRIDE, Override(attempt=attempt, person=person, code=digits))
        else:
            live.answer = Send(
                CREDENTIAL, Credential(attempt=attempt, card=turn.card, pin=digits, person=person)
            )
        return [live.answer]

    def _tell_fault(self) -> list[Action]:
        if not (self._fault and (live := self._live) and not live.answer):
            return []
        if not (live.wants_capture or (self._takes_cards and live.attempt.trigger.purpose == "entry")):
            return []
        live.answer = Send(ABSENCE, Absence(attempt=live.attempt.id, cause="fault", reason=self._fault))
        return [live.answer]

    def _step_up(self) -> None:
        """Somebody new may be at the reader. No key of theirs goes with an earlier card, nor the other way round."""
        self._waiting = None
        self._keypad.clear()
        if self._live and self._live.turn:
            self._live.takes_pin = False

    def _end(self) -> None:
        if self._live:
            self._keypad.clear()
        self._live = None
