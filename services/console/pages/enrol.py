"""Enrolment: consent, then samples from a door, this browser's camera or files, then a test attempt."""

import asyncio
import time
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel

from doorward.bus import procedures as p
from doorward.bus.errors import Problem
from doorward.bus.messages import Frame, Guidance
from doorward.bus.permissions import TO_TRIGGER
from doorward.bus.procedures import SampleVerdict
from doorward.bus.records import DURESS
from doorward.services.console.bursts import CAMERA_MODALITIES, Bursts, judge
from doorward.services.console.credentials import Notice
from doorward.services.console.drafts import Draft, Sample, decode_file, with_notes
from doorward.services.console.guard import UPLOAD_BYTES
from doorward.services.console.routes import needs
from doorward.services.console.thumbnails import thumbnail
from doorward.services.console.web import Field, TheConsole, Ticked, go, link, page
from doorward.shared.readers.samples import SIGNAL_MODALITIES, Hints
from doorward.shared.samples import Refusal
from doorward.shared.sensing.tones import TONES_HZ
from doorward.shared.site import people
from doorward.shared.site.admin import CONSENT
from doorward.shared.site.usable_doors import ask_door_uses

ADVISED_SAMPLES = 3
HINT_FIELDS = {"--rate": "“Rate in Hz”, under “About the files”", "--channel": "“Channel”"}

router = APIRouter(prefix="/enrol")


class Listed(BaseModel):
    number: int
    label: str
    part: str | None
    notes: Sequence[str]
    verdict: SampleVerdict


class Progress(BaseModel):
    samples: list[Listed]
    taken: int | None = None
    """The number of the one that this request added."""
    refusal: str | None = None
    thumbnail: str | None = None
    """Of what this request added or refused."""
    guidance: Guidance | None = None


async def _draft(console: TheConsole, draft: str) -> Draft:
    if not (found := console.drafts.get(draft)):
        raise Problem("this enrolment has ended or run out of time; start it again")
    return found


async def _modality(console: TheConsole, modality: str) -> str:
    if modality not in console.settings.modalities:
        raise Problem(f"no door of this site uses {modality}")
    return modality


TheDraft = Annotated[Draft, Depends(_draft)]


@dataclass
class Panel:
    """One modality of an enrolment, with the choices that its page holds now."""

    console: TheConsole
    held: TheDraft
    modality: Annotated[str, Depends(_modality)]
    part: Annotated[str, Query(max_length=40)] = ""
    lookalike: bool = False

    def progress(self, **news: Any) -> Progress:
        samples = self.held.samples.get(self.modality, [])
        return Progress(samples=[Listed.model_validate(one, from_attributes=True) for one in samples], **news)

    async def judged(self, **news: Any) -> Progress:
        await self.held.judge(self.console.admin, self.modality, allow_lookalike=self.lookalike)
        return self.progress(**news)

    async def keep(
        self, label: str, taking: Awaitable[Sequence[Frame]], *, live: bool, notes: Sequence[str] = ()
    ) -> Progress:
        """Adds what `taking` gives as a sample. `notes` may be filled meanwhile."""
        part, picture = " ".join(self.part.lower().split()) or None, None
        try:
            frames = await taking
            picture = await asyncio.to_thread(thumbnail, frames[-1])
            taken = await self.console.admin.extract(self.modality, frames, live=live)
        except Refusal as refusal:
            return self.progress(refusal=with_notes(refusal, notes), thumbnail=picture)
        sample = Sample(label, part, taken, notes)
        self.held.add(self.modality, sample)
        return await self.judged(taken=sample.number, thumbnail=picture)


ThePanel = Annotated[Panel, Depends()]


@router.get("")
@needs(p.ENROL)
async def consent_page(request: Request, console: TheConsole, id: str, key: str | None = None) -> Response:
    if not console.settings.modalities:
        raise Problem(
            "no door of this site takes samples, so nobody needs to enrol; add a card on their page"
        )
    return page(request, "consent.html", profile=await console.profile(id, key), statement=CONSENT)


@router.post("")
@needs(p.ENROL)
async def consent(
    request: Request, console: TheConsole, id: Field, key: Field, agreed: Ticked = False
) -> Response:
    if not agreed:
        raise Problem("nobody is enrolled without their consent")
    draft = console.drafts.add(Draft(await console.profile(id, key)))
    return go(request, link("/enrol/samples", draft=draft))


