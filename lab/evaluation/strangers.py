"""`doorward strangers`: how often the door's own rules open for virtual strangers, and for their owners."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from math import ceil

import numpy as np
from numpy.typing import NDArray

from doorward.bus.errors import Problem
from doorward.lab.evaluation import virtual
from doorward.lab.evaluation.blocks import Block, Table
from doorward.lab.evaluation.combinations import describe, each_combination
from doorward.lab.evaluation.early import LookOutcome, look_outcomes, looks_table, strangers_evidence
from doorward.lab.evaluation.evaluate import Samples, can_learn
from doorward.lab.evaluation.openings import OpeningRate, Openings
from doorward.lab.evaluation.rates import Flags, Indices
from doorward.lab.evaluation.scoring import Extracted, Matcher
from doorward.lab.evaluation.virtual import NOBODY, Attempts, Pools
from doorward.lab.evaluation.wording import one_in, percent
from doorward.services.fusion_decider.rules import Evidence, decide
from doorward.shared.looks import EARLY
from doorward.shared.site.policy import HEART_SIGNALS, Policy
from doorward.shared.site.thresholds import support_threshold

ROUNDS = 4
MAX_JOININGS = 1000
ATTEMPTS_AT_OTHER_POLICIES = 100_000
_MOST_PER_JOINING = 25_000
_CHUNK = 5000

Sets = Mapping[str, tuple[Matcher, Samples]]


@dataclass(frozen=True)
class Outcome:
    """What `--json` prints for one policy. `OpeningRate` explains the strangers' figures."""

    policy: str
    genuine_attempts: int
    let_in: int
    let_in_as_another: int
    stranger_attempts: int
    wrong_openings: int
    independent_attempts: int
    upper_bound: float
    budget: float
    budget_is: str
    half_stranger_attempts: int
    half_stranger_openings: int
    half_strangers: dict[str, OpeningRate]
    """By the modality that they hold."""


@dataclass(frozen=True)
class Findings:
    people: int
    rounds: int
    outcomes: list[Outcome]
    """The policy that was asked for comes first."""
    notes: list[str]
    looks: list[LookOutcome]
    """Empty without early looks."""


@dataclass
class _Tally:
    policy: Policy
    right: list[Flags] = field(default_factory=list)
    mistaken: list[Flags] = field(default_factory=list)
    strangers: Openings = field(default_factory=Openings)
    half_strangers: dict[str, Openings] = field(default_factory=lambda: defaultdict(Openings))
    """By the modality that they hold."""

    def run(self, everyone: Pools, people: int, attempts: int, seed: int) -> None:
        policy, random = self.policy, np.random.default_rng(seed)
        pools = {modality: everyone[modality] for modality in policy.modalities}

        # Made from all modalities, so that every policy meets the same visits.
        visits = virtual.genuine_attempts(everyone, people)
        truth = pools[policy.require[0]].enrolled_as[visits[policy.require[0]]]
        admitted, _ = admit(policy, pools, visits)
        self.right.append(admitted == truth)
        self.mistaken.append((admitted != truth) & (admitted != NOBODY))

        made = 0
        for _ in range(MAX_JOININGS if len(pools) > 1 else 1):  # One modality has nothing to rejoin.
            joined = {modality: virtual.rejoined(pool, random) for modality, pool in pools.items()}
            strangers = virtual.stranger_attempts(joined, min(attempts - made, _MOST_PER_JOINING), random)
            self._attempt(joined, strangers, self.strangers)
            if (made := made + len(strangers[policy.require[0]])) == attempts:
                break

        for held in policy.guarded:
            halves = virtual.half_stranger_attempts(pools, held, ceil(attempts / len(policy.guarded)), random)
            self._attempt(pools, halves, self.half_strangers[held])

    def _attempt(self, pools: Pools, attempts: Attempts, openings: Openings) -> None:
        admitted, closeness = admit(self.policy, pools, attempts)
        owners = np.array([pools[modality].owner[attempts[modality]] for modality in pools])
        openings.add(admitted != NOBODY, closeness, owners)

    def outcome(self) -> Outcome:
        strangers = self.strangers.rate(self.policy)
        halves = {held: openings.rate(self.policy) for held, openings in self.half_strangers.items()}
        return Outcome(
            policy=describe(self.policy),
            genuine_attempts=sum(map(len, self.right)),
            let_in=_count(self.right),
            let_in_as_another=_count(self.mistaken),
            stranger_attempts=strangers.attempts,
            wrong_openings=strangers.openings,
            independent_attempts=strangers.independent_attempts,
            upper_bound=strangers.upper_bound,
            budget=self.policy.budget,
            budget_is=strangers.budget_is,
            half_stranger_attempts=sum(rate.attempts for rate in halves.values()),
            half_stranger_openings=sum(rate.openings for rate in halves.values()),
            half_strangers=halves,
        )


