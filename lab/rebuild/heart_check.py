"""Tests the way in which the heart's whitenings are learned, on what was left out of the learning.

Run `python -m doorward.lab.rebuild.heart_check MODALITY DATA`. ECG leaves out each data set in turn. Pulse has
one set, so it leaves out a fifth of the people in turn, and tests them through imitated sensors of other kinds.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from doorward.lab.evaluation.pair_lists import read_pairs_csv
from doorward.lab.evaluation.protocols import all_pairs
from doorward.lab.evaluation.rates import REFUSED, Curve, Floats
from doorward.lab.rebuild.heart import SOURCES, Person, load_beats, read_people, varied
from doorward.lab.rebuild.heart_sensors import UNSEEN_PULSE_SENSORS, Change, unchanged
from doorward.shared.samples import Refusal
from doorward.shared.signals.matching import BeatAlgorithm

_FOLDS = 5
_EVIDENCES = (1, 2, 3)


def left_out_sets(algorithm: BeatAlgorithm, data: Path) -> Iterator[tuple[str, Curve]]:
    sets = {source.folder: read_people(data, source, "ecg") for source in SOURCES["ecg"]}
    training = [
        (source.folder, templates)
        for source in SOURCES["ecg"]
        for person in sets[source.folder]
        for templates in varied(algorithm, source, person)
    ]
    for name, people in sets.items():
        algorithm.learned = algorithm.learn_for_any_sensor(
            [templates for folder, templates in training if folder != name]
        )
        listed = data / name / "pairs.csv"  # Heartprint's has no pairs of one sitting, which are far easier.
        yield name, Curve(*_scores(algorithm, people, unchanged, listed if listed.exists() else None))


def left_out_sensors(algorithm: BeatAlgorithm, data: Path) -> Iterator[tuple[str, Curve]]:
    [source] = SOURCES["pulse"]
    people = read_people(data, source, "pulse")
    training = [varied(algorithm, source, person) for person in people]
    learned = [
        algorithm.learn_for_any_sensor(
            [one for n, forms in enumerate(training) if n % _FOLDS != fold for one in forms]
        )
        for fold in range(_FOLDS)
    ]
    for name, sensor in {"as recorded": unchanged, **UNSEEN_PULSE_SENSORS}.items():
        scores = []
        for fold in range(_FOLDS):
            algorithm.learned = learned[fold]
            scores.append(_scores(algorithm, people[fold::_FOLDS], sensor))
        yield name, Curve(*map(np.concatenate, zip(*scores, strict=True)))


def _scores(
    algorithm: BeatAlgorithm, people: Sequence[Person], sensor: Change, listed: Path | None = None
) -> tuple[Floats, Floats]:
    """The genuine and the impostor scores of the `listed` pairs, or else of all. A refusal counts as an error."""
    recordings = {name: recording for person in people for name, recording in person.items()}
    if listed:
        dataset, pairs = read_pairs_csv(listed)
        recordings = {name: recordings[name] for name in dataset.files}
    else:
        pairs = all_pairs(np.repeat(np.arange(len(people), dtype=np.int32), [len(one) for one in people]))
    templates = {}
    for number, recording in enumerate(recordings.values()):
        with suppress(Refusal):
            templates[number] = algorithm.extract(sensor(recording))
    search = algorithm.index(list(templates.values()))
    table = np.full((len(recordings), len(recordings)), REFUSED)
    table[np.ix_(list(templates), list(templates))] = [search(probe) for probe in templates.values()]
    scores = table[pairs.probe, pairs.enrol]
    return scores[pairs.same], scores[~pairs.same]


def check(modality: str, data: Path) -> None:
    algorithm = load_beats(modality)
    for name, curve in {"ecg": left_out_sets, "pulse": left_out_sensors}[modality](algorithm, data):
        evidence = algorithm.calibration.evidence(curve.impostor)
        boldness = max(np.mean(evidence >= level) * 10**level for level in _EVIDENCES)
        eer = curve.equal_error().mean_error
        print(f"{name}: EER {eer:.1%}; false matches are at most {boldness:.2f} of those stated")


if __name__ == "__main__":
    check(sys.argv[1], Path(sys.argv[2]))
