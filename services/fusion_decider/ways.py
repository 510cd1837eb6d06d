"""How far an attempt has come along each of its door's ways in, and what that makes its outcome."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from doorward.bus.messages import Absence, Cause, Claim, Feedback, Scores, Trigger
from doorward.bus.topics import CARD
from doorward.services.fusion_decider.evidence import AttemptEvidence, Finding
from doorward.services.fusion_decider.looks import Looks
from doorward.shared.site.ways import Way, in_words, shared_policies

_WORST_FIRST: tuple[Cause, ...] = ("spoof", "no-match", "not-allowed", "fault", "busy", "no-sample")
"""A mismatch is told before a fault, so that it counts as a failure."""

_Samples = Mapping[Way, AttemptEvidence]
"""For each way in that takes samples."""


class Success(NamedTuple):
    """A way in that a person has met. The registry has yet to allow it."""

    person: str
    way: str
    revisions: dict[str, int]
    evidence: dict[str, float]


class Standing(NamedTuple):
    """Where an attempt stands with one way in."""

    result: Success | Finding | None
    """None while more may come."""
    is_open: bool
    """The way is within its hours."""
    has_begun: bool
    """The person has presented something that it requires."""


def conclude(standings: Sequence[Standing]) -> Success | Finding | None:
    """The outcome of an attempt, or None while it should go on.

    It waits for every open way that the person has begun, but not for one that they show no sign of wanting.
    """
    failures = [one for one in standings if isinstance(one.result, Finding)]
    successes = [one for one in standings if isinstance(one.result, Success)]
    if (worst := _worst(failures)) and worst.cause == "spoof":
        return worst
    if len({one.result.person for one in successes if one.result}) > 1:
        return Finding(None, "no-match", "the samples fit more than one person")
    if met := [one for one in successes if one.is_open]:
        return met[0].result
    waiting = [one for one in standings if one.is_open and one.result is None]
    if any(one.has_begun for one in waiting):
        return None
    begun = [one for one in failures if one.has_begun]
    if failure := _worst([one for one in begun if one.is_open]):
        return failure
    if successes:  # Outside its hours. The registry will refuse it, and name the person.
        return successes[0].result
    return _worst(begun) or (
        None if waiting else _worst([one for one in failures if one.is_open] or failures)
    )


def _worst(failures: Sequence[Standing]) -> Finding | None:
    findings = (one.result for one in failures if isinstance(one.result, Finding))
    return min(findings, key=lambda finding: _WORST_FIRST.index(finding.cause), default=None)


class Progress:
    """All that the decider has heard of one attempt."""

    def __init__(
        self,
        ways: Sequence[Way],
        closed: Collection[str],
        algorithms: Mapping[str, Sequence[str]],
        early: Collection[str] = (),
    ) -> None:
        """`closed` names the ways that are outside their hours, and `early` the modalities with early looks."""
        self.looks = Looks(early, algorithms)
        self._ways, self._closed = ways, closed
        self._samples = {
            way: AttemptEvidence(policy, algorithms, way.credentials)
            for way, policy in shared_policies(ways).items()
        }
        self.claim: Claim | None = None
        self._reader_fault: Absence | None = None
        self._is_out_of_time = False

    def add(self, modality: str, message: Scores | Feedback | Absence) -> Scores | Feedback | Absence:
        """Gives it back as it counts, which is less where early looks have a share."""
        if modality == CARD and isinstance(message, Absence):
            self._reader_fault = message
        message = self.looks.settle(modality, message)
        for samples in self._samples.values():
            samples.add(modality, message)
        return message

    def run_out_of_time(self) -> None:
        self._is_out_of_time = True
        for samples in self._samples.values():
            samples.run_out_of_time()

    def outcome(self, trigger: Trigger) -> Success | Finding | None:
        return self._outcome(trigger, self._samples)

    def _outcome(self, trigger: Trigger, heard: _Samples) -> Success | Finding | None:
        if (claim := self.claim) and claim.refusal:
            return Finding(None, claim.cause, claim.refusal)
        if claim and trigger.claim not in (None, claim.person):
            return Finding(None, "no-match", "the card and the PIN are of different people")
        return conclude([self._standing(way, trigger, heard) for way in self._ways])

    def early_success(self, trigger: Trigger) -> Success | None:
        """Tries the early looks in place of their pictures. Unless that meets an open way in, it leaves no trace."""
        if not (looks := self.looks.fullest()):
            return None
        heard = {way: samples.with_looks(looks) for way, samples in self._samples.items()}
        outcome = self._outcome(trigger, heard)
        if not isinstance(outcome, Success) or outcome.way in self._closed_ways:
            return None
        self._samples = heard
        return outcome

    @property
    def _closed_ways(self) -> Collection[str]:
        return self.claim.closed_ways if self.claim else self._closed

    def evidence_for(self, person: str | None) -> dict[str, float]:
        return _evidence_for(person, self._samples)

    def _standing(self, way: Way, trigger: Trigger, heard: _Samples) -> Standing:
        samples, shown = heard.get(way), self.claim.shown if self.claim else ()
        has_begun = bool({trigger.modality, *shown} & {*way.require, *way.extra}) or bool(
            samples and samples.has_begun
        )
        lacking = [one for one in way.credentials if one not in shown]
        return Standing(
            self._result(way, trigger, heard, lacking), way.name not in self._closed_ways, has_begun
        )

    def _result(
        self, way: Way, trigger: Trigger, heard: _Samples, lacking: Sequence[str]
    ) -> Success | Finding | None:
        samples, holder = heard.get(way), self.claim.person if self.claim else None
        found = samples.finding(trigger.claim, holder) if samples else Finding(holder, "allowed", "")
        if samples and found and not found.person:
            return found
        if CARD in lacking and (fault := self._reader_fault):
            return Finding(None, fault.cause, f"{CARD}: {fault.reason}"[:1000])
        if lacking and self._is_out_of_time:
            return Finding(None, "no-sample", f"no {in_words(lacking)} came in time")
        if lacking or not (found and found.person):
            return None
        said = samples.candidates(found.person) if samples else {}
        revisions = {modality: candidate.revision for modality, candidate in said.items()}
        return Success(found.person, way.name, revisions, _evidence_for(found.person, heard))


def _evidence_for(person: str | None, heard: _Samples) -> dict[str, float]:
    return {m: value for one in heard.values() for m, value in one.evidence_for(person).items()}
