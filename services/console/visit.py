"""The screens' part in one attempt. It holds frames only for that attempt, and forgets them when it ends."""

from collections import defaultdict
from collections.abc import Callable, Collection

from doorward.bus.messages import Absence, Attempt, Claim, Feedback, Trigger
from doorward.services.console.bursts import Bursts, JudgedFrame
from doorward.services.console.state import Screen
from doorward.services.console.steps import Steps, next_steps
from doorward.shared.sensing.exchange import Exchange
from doorward.shared.site.pauses import RESTART_AFTER_S
from doorward.shared.site.settings import Door
from doorward.shared.site.ways import CREDENTIALS

LAST_CALL_S = 3.0
"""This long before the end the best burst goes, however poor: the matcher may find a face that guidance missed."""


class Visit:
    """Takes the samples that a door has no wired sensor for, and follows the others so as to prompt for them."""

    def __init__(
        self, attempt: Attempt, door: Door, clock: Callable[[], float], closed: Collection[str] = ()
    ) -> None:
        """`closed` names the ways in that are outside their hours."""
        self.attempt, self.ends_at = attempt, clock() + attempt.remaining_s
        self._clock, self._door, self._closed = clock, door, closed
        self._heard_at = clock()
        self.claim: Claim | None = None
        modalities = door.modalities if attempt.trigger.purpose == "entry" else ()
        self.exchanges = {m: Exchange(attempt, clock, only_follows=m in door.wired) for m in modalities}
        self.joined: set[str] = set()
        """The screen on which somebody pressed Start, if any."""
        self.has_phone = False
        self._bursts: defaultdict[str, Bursts] = defaultdict(Bursts)
        """Of the modality that is wanted now. They are by screen, so that a burst never mixes two cameras."""

    @property
    def pending(self) -> list[str]:
        """The modalities that have no usable sample yet."""
        return [modality for modality, exchange in self.exchanges.items() if exchange.state != "done"]

    @property
    def shown(self) -> tuple[str, ...]:
        """The card and the PIN, once the registry has found them right."""
        return self.claim.shown if self.claim else ()

    @property
    def steps(self) -> Steps:
        """What to ask for now. That is nothing while a card or PIN is being looked up, or once it has been refused."""
        trigger = self.attempt.trigger
        is_unsettled = self.claim.refusal if self.claim else trigger.modality in CREDENTIALS
        if trigger.purpose != "entry" or is_unsettled:
            return Steps()
        done = {*self.shown, *self.exchanges} - {*self.pending}
        closed = self.claim.closed_ways if self.claim else self._closed
        return next_steps(self._door, closed, {*self.shown, trigger.modality or ""}, done)

    def gives_way_to(self, trigger: Trigger) -> bool:
        """Whether another attempt may take this one's place now."""
        live, is_old = self.attempt.trigger, self._clock() - self._heard_at >= RESTART_AFTER_S
        is_untried = not (self.claim or live.claim) and all(
            exchange.state in ("sampling", "pausing") or exchange.absence
            for exchange in self.exchanges.values()
        )
        return is_old or trigger.displaces(live) or (trigger.follows_start(live) and is_untried)

    def has_room_for(self, screen: Screen) -> bool:
        """Whether a screen may join. A fixed one takes a sensor's attempt back from a phone."""
        takes_back = self.has_phone and not screen.personal and not self.attempt.trigger.by_phone
        return bool(self.steps.every) and (takes_back or not self.joined - {screen.id})

    def involves(self, screen: Screen) -> bool:
        """Whether a screen takes part: those that have joined, or else those that are fixed at the door."""
        return screen.id in self.joined if self.joined else not screen.personal

    def wanted(self, screen: Screen) -> str | None:
        """What this screen should photograph now."""
        return self._wanted() if self.involves(screen) else None

    def add(self, screen: Screen, modality: str, frame: JudgedFrame) -> None:
        if self.wanted(screen) == modality:
            self._bursts[screen.id].add(frame, self._clock())

    def join(self, screen: Screen) -> None:
        self.joined = {screen.id}
        self.has_phone = screen.personal
        for other in self._bursts.keys() - self.joined:
            del self._bursts[other]

    def receive(self, modality: str, message: Feedback | Absence) -> None:
        wanted = self._wanted()
        if (exchange := self.exchanges.get(modality)) and message.attempt == self.attempt.id:
            if isinstance(message, Absence):
                exchange.finish()
            else:
                exchange.receive(message)
        if wanted != self._wanted():
            self._bursts.clear()

    def offer_if_ready(self) -> None:
        """Gives the best burst to its exchange, once it is good enough or time is running out."""
        now = self._clock()
        ready = [one for one in self._bursts.values() if one.is_due(now) or now >= self.ends_at - LAST_CALL_S]
        if ready and (modality := self._wanted()):
            self.exchanges[modality].offer(max(ready, key=lambda bursts: bursts.quality).best())
            self._bursts.clear()

    def forget(self) -> None:
        self.exchanges.clear()
        self._bursts.clear()

    def _wanted(self) -> str | None:
        """A screen has one camera, so it takes one modality at a time."""
        asked = (step for step in self.steps.every if step in self.exchanges)
        modality = next((modality for modality in asked if modality not in self._door.wired), None)
        return modality if modality and self.exchanges[modality].state == "sampling" else None