@router.get("/samples")
@needs(p.ENROL)
async def samples_page(request: Request, console: TheConsole, held: TheDraft, draft: str) -> Response:
    held.bursts.clear()  # Left by a page that was closed with its camera on.
    progress = {m: Panel(console, held, m).progress().model_dump_json() for m in console.settings.modalities}
    return page(
        request,
        "samples.html",
        draft=draft,
        profile=held.profile,
        progress=progress,
        advised=ADVISED_SAMPLES,
        most_bytes=UPLOAD_BYTES,
        duress=DURESS,
        cameras=CAMERA_MODALITIES,
        signals=SIGNAL_MODALITIES,
        tones=TONES_HZ,
    )


@router.post("/sensor")
@needs(p.ENROL)
async def from_sensor(console: TheConsole, panel: ThePanel, door: str) -> Progress:
    taking = console.admin.capture(console.door(door), panel.modality)
    return await panel.keep(f"Sensor at {door}", taking, live=True)


@router.post("/frame")
@needs(p.ENROL)
async def from_camera(request: Request, console: TheConsole, draft: TheDraft, panel: ThePanel) -> Progress:
    modality, jpeg = panel.modality, await request.body()
    judged = await asyncio.get_running_loop().run_in_executor(console.frame_workers, judge, modality, jpeg)
    bursts = draft.bursts.setdefault(modality, Bursts())
    bursts.add(judged, time.monotonic())
    if not bursts.is_due(time.monotonic()):
        return panel.progress(guidance=judged.guidance)
    del draft.bursts[modality]
    return await panel.keep("This device's camera", asyncio.to_thread(bursts.best), live=True)


@router.post("/camera-off", status_code=204)
@needs(p.ENROL)
async def forget_frames(draft: TheDraft) -> None:
    draft.bursts.clear()


@router.post("/file")
@needs(p.ENROL)
async def from_file(
    request: Request,
    console: TheConsole,
    panel: ThePanel,
    name: Annotated[str, Query(max_length=255)] = "A file",
    dpi: Annotated[float | None, Query(ge=100, le=4000)] = None,
    rate_hz: Annotated[float | None, Query(ge=1, le=100_000)] = None,
    channel: str | None = None,
) -> Progress:
    """Adds a sample from a file. The body is the file itself: a multipart form would be spooled to disk."""
    notes: list[str] = []

    async def read() -> list[Frame]:
        data, hints = await request.body(), Hints(dpi, rate_hz, channel, notes.append)
        return [await asyncio.to_thread(decode_file, data, panel.modality, hints, HINT_FIELDS)]

    return await panel.keep(name, read(), live=False, notes=notes)


@router.post("/judge")
@needs(p.ENROL)
async def judge_again(panel: ThePanel) -> Progress:
    return await panel.judged()


@router.post("/clear")
@needs(p.ENROL)
async def clear(panel: ThePanel, number: int | None = None) -> Progress:
    panel.held.remove(panel.modality, number)
    return await panel.judged()


@router.post("/finish")
@needs(p.ENROL)
async def finish(
    request: Request,
    console: TheConsole,
    held: TheDraft,
    draft: str,
    replace: Ticked = False,
    lookalike: Ticked = False,
) -> Response:
    person, form = held.profile.person, await request.form()
    stand_ins = {m: str(usual) for m in held.samples if (usual := form.get(f"stand-in-{m}"))}
    await held.finish(console.admin, stand_ins, replace=replace, allow_lookalike=lookalike)
    console.drafts.remove(draft)
    return go(request, link("/enrol/test", id=person.id), f"Enrolled {person.name}.")


@router.post("/cancel")
@needs(p.ENROL)
async def cancel(request: Request, console: TheConsole, held: TheDraft, draft: str) -> Response:
    console.drafts.remove(draft)
    return go(request, link("/person", id=held.profile.person.id), "Nothing was enrolled.")


@router.get("/test")
@needs(p.ENROL)
async def test_page(request: Request, console: TheConsole, id: str) -> Response:
    profile = await console.profile(id)
    return page(request, "test.html", person=profile.person, uses=await ask_door_uses(console.admin, profile))


@router.post("/test")
@needs(TO_TRIGGER["entry"])
async def test(request: Request, console: TheConsole, id: Field, door: Field) -> Response:
    person = (await console.profile(id)).person
    decision = await people.try_at(console.admin, console.door(door))
    who = f"Recognised as {decision.name}" if decision.person else "Not recognised"
    outcome = "let in" if decision.outcome == "accept" else f"refused: {decision.reason}"
    evidence = ", ".join(f"{modality} {value:.1f}" for modality, value in decision.evidence.items())
    good = decision.outcome == "accept" and decision.person == person.id
    notice = Notice(f"{who}, and {outcome}. Evidence: {evidence or 'none'}.", good=good)
    return go(request, link("/enrol/test", id=id), notice)
