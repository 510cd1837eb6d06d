"""Virtual people: one real finger, face or hand each, taken from unrelated data sets, and their attempts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doorward.lab.evaluation.evaluate import Samples, can_learn, templates_by_person
from doorward.lab.evaluation.rates import Indices
from doorward.lab.evaluation.scoring import Extracted, Matcher
from doorward.lab.evaluation.workers import run_jobs
from doorward.shared.looks import EARLY, WHOLE
from doorward.shared.matching.gallery import Gallery

ENROLLED_SAMPLES = 3
NOBODY = -1
_SEARCHES_A_JOB = 32

Attempts = dict[str, Indices]
"""For each modality, the probe that each attempt shows."""


@dataclass(frozen=True)
class ProbePool:
    """One modality's probes in a round, with their evidence. Virtual person `n` joins each modality's person `n`."""

    owner: Indices
    """For each probe, its person in the data set."""
    enrolled_as: Indices
    """For each probe, its virtual person, or `NOBODY` for a stranger."""
    evidence: NDArray[np.float32]
    """Probes by virtual people, as the matcher would publish it. Zero where it names nobody."""
    early: tuple[NDArray[np.float32], ...] = ()
    """Likewise for each early look, if the sensor has any."""

    def paid(self, look: int) -> "ProbePool":
        """As the decider has it at this early look or, past the last, with the whole picture."""
        if not self.early:
            return self
        left = (*EARLY, WHOLE)[look].paid((*self.early, self.evidence)[look])
        return ProbePool(self.owner, self.enrolled_as, np.maximum(left, 0, dtype=np.float32))


Pools = Mapping[str, ProbePool]
"""By modality."""


def can_enrol(matcher: Matcher, samples: Samples, relearn: bool) -> int:
    """How many people are left to enrol or play the stranger."""
    returning = int(np.sum(np.bincount(samples.person) > 1))
    return returning - _training_size(matcher, returning, relearn)


def enrol_and_search(
    matcher: Matcher,
    samples: Samples,
    people: int,
    relearn: bool,
    random: np.random.Generator,
    early: Sequence[Sequence[Extracted]] = (),
) -> ProbePool:
    """Enrols the earlier samples of some people, and searches among them for every other sample."""
    returning = random.permutation(np.flatnonzero(np.bincount(samples.person) > 1))
    enrolled, others = returning[:people], returning[people:]
    training = others[: _training_size(matcher, len(returning), relearn)]
    is_probe = ~np.isin(samples.person, training)
    if len(training):
        matcher = replace(matcher, learned=matcher.algorithm.learn(templates_by_person(samples, ~is_probe)))

    enrolled_as = np.full(len(samples.person), NOBODY, np.int32)
    templates = {}
    for number, person in enumerate(enrolled):
        own = np.flatnonzero(samples.person == person)
        earlier = own[: min(ENROLLED_SAMPLES, len(own) // 2)]
        enrolled_as[own], is_probe[earlier] = number, False
        extracted = [samples.enrolled[index] for index in earlier]
        templates[str(number)] = [one for one in extracted if not isinstance(one, str)]

    probes = [kind[index] for kind in (samples.probes, *early) for index in np.flatnonzero(is_probe).tolist()]
    jobs = [probes[start : start + _SEARCHES_A_JOB] for start in range(0, len(probes), _SEARCHES_A_JOB)]
    work = partial(_search, matcher, templates)
    evidence = np.concatenate([*run_jobs(work, jobs, len(jobs), f"{matcher.name}: searching", matcher.cores)])
    whole, *looks = np.split(evidence, 1 + len(early))
    return ProbePool(samples.person[is_probe], enrolled_as[is_probe], whole, tuple(looks))


def rejoined(pool: ProbePool, random: np.random.Generator) -> ProbePool:
    """Deals the same samples to other virtual people, so that strangers meet a new gallery without a new search."""
    number = random.permutation(pool.evidence.shape[1]).astype(np.int32)
    enrolled_as = np.where(pool.enrolled_as == NOBODY, NOBODY, number[pool.enrolled_as])
    evidence, *early = (one[:, number.argsort()] for one in (pool.evidence, *pool.early))
    return ProbePool(pool.owner, enrolled_as, evidence, tuple(early))


def genuine_attempts(pools: Pools, people: int) -> Attempts:
    """Makes the enrolled people's attempts, one for each probe of their fullest modality. The others repeat theirs."""
    shown: dict[str, list[Indices]] = {modality: [] for modality in pools}
    for person in range(people):
        own = {modality: _probes_of(pool, person) for modality, pool in pools.items()}
        for modality, probes in own.items():
            shown[modality].append(np.resize(probes, max(map(len, own.values()))))
    return {modality: np.concatenate(probes) for modality, probes in shown.items()}


def stranger_attempts(pools: Pools, most: int, random: np.random.Generator) -> Attempts:
    return _recombine({modality: _probes_of(pool, NOBODY) for modality, pool in pools.items()}, most, random)


def half_stranger_attempts(pools: Pools, held: str, most: int, random: np.random.Generator) -> Attempts:
    """An enrolled person's own sample of the `held` modality, with strangers' samples of the others."""
    choices = {modality: _probes_of(pool, NOBODY) for modality, pool in pools.items()}
    choices[held] = np.flatnonzero(pools[held].enrolled_as != NOBODY).astype(np.int32)
    return _recombine(choices, most, random)


def _search(
    matcher: Matcher, templates: dict[str, list[Extracted]], probes: list[Extracted]
) -> NDArray[np.float32]:
    gallery: Gallery[Any] = Gallery(matcher.algorithm, templates)
    evidence = np.zeros((len(probes), len(templates)), np.float32)
    for probe, row in zip(probes, evidence, strict=True):
        found = {} if isinstance(probe, str) else gallery.identify(probe)
        row[[int(name) for name in found]] = list(found.values())
    return evidence


def _training_size(matcher: Matcher, people: int, relearn: bool) -> int:
    return people // 3 if relearn and can_learn(matcher) else 0


def _probes_of(pool: ProbePool, person: int) -> Indices:
    return np.flatnonzero(pool.enrolled_as == person).astype(np.int32)


def _recombine(choices: Attempts, most: int, random: np.random.Generator) -> Attempts:
    """Up to `most` combinations, no two alike."""
    room = int(2 ** (62 / len(choices)))  # Every combination needs a 64-bit number.
    choices = {modality: random.permutation(probes)[:room] for modality, probes in choices.items()}
    shape = [len(probes) for probes in choices.values()]
    picks = np.unravel_index(random.choice(prod(shape), min(most, prod(shape)), replace=False), shape)
    return {modality: probes[pick] for (modality, probes), pick in zip(choices.items(), picks, strict=True)}
