"""What an operator does over the bus, from the command line or the console."""

import asyncio
import copy
import os
import pwd
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Literal, Self, TypeVar

from doorward.bus import procedures as p
from doorward.bus.calls import Caller, NoAnswer
from doorward.bus.client import Bus
from doorward.bus.codec import Received
from doorward.bus.errors import NO_RECORDS, WHAT_TO_TRY, Problem, Unavailable
from doorward.bus.messages import (
    Absence,
    Attempt,
    Credential,
    Decision,
    Frame,
    Override,
    Presentation,
    Trigger,
)
from doorward.bus.permissions import TO_TRIGGER, Operator, OperatorRole
from doorward.bus.records import Profile, Templates
from doorward.bus.reports import Mode
from doorward.bus.topics import (
    ABSENCE,
    ATTEMPT,
    CAPTURE,
    CARD,
    CARD_CAPTURE,
    DECISION,
    OVERRIDE,
    TRIGGER,
    Topic,
)
from doorward.shared.samples import Refusal
from doorward.shared.site import unheard
from doorward.shared.site.folder import Site
from doorward.shared.site.settings import Settings, require_modality

CONSENT = (
    "I agree that templates made from my samples are stored, encrypted, to recognise me at this site's doors."
    " The samples are not kept. I can ask to be erased at any time."
)
DOOR_TIMEOUT_S = 3.0
MATCHER_TIMEOUT_S = 30.0
CHANGE_TIMEOUT_S = 120.0
"""A change waits its turn, perhaps behind a large import."""
ENROL_TIMEOUT_S = 60.0
SIGNAL_S = 10.0
PAGE_OF_PEOPLE = 2000

Page = TypeVar("Page", p.PeoplePage, p.Overview)
Order = Literal[Mode, "end-hold", "end-lock-down"]
"""`end-hold` ends a hold or a release, but no lock-down. `normal` ends all three, and leaves a door to its schedule."""
TemplatesByAlgorithm = Mapping[str, p.Extracted]
"""One sample's template under each of its modality's algorithms."""


