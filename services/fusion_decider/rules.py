"""Whom the evidence of an attempt identifies. Pure functions, which the lab runs too."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from doorward.services.fusion_decider.thresholds import support_threshold, total_threshold
from doorward.shared.policy import HEART_SIGNALS, Policy

TOO_FEW = "too few samples"
"""The one reason for rejecting that is not a mismatch."""
RIVAL_MARGIN = 2.0
"""A sample that fits somebody else a hundred times better is theirs, whatever it scores for this person."""


@dataclass(frozen=True)
class Evidence:
    """What one modality says."""

    people: Mapping[str, float]
    """-log10 of the false-match rate, for the best candidates."""
    wired: bool = True
    """False if the sample came from a paired phone, which may be anywhere."""
    stands_in_for: Mapping[str, str] = field(default_factory=dict)
    """For people enrolled with this modality in place of another: that other."""


@dataclass(frozen=True)
class Verdict:
    person: str | None
    """None rejects."""
    reason: str


def decide(
    policy: Policy, evidence: Mapping[str, Evidence], population: int, pending: Collection[str] = ()
) -> Verdict | None:
    """None means that the `pending` modalities may yet change the outcome.

    `population` is the number of people whom the attempt could be taken for: 1 under a claim.
    """
    heard = {modality: evidence[modality] for modality in policy.modalities if modality in evidence}
    candidates = {person for said in heard.values() for person in said.people}
    accepted = [person for person in candidates if _is_accepted(policy, heard, population, person)]
    if len(accepted) == 1:
        return Verdict(accepted[0], "recognised")
    if accepted:
        return Verdict(None, "the samples fit more than one person")
    # The empty name is anybody whom no modality has named so far.
    if pending and any(_has_hope(policy, heard, population, person, pending) for person in (*candidates, "")):
        return None
    return Verdict(None, _why_not(policy, heard, population, candidates))


def _is_accepted(policy: Policy, heard: Mapping[str, Evidence], population: int, person: str) -> bool:
    votes = _votes(policy, heard, population, person)
    return (
        len(votes) >= policy.votes
        and any(heard[modality].wired and modality not in HEART_SIGNALS for modality in votes.values())
        and (policy.rule != "scores" or _total(policy, heard, person) >= total_threshold(policy, population))
    )


def _votes(policy: Policy, heard: Mapping[str, Evidence], population: int, person: str) -> dict[str, str]:
    """For each requirement that this person meets, the modality that meets it."""
    votes = {}
    for modality, said in heard.items():
        own = said.people.get(person, 0.0)
        if own >= support_threshold(policy, population) and own >= max(said.people.values()) - RIVAL_MARGIN:
            may_stand_in = modality in policy.extra and modality not in HEART_SIGNALS
            votes[said.stands_in_for.get(person, modality) if may_stand_in else modality] = modality
    return {requirement: modality for requirement, modality in votes.items() if requirement in policy.require}


def _total(policy: Policy, heard: Mapping[str, Evidence], person: str) -> float:
    """ECG and pulse come from one heart, so their mean counts as one modality."""
    hearts = len(HEART_SIGNALS.intersection(policy.modalities))
    return sum(
        said.people.get(person, 0.0) / (hearts if modality in HEART_SIGNALS else 1)
        for modality, said in heard.items()
    )


def _has_hope(
    policy: Policy, heard: Mapping[str, Evidence], population: int, person: str, pending: Collection[str]
) -> bool:
    met = _votes(policy, heard, population, person)
    to_come = [
        modality
        for modality in pending
        if modality in policy.require or (modality in policy.extra and modality not in HEART_SIGNALS)
    ]
    return len(met) + len(to_come) >= policy.votes


def _why_not(policy: Policy, heard: Mapping[str, Evidence], population: int, candidates: set[str]) -> str:
    votes = [_votes(policy, heard, population, person) for person in candidates]
    complete = [met for met in votes if len(met) >= policy.votes]
    if any(heard[m].wired and m not in HEART_SIGNALS for met in complete for m in met.values()):
        return "the evidence is too weak"
    if complete:
        return "a phone or a heart signal cannot open a door without a sensor at that door"
    unmatched = [m for m in policy.require if m in heard and not any(m in met for met in votes)]
    if unmatched:
        return f"no match for {' or '.join(unmatched)}"
    return "the samples are from different people" if sum(map(bool, votes)) > 1 else TOO_FEW
