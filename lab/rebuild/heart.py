"""Rebuilds the whitening that ECG or pulse ships with: `python -m doorward.lab.rebuild.heart MODALITY DATA`.

DATA is the folder of public data sets. Each has a folder of recordings for each person.
"""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from doorward.lab.evaluation.datasets import scan
from doorward.lab.rebuild.heart_sensors import Change, band, faster, noise, sampled_at, unchanged
from doorward.shared.readers.recordings import read_signal
from doorward.shared.samples import Refusal, Signal
from doorward.shared.signals.matching import BeatAlgorithm, MeanBeat
from doorward.shared.site.plugins import load_algorithm

Person = dict[str, Signal]
"""Their recordings, by path within the set."""
Variation = Sequence[Change]
"""Makes one more person of a real one, with each recording in each of these forms.

The whitening learns to overlook what differs within a variation, such as noise. A filter has a variation to
itself, since a person meets one sensor: it teaches how alike that sensor makes strangers.
"""


class Source(NamedTuple):
    folder: str
    variations: Sequence[Variation] = ([unchanged],)
    rate_hz: float | None = None


_ECG_VARIATIONS = (
    [unchanged],
    [unchanged],
    [unchanged, noise(0.35, 30)],
    [unchanged, faster(0.95), faster(1.05)],
    [unchanged, sampled_at(100)],
    [band(0.5, 40)],
    [band(2, 20)],
)
_PULSE_NOISES = (unchanged, noise(0.15, 10), noise(0.3, 1), sampled_at(25))
_PULSE_VARIATIONS = (
    [unchanged],
    _PULSE_NOISES,
    _PULSE_NOISES,
    [unchanged, faster(0.92), faster(1.08)],
    [sampled_at(25)],
    *([band(*hz)] for hz in ((0.3, 3), (0.7, 5), (1.2, 12), (1.5, 3.4))),
    *([band(*hz, order=2)] for hz in ((0.5, 4), (0.2, 8))),
)
SOURCES: Mapping[str, Sequence[Source]] = {
    # A set weighs as much as it has variations. Heartprint is of thumbs and spans weeks, as a door's samples do.
    "ecg": (
        Source("ecg/heartprint", _ECG_VARIATIONS, 250),
        Source("ecg/ecg_id"),
        Source("pulse/bidmc", [[unchanged]] * 3),
    ),
    "pulse": (Source("pulse/bidmc", _PULSE_VARIATIONS),),
}


def read_people(data: Path, source: Source, modality: str) -> list[Person]:
    found = scan(data / source.folder, modality)
    people: dict[str, Person] = {}
    for owner, name in zip(found.owners, found.files, strict=True):
        people.setdefault(owner, {})[name] = read_signal(found.root / name, modality, source.rate_hz, None)
    return list(people.values())


def varied(algorithm: BeatAlgorithm, source: Source, person: Person) -> list[list[MeanBeat]]:
    """One person's templates in each of the source's variations."""
    templates: dict[Change, list[MeanBeat]] = {one: [] for forms in source.variations for one in forms}
    for change, found in templates.items():
        for recording in person.values():
            with suppress(Refusal):
                found.append(algorithm.extract(change(recording)))
    return [[one for change in forms for one in templates[change]] for forms in source.variations]


def load_beats(modality: str) -> BeatAlgorithm:
    algorithm = load_algorithm(modality, "beats")
    assert isinstance(algorithm, BeatAlgorithm)
    return algorithm


def rebuild(modality: str, data: Path) -> None:
    algorithm = load_beats(modality)
    people = [
        templates
        for source in SOURCES[modality]
        for person in read_people(data, source, modality)
        for templates in varied(algorithm, source, person)
    ]
    np.savez_compressed(algorithm.shipped, allow_pickle=False, **algorithm.learn_for_any_sensor(people))


if __name__ == "__main__":
    rebuild(sys.argv[1], Path(sys.argv[2]))
