"""Writes generated people as a data set, for a class that has none of its own."""

from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image

from doorward.bus.errors import Problem, cause_of
from doorward.lab.evaluation.workers import run_jobs
from doorward.lab.people import faces
from doorward.lab.people.generators import GENERATORS
from doorward.shared.readers.writers import write_signal
from doorward.shared.samples import Image, Sample, Signal

VEIN_SHARE = 0.025
"""A frame's deviation is that of a hand against the dark, far above the contrast of its veins."""


def write_people(modality: str, folder: Path, people: int, samples: int, noise: float = 0) -> int:
    """Writes a folder of samples per person. Gives the number of people, which the portraits limit for faces."""
    if modality not in GENERATORS:
        raise Problem(f"cannot generate {modality!r}; choose from {', '.join(GENERATORS)}")
    people = min(people, faces.PORTRAITS) if modality == "face" else people
    jobs = [(person, impression) for person in range(people) for impression in range(samples)]
    try:
        if folder.exists() and any(folder.iterdir()):
            raise Problem(f"{folder}: not empty; name a new folder")
        for _ in run_jobs(partial(_write, modality, folder, noise), jobs, len(jobs), "generating"):
            pass
    except OSError as error:
        raise Problem(f"{folder}: {cause_of(error)}") from error
    return people


def _noisy(sample: Sample, noise: float, random: np.random.Generator) -> Sample:
    """`noise` is relative to the sample's own standard deviation."""
    if not noise:
        return sample
    clean = sample.values if isinstance(sample, Signal) else sample.pixels
    noisy = clean + random.normal(0, noise * clean.std(), clean.shape)
    if isinstance(sample, Signal):
        return Signal(noisy.astype(np.float32), sample.rate_hz)
    return Image(noisy.clip(0, 255).astype(np.uint8), sample.dpi)


def _write(modality: str, folder: Path, noise: float, job: tuple[int, int]) -> None:
    person, impression = job
    noise *= VEIN_SHARE if modality == "vein" else 1
    sample = _noisy(GENERATORS[modality](person, impression), noise, np.random.default_rng(job))
    path = folder / f"p{person + 1:02}" / str(impression + 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(sample, Signal):
        write_signal(path.with_suffix(".csv"), sample, modality)
    else:
        rgb = sample.pixels[..., ::-1] if sample.pixels.ndim == 3 else sample.pixels
        PIL.Image.fromarray(rgb).save(path.with_suffix(".png"), compress_level=1)
