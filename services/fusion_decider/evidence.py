"""What the samples of one attempt say, under one policy."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass

from doorward.bus.messages import Absence, Candidate, Cause, Feedback, Scores
from doorward.bus.topics import CARD
from doorward.services.fusion_decider import rules
from doorward.shared.site.policy import Policy

_DEVICE_FAULTS: tuple[Cause, ...] = ("fault", "busy")
_WORST_FIRST: tuple[Cause, ...] = (*_DEVICE_FAULTS, "no-sample")


@dataclass(frozen=True)
class Finding:
    person: str | None
    cause: Cause
    reason: str


class AttemptEvidence:
    """Collects an attempt's scores: one per algorithm. Only refused samples are retried, so that spends no budget."""

    def __init__(
        self, policy: Policy, algorithms: Mapping[str, Sequence[str]], credentials: Collection[str] = ()
    ) -> None:
        """`credentials` that are required too will name one person, and a card shows that they are at the door."""
        self._policy, self._algorithms, self._credentials = policy, algorithms, credentials
        self._scores: dict[str, dict[str, Scores]] = {modality: {} for modality in policy.modalities}
        self._refusals: dict[str, dict[str, str]] = {modality: {} for modality in policy.modalities}
        self._failures: dict[str, Finding] = {}

    def add(self, modality: str, message: Scores | Feedback | Absence) -> None:
        if modality not in self._scores:
            return
        if isinstance(message, Absence):
            self._give_up(modality, message.cause, message.reason)
        elif message.algorithm not in self._algorithms[modality]:
            return
        elif isinstance(message, Scores):
            if modality not in self._failures:
                self._scores[modality].setdefault(message.algorithm, message)
        elif message.final:
            self._give_up(modality, message.final, message.refusal or message.final)
        elif message.refusal:
            self._refusals[modality][message.algorithm] = message.refusal

    def with_looks(self, looks: Sequence[tuple[str, Scores]]) -> "AttemptEvidence":
        """A copy in which these early looks stand for their modalities' pictures."""
        other = copy(self)
        other._scores = {modality: dict(said) for modality, said in self._scores.items()}
        for modality, scores in looks:
            other.add(modality, scores)
        return other

    def run_out_of_time(self) -> None:
        for modality in self._pending():
            reason = next(iter(self._refusals[modality].values()), "no sample in time")
            self._give_up(modality, "no-sample", reason)

    @property
    def has_begun(self) -> bool:
        """Whether a sample that it requires has been scored."""
        return any(self._scores[modality] for modality in self._policy.require)

    def finding(self, claim: str | None, only: str | None = None) -> Finding | None:
        """Whom the samples identify, or why they identify nobody. None while more may come.

        A `claim` was made before any sample, so the attempt has a chance at that person alone. `only` narrows
        it to one person too, but came too late to lower the bar.
        """
        if spoofs := [failure for failure in self._failures.values() if failure.cause == "spoof"]:
            return spoofs[0]
        populations = [scores.population for said in self._scores.values() for scores in said.values()]
        population = 1 if claim or self._credentials else max(populations, default=1)
        evidence = {m: self._evidence(m, claim or only) for m in self._scores if self._is_heard(m)}
        verdict = rules.decide(self._policy, evidence, population, self._pending())
        if verdict is None:
            return None
        if verdict.person:
            return Finding(verdict.person, "allowed", verdict.reason)
        return self._missing_sample(verdict) or Finding(None, "no-match", verdict.reason)

    def evidence_for(self, person: str | None) -> dict[str, float]:
        """Each modality's evidence for this person or, without one, for its best candidate."""
        heard = {m: self._evidence(m, person) for m, said in self._scores.items() if said}
        return {m: round(max(said.people.values(), default=0.0), 2) for m, said in heard.items()}

    def candidates(self, person: str) -> dict[str, Candidate]:
        """For each modality, what its matcher said of this person."""
        return {
            modality: candidate
            for modality, said in self._scores.items()
            for scores in said.values()
            for candidate in scores.candidates
            if candidate.person == person
        }

    def _missing_sample(self, verdict: rules.Verdict) -> Finding | None:
        """The missing sample that explains a rejection, so that it does not count against the person.

        A mismatch counts as long as the working devices could open the door. Otherwise breaking one sensor
        would buy unlimited guesses at the others.
        """
        policy, failures = self._policy, self._failures
        broken = [m for m in policy.modalities if m in failures and failures[m].cause in _DEVICE_FAULTS]
        can_open = rules.possible_votes(policy, set(policy.modalities) - set(broken)) >= policy.votes
        if verdict.ground is rules.Ground.MISMATCH and can_open:
            return None
        missing = [
            failures[m] for m in policy.modalities if m in broken or (m in failures and m in policy.require)
        ]
        return min(missing, key=lambda failure: _WORST_FIRST.index(failure.cause), default=None)

    def _is_heard(self, modality: str) -> bool:
        """Every algorithm must have answered, or the quicker one could hide a rival whom the slower one knows."""
        scored, refused = self._scores[modality].keys(), self._refusals[modality].keys()
        return bool(scored) and len(scored | refused) == len(self._algorithms[modality])

    def _pending(self) -> list[str]:
        return [
            modality
            for modality, said in self._scores.items()
            if len(said) < len(self._algorithms[modality]) and modality not in self._failures
        ]

    def _evidence(self, modality: str, only: str | None) -> rules.Evidence:
        """The registry gives each person to one algorithm of a modality, so their candidates do not overlap."""
        said = self._scores[modality].values()
        found = [one for scores in said for one in scores.candidates if only in (None, one.person)]
        return rules.Evidence(
            people={one.person: one.evidence for one in found},
            wired=CARD in self._credentials or all(scores.wired for scores in said),
            stands_in_for={one.person: one.stands_in_for for one in found if one.stands_in_for},
        )

    def _give_up(self, modality: str, cause: Cause, reason: str) -> None:
        if cause == "spoof" or modality not in self._failures:
            self._failures[modality] = Finding(None, cause, f"{modality}: {reason}"[:1000])
