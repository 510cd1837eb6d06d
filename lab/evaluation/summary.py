"""The figures of one evaluation, and what a reader must know to trust them."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from doorward.lab.evaluation.identification import Searches, searches
from doorward.lab.evaluation.intervals import eer_interval
from doorward.lab.evaluation.rates import MIN_ERRORS, REFUSED, Curve, Floats, fold_accuracies
from doorward.lab.evaluation.scored import Scored

FIXED_FMRS = (1e-2, 1e-3, 1e-4)
FIXED_FALSE_ALARMS = (1e-1, 1e-2)
STATED_FMRS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
FEW_ERRORS = 30
"""With 30 errors a rate is known to about 30% (Doddington and others, 2000)."""
FEW_PEOPLE = 20
_BINS = 60


@dataclass(frozen=True)
class Figures:
    """What `--json` prints. Every rate is a fraction, and None where the set is too small to show it."""

    algorithm: str
    modality: str | None
    dataset: str
    layout: str
    protocol: str
    distances: bool
    """Whether a lower score means more alike. `eer_threshold` is in the same sense."""
    people: int | None
    samples: int | None
    genuine_pairs: int
    impostor_pairs: int
    eer: float
    eer_interval: tuple[float, float] | None
    eer_threshold: float | None
    auc: float
    fnmr_at_fmr: dict[str, float | None]
    observed_fmr_at_stated: dict[str, float | None]
    failures_to_acquire: int
    failure_to_acquire_rate: float | None
    refused: dict[str, str]
    stray_files: list[str]
    identification: dict[str, Any] | None
    lfw_accuracy: dict[str, float] | None
    relearned_in_folds: int | None
    notes: list[str]


@dataclass(frozen=True)
class Drawing:
    """The points of an evaluation's curves, kept so that its scores can be freed before the next algorithm runs."""

    fmr: Floats
    fnmr: Floats
    bin_edges: Floats
    genuine_shares: Floats
    impostor_shares: Floats
    cmc: Floats | None


@dataclass(frozen=True)
class Summary:
    figures: Figures
    drawing: Drawing


def summarise(scored: Scored) -> Summary:
    pairs, scores, person = scored.pairs, scored.scores, scored.person()
    curve = Curve(scores[pairs.same], scores[~pairs.same])
    equal_error = curve.equal_error()
    people = interval = found = None
    if person is not None:
        people = int(person.max()) + 1
        if equal_error.mean_error:
            interval = eer_interval(curve, scores, pairs.same, person[pairs.enrol], person[pairs.probe])
        found = searches(person, pairs, scores) if scored.names else None
    refused = dict(sorted((scored.refused_probes | scored.refused_enrolled).items()))
    sign = -1 if scored.distances else 1
    figures = Figures(
        algorithm=scored.algorithm,
        modality=scored.modality,
        dataset=scored.dataset,
        layout=scored.layout,
        protocol=scored.protocol,
        distances=scored.distances,
        people=people,
        samples=len(scored.names) if scored.names else None,
        genuine_pairs=len(curve.genuine),
        impostor_pairs=len(curve.impostor),
        eer=equal_error.mean_error,
        eer_interval=interval,
        eer_threshold=sign * equal_error.threshold if np.isfinite(equal_error.threshold) else None,
        auc=curve.area(),
        fnmr_at_fmr=_misses(curve, FIXED_FMRS),
        observed_fmr_at_stated=observed_fmrs(curve.impostor, scored.evidence) if scored.evidence else {},
        failures_to_acquire=len(refused),
        failure_to_acquire_rate=len(refused) / len(scored.names) if scored.names else None,
        refused=refused,
        stray_files=scored.strays,
        identification=_identification(found) if found else None,
        lfw_accuracy=_lfw_accuracy(scored),
        relearned_in_folds=scored.relearned_in_folds,
        notes=[*scored.notes, *_about_the_size(scored, curve, people)],
    )
    edges, *shares = (values[::sign] for values in _histograms(curve))
    cmc = found.cmc() if found else None
    return Summary(figures, Drawing(*curve.outline(), sign * edges, shares[0], shares[1], cmc))


def observed_fmrs(sorted_impostor: Floats, evidence: Callable[[float], Any]) -> dict[str, float | None]:
    """The share of strangers who reach each stated rate. Refusals would flatter it, and are left out."""
    scored = sorted_impostor[np.searchsorted(sorted_impostor, REFUSED, side="right") :]
    observed: dict[str, float | None] = {}
    for stated in STATED_FMRS:
        above = len(scored) - bisect_left(scored, -np.log10(stated), key=evidence)
        # Too few scores to expect a false match still show it when many happen.
        visible = max(above, stated * len(scored)) >= MIN_ERRORS
        observed[f"{stated:g}"] = above / len(scored) if visible else None
    return observed


def _misses(curve: Curve, limits: Sequence[float]) -> dict[str, float | None]:
    return {f"{limit:g}": curve.at_fmr(limit).fnmr if curve.can_show(limit) else None for limit in limits}


def _identification(found: Searches) -> dict[str, Any]:
    return {
        "gallery": found.gallery,
        "searches": len(found.ranks),
        "rank_1": float(found.cmc()[0]),
        "stranger_searches": len(found.open_set.impostor) if found.open_set else 0,
        "fnir_at_fpir": _misses(found.open_set, FIXED_FALSE_ALARMS) if found.open_set else None,
    }


def _lfw_accuracy(scored: Scored) -> dict[str, float] | None:
    pairs = scored.pairs
    if pairs.fold is None:
        return None
    each = fold_accuracies(scored.scores, pairs.same, pairs.fold)
    error = each.std(ddof=1) / np.sqrt(len(each))
    return {"folds": len(each), "mean": float(each.mean()), "standard_error": float(error)}


def _histograms(curve: Curve) -> tuple[Floats, Floats, Floats]:
    sides = [side[np.searchsorted(side, REFUSED, side="right") :] for side in (curve.genuine, curve.impostor)]
    edges = np.histogram_bin_edges([side[end] for side in sides if len(side) for end in (0, -1)], _BINS)
    genuine, impostor = (np.histogram(side, edges)[0] / max(len(side), 1) for side in sides)
    return edges, genuine, impostor


def _about_the_size(scored: Scored, curve: Curve, people: int | None) -> Iterator[str]:
    if people is None:
        yield f"{scored.algorithm} has no interval, since that needs to know whose each score is."
    elif people < FEW_PEOPLE:
        yield f"With only {people} {'people' if people > 1 else 'person'}, the figures and their intervals are rough."
    name, equal_error = scored.algorithm, curve.equal_error()
    misses = round(equal_error.fnmr * len(curve.genuine))
    if not equal_error.mean_error:
        yield f"{name} made no error, so this set is too small or too easy to measure its error rate."
    elif misses < FEW_ERRORS:
        yield f"{name} missed {misses} genuine pair(s) at its EER; a firm figure needs {FEW_ERRORS}."
