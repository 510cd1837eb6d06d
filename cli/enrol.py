"""Enrols a person from files or from a door's sensors."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doorward.cli.options import SITE, DoorName, SiteFolder
from doorward.cli.output import quiet_logs

if TYPE_CHECKING:
    from doorward.shared.admin import Admin, Taken
    from doorward.shared.files import Hints

REFUSALS_ALLOWED = 5


def enrol(
    person: Annotated[str, typer.Argument(help="An identifier, such as a badge number.")],
    samples: Annotated[
        list[str] | None,
        typer.Argument(
            help="Each modality, then its files: `fingerprint a.png b.png face c.jpg`. A modality with no files is"
            " taken from the door's sensor. With none, all that the door uses are."
        ),
    ] = None,
    name: str | None = None,
    consent: Annotated[bool, typer.Option("--consent", help="The person has agreed; do not ask.")] = False,
    count: Annotated[int, typer.Option(min=1, max=10, help="Samples to take from each sensor.")] = 3,
    stand_in: Annotated[
        list[str] | None,
        typer.Option(help="Such as vein=fingerprint, for a worn finger.", metavar="NEW=USUAL"),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace what they have enrolled.")] = False,
    allow_lookalike: Annotated[bool, typer.Option("--allow-lookalike", help="For a twin.")] = False,
    dpi: Annotated[float, typer.Option(min=100, help="Of fingerprint files.")] = 500,
    rate: Annotated[float | None, typer.Option(min=1, help="In Hz, of signal files that do not say.")] = None,
    channel: Annotated[str | None, typer.Option(help="Of signal files that have several.")] = None,
    door: DoorName = None,
    folder: SiteFolder = SITE,
) -> None:
    """Enrol a person, once for all doors."""
    import asyncio

    from doorward.bus.procedures import Who
    from doorward.shared.admin import CONSENT, administer
    from doorward.shared.files import Hints
    from doorward.shared.site import Site

    quiet_logs()
    site, person = Site(folder), Who(id=person).id
    files = _by_modality(samples or site.settings.doors[site.door(door)].wired, site.settings.modalities)
    stand_ins = _stand_ins(stand_in or [], list(files), site.settings.modalities)
    if not consent:
        typer.confirm(f'"{CONSENT}"\nDoes {name or person} agree?', abort=True)

    async def run(admin: "Admin") -> None:
        taken = {
            modality: [await _from_file(admin, modality, path, Hints(dpi, rate, channel)) for path in paths]
            or await from_sensor(admin, modality, site.door(door), count)
            for modality, paths in files.items()
        }
        await admin.enrol(
            person,
            taken,
            operator=getpass.getuser(),
            name=name,
            stand_ins=stand_ins,
            replace=replace,
            allow_lookalike=allow_lookalike,
        )
        print(
            f"Enrolled {person}: " + ", ".join(f"{modality} x{len(many)}" for modality, many in taken.items())
        )

    with administer(site) as admin:
        asyncio.run(run(admin))


def _by_modality(words: list[str], modalities: list[str]) -> dict[str, list[Path]]:
    from doorward.bus.errors import Problem
    from doorward.bus.records import MAX_SAMPLES

    files: dict[str, list[Path]] = {}
    current = None
    for word in words:
        if word.lower() in modalities:
            current = files.setdefault(word.lower(), [])
        elif current is None:
            raise Problem(f"name a modality before {word!r}: this site has {', '.join(modalities)}")
        elif len(current) == MAX_SAMPLES:
            raise Problem(f"a modality takes at most {MAX_SAMPLES} samples")
        else:
            current.append(Path(word))
    return files


def _stand_ins(choices: list[str], enrolling: list[str], modalities: list[str]) -> dict[str, str]:
    from doorward.bus.errors import Problem

    pairs = {new: usual for new, _, usual in (choice.lower().partition("=") for choice in choices)}
    if unused := [name for pair in pairs.items() for name in pair if name and name not in modalities]:
        raise Problem(f"no door of this site uses {unused[0]}; it has {', '.join(modalities)}")
    if not (set(pairs) <= set(enrolling) and all(pairs.values())):
        raise Problem(
            "--stand-in takes a modality being enrolled and the one it replaces, as vein=fingerprint"
        )
    return pairs


async def _from_file(admin: "Admin", modality: str, path: Path, hints: "Hints") -> "Taken":
    from doorward.shared.files import read_sample
    from doorward.shared.frames import to_frame
    from doorward.shared.samples import Refusal

    frame = to_frame(read_sample(path, modality, hints))
    try:
        return await admin.take(modality, [frame], live=False)
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None


async def from_sensor(admin: "Admin", modality: str, door: str, count: int) -> list["Taken"]:
    from doorward.shared.samples import Refusal

    taken: list[Taken] = []
    for _ in range(count + REFUSALS_ALLOWED):
        print(f"Present {modality} {len(taken) + 1} of {count} at door {door}...", flush=True)
        try:
            taken.append(await admin.take_live(door, modality))
        except Refusal as refusal:
            print(f"  Not usable: {refusal}")
        if len(taken) == count:
            return taken
    raise Refusal(f"too many {modality} samples were not usable; nobody was enrolled")
