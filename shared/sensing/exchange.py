"""The exchange between a sensor and its matchers: send a sample, send it again if need be, and collect the answers.

A wired sensor and a door screen both follow it. It does no input or output of its own.
"""

from collections.abc import Callable
from typing import Any, Literal

from doorward.bus.codec import Received
from doorward.bus.messages import Absence, Attempt, Feedback, Frame, Presentation
from doorward.bus.reports import DoorState
from doorward.bus.topics import ABSENCE, CAPTURE, SAMPLE, Topic

RETRY_PAUSE_S = 0.5
RESEND_S = 2.0
MAX_SENDS = 3

State = Literal["sampling", "pausing", "awaiting-answers", "done"]


class Exchange:
    """One modality's part in one attempt. Tell it what happens, and publish whatever `due` gives."""

    def __init__(
        self,
        attempt: Attempt,
        clock: Callable[[], float],
        *,
        can_retry: bool = True,
        only_follows: bool = False,
    ) -> None:
        """One that `only_follows` sends nothing, and keeps track of the samples that another party sends."""
        self.attempt, self._clock, self._can_retry, self._only_follows = (
            attempt,
            clock,
            can_retry,
            only_follows,
        )
        self.refusal: str | None = None
        """Why the last sample could not be used."""
        self.absence: Absence | None = None
        """Why no sample will come, once that is so."""
        self._done = False
        self._number = 0
        self._answers: dict[str, Feedback] = {}
        self._outgoing: Presentation | Absence | None = None
        self._offered: Presentation | None = None
        """The latest sample, unless it was refused."""
        self._sends = 0
        self._wait_until = float("-inf")

    @property
    def state(self) -> State:
        if self._done:
            return "done"
        if self._outgoing:
            return "awaiting-answers"
        return "pausing" if self._clock() < self._wait_until else "sampling"

    @property
    def takes_early_looks(self) -> bool:
        """Only an entry's first picture has them, and only before its first decider."""
        return self.attempt.trigger.purpose == "entry" and not (self._number or self.attempt.continues)

    def offer(self, frames: tuple[Frame, ...]) -> None:
        """Takes the next sample. A capture for enrolment gets no answer, so it is sent once."""
        attempt, trigger = self.attempt.id, self.attempt.trigger
        self._outgoing = self._offered = Presentation(
            attempt=attempt, number=self._number, frames=frames, claim=trigger.claim
        )
        self._sends, self._wait_until, self._done = 0, float("-inf"), trigger.purpose == "capture"

    def move_to(self, attempt: Attempt) -> None:
        """Carries on under the attempt that continues this one. The same sample gives its new decider no new chance."""
        self.attempt, self._answers = attempt, {}
        if absence := self.absence:
            self.give_up(absence.cause, absence.reason)
        elif offered := self._offered:
            self._number = offered.number
            self.offer(offered.frames)

    def receive(self, feedback: Feedback) -> None:
        """Takes a matcher's answer. While a site changes algorithms there are two to wait for."""
        if self._done or feedback.attempt != self.attempt.id or not (self._outgoing or self._only_follows):
            return
        if self._only_follows and feedback.number > self._number:
            self._number, self._answers = feedback.number, {}
        if feedback.number != self._number:
            return
        self._answers[feedback.algorithm] = feedback
        if len(self._answers) < feedback.algorithms:
            return
        answers, self._answers, self._outgoing = self._answers.values(), {}, None
        self._number += 1
        refusals = [answer.refusal for answer in answers if answer.refusal]
        if refusals and not any(answer.final for answer in answers):
            self.refuse(refusals[0])
        else:
            self.finish()

    def refuse(self, reason: str) -> None:
        """Notes that a sample was not usable. Another follows after a pause, if the source can give one."""
        self.refusal, self._offered = reason, None
        if self._can_retry:
            self.pause()
        else:
            self.give_up("no-sample", reason)

    def pause(self) -> None:
        self._wait_until = self._clock() + RETRY_PAUSE_S

    def finish(self) -> None:
        self._done, self._outgoing, self.refusal = True, None, None

    def give_up(self, cause: Literal["no-sample", "fault"], reason: str) -> None:
        self.finish()
        self._outgoing = self.absence = Absence(attempt=self.attempt.id, cause=cause, reason=reason[:500])

    def repeat_absence(self) -> None:
        """Has any absence sent again when the door repeats the attempt, since the decider may have missed it."""
        self._outgoing = self.absence or self._outgoing

    def due(self) -> Presentation | Absence | None:
        """What to publish now. The same sample again gives the same score, so it costs none of the budget."""
        if self._outgoing and not self._done:
            if self._clock() < self._wait_until:
                return None
            if self._sends < MAX_SENDS:
                self._sends, self._wait_until = self._sends + 1, self._clock() + RESEND_S
                return self._outgoing
            self.give_up("fault", "the matcher did not answer")
        last, self._outgoing = self._outgoing, None
        return last

    def topic_for(self, message: Presentation | Absence) -> Topic[Any]:
        if isinstance(message, Absence):
            return ABSENCE
        return CAPTURE if self.attempt.trigger.purpose == "capture" else SAMPLE


def has_ended(attempt: Received[Attempt], state: Received[DoorState]) -> bool:
    """Whether a door's state shows that its attempt is over. A state from before the attempt shows nothing."""
    is_newer = state.run != attempt.run or state.sequence > attempt.sequence
    return is_newer and state.message.attempt != attempt.message.id
