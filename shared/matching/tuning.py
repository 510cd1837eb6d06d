"""A site's own calibration of an algorithm, which `doorward calibrate` writes."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from doorward.bus.errors import Problem
from doorward.bus.stored import read_stored, write_stored
from doorward.shared.algorithm import AnyAlgorithm
from doorward.shared.calibration import Calibration
from doorward.shared.matching.templates import pack_template, unpack_arrays
from doorward.shared.site import plugins
from doorward.shared.site.folder import Site


class Tuning(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format: Literal[1] = 1
    version: int
    """Of the algorithm's templates."""
    scoring: int = 1
    """Of the algorithm's scores. Release 0.1.0 did not store it."""
    knots: tuple[tuple[float, float], ...]
    learned: dict[str, bytes] = {}


def save_tuning(site: Site, modality: str, algorithm: AnyAlgorithm) -> None:
    learned = {name: pack_template([array]) for name, array in algorithm.learned.items()}
    tuning = Tuning(
        version=algorithm.version,
        scoring=algorithm.scoring,
        knots=algorithm.calibration.knots,
        learned=learned,
    )
    write_stored(site.tuning_path(modality, algorithm.name), tuning, mode=0o644)


def tuned_algorithm(site: Site, modality: str, name: str) -> AnyAlgorithm:
    """Loads an algorithm with the site's calibration. One for another scoring can only make it stricter."""
    algorithm = plugins.load_algorithm(modality, name)
    path = site.tuning_path(modality, algorithm.name)
    if site.has_tuning(modality, algorithm.name):
        tuning = read_stored(path, Tuning)
        if tuning.version != algorithm.version:
            raise Problem(
                f"{path}: made for another version of {name}; delete it, or run `doorward calibrate`"
            )
        stored, is_current = Calibration(tuning.knots), tuning.scoring == algorithm.scoring
        algorithm.calibration = stored if is_current else lower_of(stored, algorithm.calibration)
        algorithm.learned = {name: unpack_arrays(packed)[0] for name, packed in tuning.learned.items()}
    return algorithm


def has_outdated_tuning(site: Site, modality: str, algorithm: AnyAlgorithm) -> bool:
    """Whether the site's calibration was fitted to other scores than the algorithm now gives."""
    path = site.tuning_path(modality, algorithm.name)
    return (
        site.has_tuning(modality, algorithm.name) and read_stored(path, Tuning).scoring != algorithm.scoring
    )


def lower_of(one: Calibration, other: Calibration) -> Calibration:
    """A calibration that claims no more than either, at any score."""
    scores = np.unique([score for score, _ in (*one.knots, *other.knots)])
    scores = scores[scores >= max(one.knots[0][0], other.knots[0][0])]
    scores = np.append(scores, scores[-1] + np.ptp(scores))
    both = np.array([one.evidence(scores), other.evidence(scores)])
    evidence = both.min(axis=0)
    evidence[-1] = evidence[-2] + np.diff(both)[:, -1].min()  # The last knot sets the tail's slope.
    return Calibration(tuple(zip(scores.tolist(), evidence.tolist(), strict=True)))