class Admin:
    """Enrols people, opens doors and asks the registry, as one operator. Its coroutines work in any event loop."""

    def __init__(self, bus: Bus, settings: Settings, operator: Operator) -> None:
        self.bus, self.settings, self.operator = bus, settings, operator
        self._caller = Caller(bus)
        self._expected: dict[Future[Any], Callable[[Any], bool]] = {}
        topics: list[Topic[Any]] = [ATTEMPT, CAPTURE, CARD_CAPTURE, ABSENCE, DECISION]
        for topic in topics:
            bus.subscribe(topic, self._on_message)

    def acting_as(self, operator: Operator) -> Self:
        """The same connection, on which all is done in another operator's name and within their role."""
        theirs = copy.copy(self)
        theirs.operator = operator
        return theirs

    async def ask(self, procedure: p.Procedure[p.Q, p.A], request: p.Q, **options: Any) -> p.A:
        """Makes a call, with the options of `Caller.ask`, and notes a change for `unheard.noting_changes`."""
        try:
            answer = await self._caller.ask(procedure, request, operator=self.operator, **options)
        except NoAnswer as silence:
            unheard.note(procedure)
            cause = NO_RECORDS if procedure.path.startswith("registry/") else silence
            doubt = ", so this may or may not have been done" * procedure.challenged
            raise NoAnswer(f"{cause}{doubt}; {WHAT_TO_TRY}") from None
        unheard.note(procedure)
        return answer

    @asynccontextmanager
    async def attempt(
        self, door: str, trigger: Trigger, timeout_s: float = DOOR_TIMEOUT_S
    ) -> AsyncIterator[tuple[Attempt, "asyncio.Future[Any]"]]:
        """Begins an attempt. The future gives its decision, or for a capture its sample or absence."""
        self.operator.role.require(TO_TRIGGER[trigger.purpose])
        ends = (Presentation, Credential, Absence) if trigger.purpose == "capture" else (Decision,)
        ids: list[str] = []

        def is_ours(message: object) -> bool:
            if ours := isinstance(message, Attempt) and message.trigger.id == trigger.id:
                ids.append(message.id)
            return ours

        with (
            self._expect(is_ours) as began,
            self._expect(lambda m: isinstance(m, ends) and m.attempt in ids) as ended,
        ):
            self.bus.publish(TRIGGER, trigger, door=door)
            try:
                attempt = await asyncio.wait_for(began, timeout_s)
            except TimeoutError:
                raise Unavailable(
                    f"door {door} did not answer: it is offline, in use, or slowed after failures"
                ) from None
            yield attempt, ended

    async def list_people(self, **filters: Any) -> list[Profile]:
        """Everybody whom the `filters`, which are fields of `PeopleQuery`, leave in."""
        return [profile for page in await self.pages(p.LIST_PEOPLE, **filters) for profile in page.profiles]

    async def pages(self, procedure: p.Procedure[p.PeopleQuery, Page], **filters: Any) -> list[Page]:
        pages: list[Page] = []
        while not pages or pages[-1].next:
            query = p.PeopleQuery(after=pages[-1].next if pages else None, limit=PAGE_OF_PEOPLE, **filters)
            pages.append(await self.ask(procedure, query))
        return pages

    async def capture(self, door: str, modality: str, seconds: float = SIGNAL_S) -> tuple[Frame, ...]:
        """The next thing presented to one of a door's sensors. Of a signal, that many `seconds`."""
        presentation: Presentation = await self._capture(door, modality, seconds)
        return presentation.frames

    async def capture_card(self, door: str) -> str:
        """The number of the next card that is presented at a door's reader, which opens nothing."""
        credential: Credential = await self._capture(door, CARD, 0)
        return credential.card or ""

    async def set_mode(self, door: str, order: Order, until: float | None = None) -> None:
        """Stores an order for a door."""
        if order == "scheduled":
            raise Problem("only its schedule puts a door in that mode")
        if order != "locked-down" and order != "end-lock-down":
            mode = "normal" if order == "end-hold" else order
            await self.ask(p.KEEP_OPEN, p.KeepOpen(door=door, mode=mode, until=until))
        if order in ("locked-down", "end-lock-down", "normal"):
            await self.ask(p.LOCK_DOWN, p.LockDown(door=door, on=order == "locked-down"))

    async def _capture(self, door: str, modality: str, seconds: float) -> Any:
        if modality not in self.settings.doors[door].wired:
            raise Problem(f"door {door} has no {modality} sensor")
        trigger = Trigger(purpose="capture", modality=modality, seconds=seconds)
        async with self.attempt(door, trigger) as (attempt, ended):
            try:
                answer = await asyncio.wait_for(ended, attempt.remaining_s)
            except TimeoutError:
                raise Problem(f"nothing was presented to the {modality} sensor in time") from None
            finally:
                self.bus.publish(TRIGGER, Trigger(purpose="cancel", after=attempt.id), door=door)
        if isinstance(answer, Absence):
            raise (Problem if answer.cause == "fault" else Refusal)(answer.reason)
        return answer

    async def open_remotely(self, door: str) -> Decision:
        return await self._override(door, Trigger(purpose="remote"), operator=self.operator.name)

    async def open_by_code(self, door: str, person: str, code: str) -> Decision:
        return await self._override(door, Trigger(purpose="code"), person=person, code=code)

    async def extract(self, modality: str, frames: Sequence[Frame], *, live: bool) -> TemplatesByAlgorithm:
        """Checks a sample's quality and makes its templates. Only `live` frames get the spoof check."""
        require_modality(modality, self.settings.modalities)
        request = p.Extract(frames=tuple(frames), spoof_check=live, is_file=not live)
        taken = {
            name: await self.ask(
                p.EXTRACT, request, modality=modality, algorithm=name, timeout_s=MATCHER_TIMEOUT_S
            )
            for name in self.settings.algorithms(modality)
        }
        if refusal := next(iter(taken.values())).refusal:
            raise Refusal(refusal)
        return taken

    async def extract_live(self, door: str, modality: str) -> TemplatesByAlgorithm:
        return await self.extract(modality, await self.capture(door, modality), live=True)

    async def judge(
        self,
        who: p.RecordId,
        modality: str,
        taken: Sequence[TemplatesByAlgorithm],
        *,
        allow_lookalike: bool = False,
    ) -> tuple[p.SampleVerdict, ...]:
        """What the registry would say of each of these samples of one finger, hand or face. It stores nothing."""
        offered = self._offered({modality: taken}, {}, {})
        offer = p.Offer(**dict(who), **offered, allow_lookalike=allow_lookalike)
        return (await self.ask(p.JUDGE_SAMPLES, offer, timeout_s=ENROL_TIMEOUT_S)).verdicts[modality]

    async def enrol(
        self,
        person: str,
        samples: Mapping[str, Sequence[TemplatesByAlgorithm]],
        *,
        consent: str = CONSENT,
        parts: Mapping[str, Sequence[str | None]] | None = None,
        stand_ins: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Profile:
        """Enrols a person. Call it only once they have agreed to `CONSENT`.

        `parts` names each sample's finger or hand, `stand_ins` maps a modality to the one that it replaces, and
        `options` are the other fields of `Enrol`.
        """
        offered = self._offered(samples, parts or {}, stand_ins or {})
        request = p.Enrol(id=person, consent=consent, **offered, **options)
        return (await self.ask(p.ENROL, request, timeout_s=ENROL_TIMEOUT_S)).profile

    def _offered(
        self,
        samples: Mapping[str, Sequence[TemplatesByAlgorithm]],
        parts: Mapping[str, Sequence[str | None]],
        stand_ins: Mapping[str, str],
    ) -> dict[str, Any]:
        """The fields of an `Offer` that hold its samples."""
        templates, other_algorithms = {}, {}
        for modality, taken in samples.items():
            first, *others = self.settings.algorithms(modality)
            templates[modality] = Templates(
                algorithm=first,
                version=taken[0][first].version,
                packed=tuple(one[first].template or b"" for one in taken),
                parts=tuple(parts.get(modality, ())),
                stands_in_for=stand_ins.get(modality),
            )
            other_algorithms[modality] = {name: tuple(one[name].template for one in taken) for name in others}
        return {"templates": templates, "other_algorithms": other_algorithms}

    async def _override(self, door: str, trigger: Trigger, **ground: str) -> Decision:
        async with self.attempt(door, trigger) as (attempt, ended):
            self.bus.publish(
                OVERRIDE, Override(attempt=attempt.id, role=self.operator.role, **ground), door=door
            )
            try:
                decision: Decision = await asyncio.wait_for(ended, 2 * DOOR_TIMEOUT_S)
            except TimeoutError:
                raise Unavailable(f"no decision came for that attempt; {WHAT_TO_TRY}") from None
        return decision

    @contextmanager
    def _expect(self, wanted: Callable[[Any], bool]) -> Iterator["asyncio.Future[Any]"]:
        future: Future[Any] = Future()
        self._expected[future] = wanted
        try:
            yield asyncio.wrap_future(future)
        finally:
            del self._expected[future]

    def _on_message(self, received: Received[Any]) -> None:
        for future, wanted in self._expected.copy().items():
            if wanted(received.message):
                with suppress(InvalidStateError):
                    future.set_result(received.message)


def shell_operator() -> Operator:
    """Whoever runs this command. They can read the site's keys, so no role could hold them."""
    try:
        user = pwd.getpwuid(os.getuid()).pw_name  # Not from the environment, where any name can be put.
    except KeyError:  # A container's user often has only a number.
        user = str(os.getuid())
    return Operator(f"shell:{user}", OperatorRole.ADMINISTRATOR)


def command_admin(site: Site) -> Admin:
    """An `Admin` for a command or a script, whose bus has yet to be entered."""
    bus = site.command_bus()
    role = bus.identity.held_to
    return Admin(bus, site.settings, Operator(bus.identity.key_name, role) if role else shell_operator())


@contextmanager
def administer(site: Site) -> Iterator[Admin]:
    admin = command_admin(site)
    with admin.bus:
        admin.bus.wait_connected()
        yield admin
