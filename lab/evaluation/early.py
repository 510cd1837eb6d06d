"""A set's fingerprints as a serial module would send them: whole, and as each early look, and what those add."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from doorward.bus.errors import Problem
from doorward.lab.devices.fingerprint import Platen
from doorward.lab.evaluation.blocks import Table
from doorward.lab.evaluation.datasets import Dataset
from doorward.lab.evaluation.evaluate import PIECE_S, Samples, extract_all
from doorward.lab.evaluation.scoring import Extracted, Matcher
from doorward.lab.evaluation.wording import percent
from doorward.lab.evaluation.workers import run_jobs
from doorward.shared.calibration import Calibration
from doorward.shared.looks import EARLY, WHOLE
from doorward.shared.readers.samples import read_sample
from doorward.shared.samples import Image, Refusal

R307 = 288, 256
"""Rows and columns, at 500 dpi."""
MOST_PAIRS = 20_000
CHECKED_EVIDENCE = 2
"""Low enough that a small set has false matches to count."""


@dataclass(frozen=True)
class LookOutcome:
    """What one look at a fingerprint adds, under the policy that was asked for. The whole picture is the last."""

    part: float
    let_in: int
    """Owners, for whom no earlier look was enough."""
    comparisons: int
    """Of two strangers' fingers. The other figures count those that reach `CHECKED_EVIDENCE`."""
    as_scored: int
    corrected: int
    """By the look's factor."""
    so_far_unpaid: int
    """At this look or an earlier one, corrected."""
    so_far_paid: int


def extract_sets(
    matchers: Mapping[str, Matcher], datasets: Mapping[str, Dataset], *, early_looks: bool
) -> tuple[dict[str, tuple[Matcher, Samples]], list[Sequence[Extracted]]]:
    """Makes each set's templates and, if asked, those of the early looks at the fingerprints."""
    if early_looks and "fingerprint" not in matchers:
        raise Problem("--early-looks needs a fingerprint set")
    sets: dict[str, tuple[Matcher, Samples]] = {}
    early: list[Sequence[Extracted]] = []
    for modality, matcher in matchers.items():
        if early_looks and modality == "fingerprint":
            samples, early = extract_with_looks(matcher, datasets[modality])
        else:
            samples = extract_all(matcher, datasets[modality], PIECE_S)
        sets[modality] = matcher, samples
    return sets, early


def extract_with_looks(
    matcher: Matcher, dataset: Dataset, shape: tuple[int, int] = R307
) -> tuple[Samples, list[Sequence[Extracted]]]:
    """Gives the whole pictures' templates, and for each early look a template of every picture."""
    if not matcher.algorithm.takes_early_looks:
        raise Problem(f"{matcher.name} takes no early looks")
    paths = [dataset.root / name for name in dataset.files]
    work = partial(_extract_file, matcher, shape)
    by_file = run_jobs(work, paths, len(paths), f"{matcher.name}: reading samples", matcher.cores)
    *early, whole = (list(templates) for templates in zip(*by_file, strict=True))
    person = np.unique(dataset.owners, return_inverse=True)[1].astype(np.int32)
    return Samples(list(dataset.files), np.arange(len(paths), dtype=np.int32), person, whole, whole), [*early]


def strangers_evidence(
    matcher: Matcher, whole: Samples, early: Sequence[Sequence[Extracted]]
) -> NDArray[np.float64]:
    """Unpaid evidence for pairs of strangers: a row for each early look, and the last for the whole picture.

    The calibration is fitted on these whole pictures, as a site's would be. A cautious one would hide what looks add.
    """
    usable = np.array([not isinstance(one, str) for one in whole.enrolled])
    pairs = np.argwhere((whole.person[:, None] != whole.person) & usable & usable[:, None])
    pairs = np.random.default_rng(0).permutation(pairs)[:MOST_PAIRS]
    looks = [*early, whole.probes]
    work = partial(_compare, matcher, whole.enrolled, pairs)
    scores = list(run_jobs(work, looks, len(looks), f"{matcher.name}: comparing strangers", matcher.cores))
    return Calibration.fit(scores[-1]).evidence(scores)


def look_outcomes(let_in: Sequence[int], strangers: NDArray[np.float64]) -> list[LookOutcome]:
    looks = *EARLY, WHOLE
    corrected = np.array([look.factor * row for look, row in zip(looks, strangers, strict=True)])
    paid = np.array([look.paid(row) for look, row in zip(looks, strangers, strict=True)])
    kinds = np.array([strangers, corrected, np.maximum.accumulate(corrected), np.maximum.accumulate(paid)])
    matches = np.sum(kinds >= CHECKED_EVIDENCE, axis=2).T.tolist()
    return [
        LookOutcome(look.part, let_in[n], strangers.shape[1], *matches[n]) for n, look in enumerate(looks)
    ]


def looks_table(looks: Sequence[LookOutcome]) -> Table:
    return Table(
        f"Early looks, calibrated on this set's whole pictures: {looks[0].comparisons / 10**CHECKED_EVIDENCE:,.0f} "
        f"of {looks[0].comparisons:,} pairs of strangers may reach evidence {CHECKED_EVIDENCE}",
        [
            "rows",
            "owners\nlet in",
            "strangers,\nas scored",
            "corrected",
            "so far,\nif unpaid",
            "so far,\npaid",
        ],
        [
            [
                percent(one.part),
                one.let_in,
                one.as_scored,
                one.corrected,
                one.so_far_unpaid,
                one.so_far_paid,
            ]
            for one in looks
        ],
    )


def _compare(
    matcher: Matcher, enrolled: Sequence[Extracted], pairs: NDArray[np.intp], probes: Sequence[Extracted]
) -> list[float]:
    compare = matcher.algorithm.compare
    return [-np.inf if isinstance(probes[j], str) else compare(enrolled[i], probes[j]) for i, j in pairs]


def _extract_file(matcher: Matcher, shape: tuple[int, int], path: Path) -> list[Extracted]:
    try:
        sample = read_sample(path, matcher.modality, matcher.hints)
    except Refusal as refusal:
        return [str(refusal)] * (len(EARLY) + 1)
    assert isinstance(sample, Image)
    pixels = Platen(*shape, dpi=500).in_sixteen_greys(sample).pixels
    *early, whole = (_extract(matcher, Image(pixels[: look.rows(shape[0])])) for look in (*EARLY, WHOLE))
    return [*(one if isinstance(one, str) else matcher.algorithm.as_early_look(one) for one in early), whole]


def _extract(matcher: Matcher, image: Image) -> Extracted:
    try:
        template: Extracted = matcher.algorithm.extract(image)
    except Refusal as refusal:
        return str(refusal)
    return template