def measure(
    sets: Sets,
    policy: Policy,
    attempts: int,
    people: int | None = None,
    relearn: bool = False,
    early: Sequence[Sequence[Extracted]] = (),
) -> Findings:
    """Counts whom each policy lets in. Each round enrols other people; `policy` meets up to `attempts` strangers.

    `early` has the fingerprints' templates at each early look, for a door that takes those.
    """
    available = min(virtual.can_enrol(*sets[modality], relearn) for modality in sets)
    people = people or max(available * 2 // 3, 1)
    if people > available - 2:
        raise Problem(
            f"the smallest set has {available} people, too few to enrol {people} and keep two strangers"
        )
    tallies = [_Tally(each) for each in dict.fromkeys([policy, *each_combination(list(sets), policy)])]
    random = np.random.default_rng(0)
    rounds = []
    for number in range(ROUNDS):
        pools = {
            m: virtual.enrol_and_search(
                *sets[m], people, relearn, random, early if m == "fingerprint" else ()
            )
            for m in sets
        }
        rounds.append(pools)
        for tally in tallies:
            wanted = attempts if tally.policy == policy else min(attempts, ATTEMPTS_AT_OTHER_POLICIES)
            tally.run(pools, people, ceil(wanted / ROUNDS), number)
    looks = []
    if early:
        strangers = strangers_evidence(*sets["fingerprint"], early)
        looks = look_outcomes(_let_in_by_each_look(policy, rounds, people), strangers)
    return Findings(
        people, ROUNDS, [tally.outcome() for tally in tallies], list(_notes(sets, relearn)), looks
    )


def admit(
    policy: Policy, pools: Pools, attempts: Attempts, last_look: int = len(EARLY)
) -> tuple[Indices, NDArray[np.float32]]:
    """Whom each attempt lets in, and how close it came: the evidence that enough modalities give one person.

    Each early look gets its turn, as at a door where the other samples are there first.
    """
    looks = range(last_look + 1 if any(pool.early for pool in pools.values()) else 1)
    turns = [
        _admit_once(policy, {m: pool.paid(look) for m, pool in pools.items()}, attempts) for look in looks
    ]
    admitted = reduce(lambda first, then: np.where(first == NOBODY, then, first), (whom for whom, _ in turns))
    return admitted, np.max([closeness for _, closeness in turns], axis=0)


def _admit_once(policy: Policy, pools: Pools, attempts: Attempts) -> tuple[Indices, NDArray[np.float32]]:
    """No rule accepts without support, which spares most attempts the call of `decide`."""
    count = len(attempts[policy.require[0]])
    closeness = np.empty(count, np.float32)
    for start in range(0, count, _CHUNK):
        part = slice(start, start + _CHUNK)
        evidence = np.stack([pools[m].evidence[attempts[m][part]] for m in policy.require], axis=-1)
        closeness[part] = np.sort(evidence)[..., -policy.votes].max(axis=1)
    admitted = np.full(count, NOBODY, np.int32)
    people = evidence.shape[1]
    for attempt in np.flatnonzero(closeness >= support_threshold(policy, people) - 1e-3):
        rows = {modality: pools[modality].evidence[attempts[modality][attempt]] for modality in pools}
        said = {
            m: Evidence({str(n): float(row[n]) for n in row.nonzero()[0].tolist()}) for m, row in rows.items()
        }
        verdict = decide(policy, said, people)
        if verdict and verdict.person:
            admitted[attempt] = int(verdict.person)
    return admitted, closeness


def _let_in_by_each_look(policy: Policy, rounds: Sequence[Pools], people: int) -> list[int]:
    """Owners, for whom no earlier look was enough."""
    so_far = np.zeros(len(EARLY) + 1, int)
    for pools in rounds:
        visits = virtual.genuine_attempts(pools, people)
        truth = pools["fingerprint"].enrolled_as[visits["fingerprint"]]
        for look in range(len(so_far)):
            admitted, _ = admit(policy, {m: pools[m] for m in policy.modalities}, visits, look)
            so_far[look] += np.sum(admitted == truth)
    return [int(count) for count in np.diff(so_far, prepend=0)]


def report(findings: Findings) -> Iterator[Block]:
    main = findings.outcomes[0]
    yield (
        "These people are virtual: each joins the samples of people from unrelated sets. "
        f"{findings.people} were enrolled in each of {findings.rounds} rounds, with the spoof check off."
    )
    yield Table(
        f"Each combination, at a false-accept budget of {one_in(main.budget)}",
        [
            "policy",
            "owners\nlet in",
            "as\nanother",
            "strangers\nlet in",
            "95% bound",
            "budget is",
            "half-strangers\nlet in",
        ],
        [
            [
                each.policy,
                percent(each.let_in / each.genuine_attempts),
                each.let_in_as_another,
                f"{each.wrong_openings:,} of {each.stranger_attempts:,}",
                one_in(each.upper_bound),
                each.budget_is,
                f"{each.half_stranger_openings:,} of {each.half_stranger_attempts:,}"
                if each.half_stranger_attempts
                else "one is enough",
            ]
            for each in findings.outcomes
        ],
    )
    yield (
        f"Under {main.policy}: {main.let_in:,} of {main.genuine_attempts:,} genuine attempts let in, and "
        f"{main.wrong_openings:,} of {main.stranger_attempts:,} stranger attempts. "
        f"Resampled by person, the latter are worth {main.independent_attempts:,} independent ones, "
        f"which bounds the rate at {one_in(main.upper_bound)}."
    )
    if findings.looks:
        yield looks_table(findings.looks)
    for held, rate in main.half_strangers.items():
        yield (
            f"With an enrolled person's {held}: {rate.openings:,} of {rate.attempts:,} attempts let in, which "
            f"bounds the rate at {one_in(rate.upper_bound)}. The budget is {rate.budget_is}."
        )
    yield (
        'A budget is "shown" if the bound is within it, and "extrapolated" if these attempts are too few to '
        "tell: it then rests on the calibrations and on the modalities being independent."
    )
    yield "A half-stranger shows an enrolled person's sample of one modality, and strangers' of the rest."
    yield "A calibration that was fitted on one of these sets flatters the result."
    yield from findings.notes


def _count(flags: Sequence[Flags]) -> int:
    return int(sum(each.sum() for each in flags))


def _notes(sets: Sets, relearn: bool) -> Iterator[str]:
    for modality, (matcher, samples) in sets.items():
        if refused := sum(isinstance(probe, str) for probe in samples.probes):
            yield f"{modality}: {refused} of {len(samples.probes)} samples were refused, and match nobody."
        if relearn and can_learn(matcher):
            yield f"{modality}: relearned in each round from a third of its people, who take no other part."
        elif matcher.algorithm.learned:
            remedy = "; --relearn prevents that" if can_learn(matcher) else ""
            yield f"{modality}: {matcher.name} may have learned from these people{remedy}."
    if sets.keys() >= HEART_SIGNALS:
        yield "ECG and pulse come from different hearts here, which flatters what they gain together."
