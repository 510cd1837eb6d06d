"""`doorward evaluate`: from a folder to scored comparisons."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from doorward.bus.errors import Problem
from doorward.lab.evaluation import protocols
from doorward.lab.evaluation.datasets import LIST_NAMES, Dataset, scan
from doorward.lab.evaluation.pair_lists import read_lfw_pairs, read_pairs_csv
from doorward.lab.evaluation.protocols import Pairs
from doorward.lab.evaluation.rates import Flags, Floats, Indices
from doorward.lab.evaluation.scoring import Extracted, Matcher
from doorward.shared.algorithm import Algorithm

PIECE_S = 10.0
_LIST_OF_PROTOCOL = dict(zip(("pairs", "lfw"), LIST_NAMES, strict=True))
PROTOCOLS = (*_LIST_OF_PROTOCOL, *protocols.BY_NAME)


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    protocol: str
    pairs: Pairs | None = None
    """From the set's own list. Without one they follow from the protocol, once recordings are cut."""
    folds: int | None = None
    piece_s: float = PIECE_S
    listing: Path | None = None
    """The file that `pairs` came from."""


@dataclass(frozen=True)
class Samples:
    """A data set's samples, after long recordings were cut, and what an algorithm made of each."""

    names: list[str]
    file: Indices
    person: Indices
    enrolled: list[Extracted]
    probes: list[Extracted]
    """They differ from `enrolled` only under a spoof check."""


@dataclass(frozen=True)
class Evaluation:
    matcher: Matcher
    plan: Plan
    samples: Samples
    pairs: Pairs
    scores: Floats
    relearned: bool
    """Whether each score comes from a fit to other people."""


def plan(
    modality: str,
    path: Path,
    protocol: str | None = None,
    pattern: str | None = None,
    listing: Path | None = None,
) -> Plan:
    """Chooses the samples and pairs of a folder or a list. A folder's own list is used unless `protocol` says not."""
    if protocol and protocol not in PROTOCOLS:
        raise Problem(f"no protocol {protocol!r}; choose from {', '.join(PROTOCOLS)}")
    if path.is_file():
        path, listing = path.parent, path
    if protocol in protocols.BY_NAME and listing:
        raise Problem(f"--protocol {protocol} makes its own pairs, so give it a folder and no list")
    if protocol in _LIST_OF_PROTOCOL:
        listing = listing or path / _LIST_OF_PROTOCOL[protocol]
    elif not protocol:
        listing = listing or next((path / name for name in LIST_NAMES if (path / name).is_file()), None)

    if not listing:
        return Plan(scan(path, modality, pattern), protocol or "all")
    protocol = protocol or ("lfw" if listing.suffix.lower() == ".txt" else "pairs")
    dataset, pairs = read_lfw_pairs(listing, path) if protocol == "lfw" else read_pairs_csv(listing, pattern)
    check_pairs(pairs, str(listing))
    return Plan(dataset, protocol, pairs, piece_s=0, listing=listing)


def evaluate(matcher: Matcher, plan: Plan) -> Evaluation:
    samples = extract_all(matcher, plan.dataset, plan.piece_s if plan.pairs is None else 0)
    pairs = plan.pairs or protocols.BY_NAME[plan.protocol](samples.person)
    check_pairs(pairs, str(plan.dataset.root))
    if plan.folds:
        # Fixed and shuffled, since neighbours in a list are often alike: one sitting, or one pair of hands.
        fold = np.random.default_rng(0).permutation(samples.person.max() + 1)[samples.person] % plan.folds
        pairs = pairs.where(fold[pairs.enrol] == fold[pairs.probe])
        check_pairs(pairs, f"{plan.dataset.root} in {plan.folds} folds")
        if can_learn(matcher):
            scores = _scores_by_fold(matcher, samples, pairs, fold.astype(np.int32))
            return Evaluation(matcher, plan, samples, pairs, scores, relearned=True)
    scores = matcher.score(samples.enrolled, samples.probes, pairs.enrol, pairs.probe)
    return Evaluation(matcher, plan, samples, pairs, scores, relearned=False)


def can_learn(matcher: Matcher) -> bool:
    return type(matcher.algorithm).learn is not Algorithm.learn


def extract_all(matcher: Matcher, dataset: Dataset, piece_s: float) -> Samples:
    paths = [dataset.root / name for name in dataset.files]
    by_file = matcher.extract(paths, piece_s=piece_s)
    probes_by_file = matcher.extract(paths, as_probes=True, piece_s=piece_s) if matcher.liveness else by_file
    enrolled, probes = ([item for pieces in side for item in pieces] for side in (by_file, probes_by_file))
    if all(isinstance(item, str) for item in enrolled):
        reason = Counter(enrolled).most_common(1)[0][0]
        hint = ". For the scores in a file, leave out the modality" * dataset.layout.lower().endswith(".csv")
        raise Problem(f"{dataset.root}: {matcher.name} can use no sample; most often: {reason}{hint}")
    names = [
        f"{name}#{number}" if len(pieces) > 1 else name
        for name, pieces in zip(dataset.files, by_file, strict=True)
        for number in range(1, len(pieces) + 1)
    ]
    file = np.repeat(np.arange(len(paths), dtype=np.int32), [len(pieces) for pieces in by_file])
    person = np.unique(dataset.owners, return_inverse=True)[1].astype(np.int32)[file]
    return Samples(names, file, person, enrolled, probes)


def _scores_by_fold(matcher: Matcher, samples: Samples, pairs: Pairs, fold: Indices) -> Floats:
    scores = np.empty(len(pairs.same))
    for number in np.unique(fold):
        others = templates_by_person(samples, fold != number)
        try:
            learned = matcher.algorithm.learn(others)
        except Problem as problem:
            raise Problem(
                f"{problem}; with one fold left out for testing, {len(others)} people remain"
            ) from problem
        tested = fold[pairs.probe] == number
        scores[tested] = replace(matcher, learned=learned).score(
            samples.enrolled, samples.probes, pairs.enrol[tested], pairs.probe[tested]
        )
    return scores


def templates_by_person(samples: Samples, chosen: Flags) -> list[list[Extracted]]:
    people: dict[int, list[Extracted]] = {}
    for index in np.flatnonzero(chosen):
        if not isinstance(samples.enrolled[index], str):
            people.setdefault(samples.person[index], []).append(samples.enrolled[index])
    return list(people.values())


def check_pairs(pairs: Pairs, place: str) -> None:
    if not pairs.same.any():
        raise Problem(f"{place}: no genuine pair; error rates need two samples of the same person")
    if pairs.same.all():
        raise Problem(f"{place}: no impostor pair; error rates need samples of different people")
