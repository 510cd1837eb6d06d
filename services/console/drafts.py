"""An enrolment under way: the templates taken so far, and what the registry says of each."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from doorward.bus.errors import Problem
from doorward.bus.messages import Frame
from doorward.bus.procedures import RecordId, SampleVerdict
from doorward.bus.records import MAX_SAMPLES, Profile
from doorward.services.console.bursts import Bursts
from doorward.shared.readers.pictures import decode_image, decode_print
from doorward.shared.readers.samples import SIGNAL_MODALITIES, Hints, read_sample
from doorward.shared.samples import Refusal
from doorward.shared.sensing.frames import to_frame
from doorward.shared.site.admin import Admin, TemplatesByAlgorithm

_UNCHECKED = SampleVerdict(kind="unsettled", reason="not checked yet")
_numbers = count(1)


@dataclass
class Sample:
    label: str
    """Its file's name, or where it was taken."""
    part: str | None
    taken: TemplatesByAlgorithm
    notes: Sequence[str] = ()
    """How its file was read, where that could surprise."""
    verdict: SampleVerdict = _UNCHECKED
    number: int = field(default_factory=lambda: next(_numbers))


@dataclass
class Draft:
    """One person's unfinished enrolment. It holds templates, and a camera's last few frames."""

    profile: Profile
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    bursts: dict[str, Bursts] = field(default_factory=dict)

    def add(self, modality: str, sample: Sample) -> None:
        held = self.samples.setdefault(modality, [])
        if len(held) == MAX_SAMPLES:
            raise Problem(f"a modality takes at most {MAX_SAMPLES} samples; remove one first")
        held.append(sample)

    def remove(self, modality: str, number: int | None) -> None:
        """Removes one sample, or with no `number` all of this modality's."""
        self.samples[modality] = [s for s in self.samples.get(modality, []) if number not in (None, s.number)]

    async def judge(self, admin: Admin, modality: str, *, allow_lookalike: bool) -> None:
        """Gets the registry's verdict on each sample, by finger or hand. One more sample may change them all."""
        held = list(self.samples.get(modality, []))
        who = RecordId(id=self.profile.person.id, key=self.profile.key)
        for part in {sample.part for sample in held}:
            same = [sample for sample in held if sample.part == part]
            taken = [sample.taken for sample in same]
            verdicts = await admin.judge(who, modality, taken, allow_lookalike=allow_lookalike)
            for sample, verdict in zip(same, verdicts, strict=True):
                sample.verdict = verdict

    async def finish(
        self, admin: Admin, stand_ins: dict[str, str], *, replace: bool, allow_lookalike: bool
    ) -> None:
        held = {modality: list(samples) for modality, samples in self.samples.items() if samples}
        if not held:
            raise Problem("take at least one sample first")
        for modality, samples in held.items():
            await self.judge(admin, modality, allow_lookalike=allow_lookalike)  # To name the sample at fault.
            if faulty := [sample for sample in samples if sample.verdict.is_fault]:
                worst = max(faulty, key=lambda sample: sample.verdict.kind == "taken")
                for_twins = ". For a twin, allow a lookalike" * (worst.verdict.kind == "taken")
                raise Problem(
                    f"{modality}, {worst.label}: {worst.verdict.reason}."
                    f" Remove what is not {self.profile.person.name}'s, and take another{for_twins}"
                )
        await admin.enrol(
            self.profile.person.id,
            {modality: [sample.taken for sample in samples] for modality, samples in held.items()},
            parts={modality: [sample.part for sample in samples] for modality, samples in held.items()},
            stand_ins={modality: usual for modality, usual in stand_ins.items() if modality in held},
            key=self.profile.key,
            replace=replace,
            allow_lookalike=allow_lookalike,
        )


def decode_file(data: bytes, modality: str, hints: Hints, fields: Mapping[str, str]) -> Frame:
    """Reads an uploaded picture or recording. A refusal names `fields` in place of the command line's options."""
    if modality == "fingerprint":
        return to_frame(decode_print(data, hints.dpi, hints.tell))
    if modality not in SIGNAL_MODALITIES:
        return to_frame(decode_image(data))
    # The reader wants a path, and a sample must not reach a disk.
    with os.fdopen(os.memfd_create("sample"), "wb") as file:
        file.write(data)
        file.flush()
        path = Path(f"/dev/fd/{file.fileno()}")
        if tell := hints.tell:
            hints = replace(hints, tell=lambda note: tell(note.removeprefix(f"{path}: ")))
        try:
            return to_frame(read_sample(path, modality, hints))
        except Refusal as refusal:
            text = str(refusal).removeprefix(f"{path}: ")
            raise Refusal(re.sub("|".join(fields), lambda option: fields[option[0]], text)) from None


def with_notes(problem: Problem, notes: Sequence[str]) -> str:
    """Why a file was refused, and how it was read, which may be the cause."""
    return str(problem) + "".join(f" ({note})" for note in notes)
