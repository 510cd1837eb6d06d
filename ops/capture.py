"""Takes one sample from a door's sensor and saves it, for teaching."""

import asyncio
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import PIL.Image

from doorward.bus.errors import Problem
from doorward.bus.topics import CARD
from doorward.ops.doctor.statuses import listen
from doorward.ops.placement import is_bundle, local_identities
from doorward.shared.readers.samples import SIGNAL_MODALITIES
from doorward.shared.samples import Sample, Signal
from doorward.shared.sensing.frames import from_frame
from doorward.shared.sensing.runner import is_shorter, make_source
from doorward.shared.site.admin import administer
from doorward.shared.site.folder import Site
from doorward.shared.site.health_check import probe, probe_address
from doorward.shared.source import Source

PICTURE_SUFFIXES = (".png", ".bmp")
TEXT_SUFFIXES = (".csv", ".txt")
PATIENCE_S = 30.0
TO_SPARE_S = 3.0


def check_target(path: Path, modality: str) -> None:
    """Checks that a sample can be saved at `path`, before anybody is asked to present anything."""
    if modality == CARD:
        raise Problem(
            "a card's number is never saved to a file; present the card from its holder's page instead"
        )
    suffixes = TEXT_SUFFIXES if modality in SIGNAL_MODALITIES else PICTURE_SUFFIXES
    if path.suffix.lower() not in suffixes:
        raise Problem(f"{path}: a {modality} sample is saved as {' or '.join(suffixes)}")
    if path.exists():
        raise Problem(f"{path} exists; choose another name")
    if not path.parent.is_dir():
        raise Problem(f"{path.parent}: no such folder")


def take_sample(site: Site, door: str, modality: str, seconds: float, say: Callable[[str], None]) -> Sample:
    """Takes a sample through the sensor's service if that runs, since it holds the device; else from the device."""
    identity = next((one for one in site.door_identities(door) if modality in one.modalities), None)
    if identity is None:
        wired = ", ".join(site.settings.doors[door].wired)
        raise Problem(f"door {door} has no {modality} sensor; it has {wired}")
    prompt = f"Present {modality} at door {door}..."
    is_running = probe(probe_address(site.folder, identity.name, door)) is not None
    if is_running and is_bundle(site):
        raise Problem(f"{identity.service} holds the device; stop it, or run this where the site was made")
    if is_running or identity not in local_identities(site) or _is_heard(site, identity.service, door):
        most_s = site.settings.doors[door].time_allowed_s - TO_SPARE_S
        if modality in SIGNAL_MODALITIES and seconds > most_s:
            raise Problem(f"an attempt at door {door} has time for --seconds {most_s:g}; raise its attempt_s")
        with administer(site) as admin:
            say(prompt)
            return from_frame(asyncio.run(admin.capture(door, modality, seconds))[-1])
    with closing(make_source(site, door, modality)) as source:
        source.open()
        say(prompt)
        return wait_for_sample(source, seconds)


def _is_heard(site: Site, service: str, door: str) -> bool:
    """It may run in a container, where a probe does not reach."""
    with suppress(Problem):
        return not is_bundle(site) and listen(site, [(service, door)])[service, door].state != "offline"
    return False


def wait_for_sample(source: Source[Any], seconds: float) -> Sample:
    give_up_at = time.monotonic() + PATIENCE_S + seconds
    while time.monotonic() < give_up_at:
        if source.sense():
            sample = source.capture()[-1]
            if not (source.can_retry and is_shorter(sample, seconds)):
                return sample
        time.sleep(source.poll_s)
    raise Problem(f"nothing was presented to the {source.modality} sensor in time")


def save_sample(path: Path, sample: Sample, modality: str) -> str:
    """Saves a sample in a new private file. Gives what somebody who uses the file must know of it."""
    path.touch(0o600, exist_ok=False)
    try:
        return _write(path, sample, modality)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _write(path: Path, sample: Sample, modality: str) -> str:
    if isinstance(sample, Signal):
        from doorward.shared.readers.writers import write_signal

        write_signal(path, sample, modality)
        return f"{len(sample.values) / sample.rate_hz:.1f} s at {sample.rate_hz:g} Hz"
    picture = PIL.Image.fromarray(sample.pixels if sample.pixels.ndim == 2 else sample.pixels[..., ::-1])
    size = f"{picture.width} x {picture.height} pixels"
    if modality != "fingerprint":
        picture.save(path)
        return size
    picture.save(path, dpi=(sample.dpi, sample.dpi))
    return f"{size} at {sample.dpi:g} dpi; give --dpi {sample.dpi:g} to compare, evaluate and enrol"
