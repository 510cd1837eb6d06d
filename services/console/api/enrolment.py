"""Enrolment from files, which come in base64 and never reach a disk."""

import asyncio
import base64
from typing import Annotated, Self

from pydantic import Field

from doorward.bus import procedures as p
from doorward.bus.errors import Problem
from doorward.bus.messages import Slug, Text
from doorward.bus.records import MAX_SAMPLES, Consent, Enrolled, Label, Profile
from doorward.services.console.api.bodies import Answer, Body
from doorward.services.console.api.limits import SAMPLES_BYTES
from doorward.services.console.api.paths import PERSON
from doorward.services.console.api.routes import new_router, takes_up_to
from doorward.services.console.drafts import Draft, Sample, decode_file, with_notes
from doorward.services.console.routes import needs
from doorward.services.console.web import TheConsole
from doorward.shared.readers.samples import Hints
from doorward.shared.site.admin import CONSENT, Admin
from doorward.shared.site.settings import require_modality
from doorward.shared.site.usable_doors import DoorUse, ask_door_uses

HINT_FIELDS = {"--rate": "`rate_hz`", "--channel": "`channel`"}

router = new_router("Enrolment")


class SampleFile(Body):
    modality: Slug
    data: str = Field(repr=False)
    """The file, in base64."""
    part: Label | None = None
    """The name of a further finger or hand. One named `duress` raises a silent alarm."""
    dpi: Annotated[float, Field(ge=100, le=4000)] | None = None
    """Of a fingerprint. Without it, the file's own tag counts, or else 500."""
    rate_hz: Annotated[float, Field(ge=1, le=100_000)] | None = None
    """Of a signal whose file does not say."""
    channel: Text | None = None


class NewEnrolment(Body):
    consent: bool = Field(description=f'It must be true: the person has agreed to this. "{CONSENT}"')
    samples: list[SampleFile] = Field(min_length=1, max_length=5 * MAX_SAMPLES, fail_fast=True)
    replace: bool = False
    """Replace what they have of these modalities."""
    allow_lookalike: bool = False
    """For a twin."""


class Enrolment(Answer):
    enrolled: dict[str, Enrolled]
    """By modality."""
    consent: Consent | None
    doors: list[DoorUse]
    """Whether they can now use each door, with how, or why not."""

    @classmethod
    async def of(cls, admin: Admin, profile: Profile, **more: object) -> Self:
        doors = await ask_door_uses(admin, profile)
        return cls(enrolled=profile.enrolled, consent=profile.consent, doors=doors, **more)


class EnrolmentMade(Enrolment):
    notes: list[str]
    """How a file was read, where that could surprise: a print's resolution, or a recording's channel."""


@router.get(f"{PERSON}/enrolment")
@needs(p.GET_PERSON)
async def get_enrolment(console: TheConsole, id: Label) -> Enrolment:
    return await Enrolment.of(console.admin, await console.profile(id))


@router.post(f"{PERSON}/enrolment", status_code=201)
@needs(p.ENROL)
@takes_up_to(SAMPLES_BYTES)
async def enrol(console: TheConsole, id: Label, new: NewEnrolment) -> EnrolmentMade:
    """Enrols a person from files. If any is unusable, disagrees or is somebody else's, nothing is stored."""
    if not new.consent:
        raise Problem("nobody is enrolled without their consent")
    draft = Draft(await console.profile(id))
    for number, file in enumerate(new.samples):
        require_modality(file.modality, console.settings.modalities)
        draft.add(file.modality, await _sample(console, file, f"samples.{number}"))
    await draft.finish(console.admin, {}, replace=new.replace, allow_lookalike=new.allow_lookalike)
    notes = [f"{one.label}: {note}" for held in draft.samples.values() for one in held for note in one.notes]
    return await EnrolmentMade.of(console.admin, await console.profile(id, draft.profile.key), notes=notes)


async def _sample(console: TheConsole, file: SampleFile, label: str) -> Sample:
    try:
        data = base64.b64decode("".join(file.data.split()), validate=True)
    except ValueError:
        raise Problem(f"{label}: its data is not base64") from None
    notes: list[str] = []
    try:
        hints = Hints(file.dpi, file.rate_hz, file.channel, notes.append)
        frame = await asyncio.to_thread(decode_file, data, file.modality, hints, HINT_FIELDS)
        taken = await console.admin.extract(file.modality, [frame], live=False)
    except Problem as problem:
        raise type(problem)(f"{label}: {with_notes(problem, notes)}") from None
    return Sample(label, file.part and file.part.lower(), taken, notes)
