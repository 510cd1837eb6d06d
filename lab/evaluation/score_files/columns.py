"""Decides what each column of a score file holds, from its heading or else from its values."""

import re
from collections.abc import Collection, Sequence

from doorward.bus.errors import Problem
from doorward.lab.evaluation.pair_lists import is_same
from doorward.shared.readers.numbers import is_number
from doorward.shared.readers.tables import MISSING

Roles = dict[str, int]
"""The place of each column that is read: `score`, and any of those in `_HEADINGS`."""

DISTANCE = re.compile(r"(^|_)(dist|distances?|dissimilarity)($|_)")
SCORE = re.compile(rf"(^|_)(scores?|sim|similarity|similarities)($|_)|{DISTANCE.pattern}")

_ENROL, _PROBE = "(enroll?(ed|ment)?|reference|ref|bio_ref|gallery|claimed)", "(probe|query|test|real)"
_SAMPLE, _PERSON = "(file|path|image|img|sample|template|name|id)", "(person|subject|identity|user)"
# "match" is no label: it is as often the matcher's decision as the truth.
_HEADINGS = {
    "same": r"(is_?)?(same|genuine|mated|target)(_person)?|label|(ground_)?truth|y_true",
    "enrol_person": rf"{_ENROL}_{_PERSON}(_id)?|{_PERSON}_?[1a]|claimed_id",
    "probe_person": rf"{_PROBE}_{_PERSON}(_id)?|{_PERSON}_?[2b]|real_id",
    "enrol": rf"{_ENROL}(_{_SAMPLE}(_id)?)?|{_SAMPLE}_?[1a]|model_label",
    "probe": rf"{_PROBE}(_{_SAMPLE}(_id)?)?|{_SAMPLE}_?[2b]|test_label",
    "reason": "reason",
    "evidence": "stated_evidence",
    "fold": "lfw_fold",
}
_BESIDE_THE_SCORE = {
    0: (),
    2: ("enrol", "probe"),
    3: ("enrol_person", "probe_person", "probe"),  # bob's four columns
    4: ("enrol_person", "enrol", "probe_person", "probe"),  # bob's five
}
ADD_A_HEADER = "add a first line that names the columns, such as enrol,probe,score,same"


def by_heading(headings: Sequence[str], chosen: str | None, place: str) -> Roles:
    """`chosen` is the heading of the scores, if the user has named it."""
    found: dict[str, list[int]] = {}
    for index, heading in enumerate(headings):
        if heading == chosen if chosen else SCORE.search(heading):
            found.setdefault("score", []).append(index)
        elif role := next((role for role, rule in _HEADINGS.items() if re.fullmatch(rule, heading)), None):
            found.setdefault(role, []).append(index)
    for role, places in found.items():
        if len(places) > 1:
            fix = "choose one with --column" if role == "score" else "rename one"
            names = " and ".join(repr(headings[index]) for index in places)
            raise Problem(f"{place}: {names} could each be the column {role!r}; {fix}")
    return {role: index for role, [index] in found.items()}


def by_values(columns: Sequence[Collection[str]], labelled: bool, place: str) -> Roles:
    """For a file with no header, given some distinct values of each column.

    `labelled` means that the user has said whether its pairs are genuine, so only the score is wanted.
    """
    labels = [i for i, values in enumerate(columns) if {*map(is_same, values)} == {True, False}]
    labels = [] if labelled else labels
    numbers = [i for i, values in enumerate(columns) if i not in labels and _mostly_scores(values)]
    fractions = [i for i in numbers if any(re.search(r"[.,]\d*[1-9]", value) for value in columns[i])]
    if len(scores := fractions or numbers) != 1 or len(labels) > 1:
        raise Problem(f"{place}: cannot tell which column holds the scores; {ADD_A_HEADER}")
    roles = {"score": scores[0]} | ({"same": labels[0]} if labels else {})
    if labelled:
        return roles
    others = [index for index in range(len(columns)) if index not in roles.values()]
    like_bobs = not labels and scores[0] == len(others)
    if len(others) not in _BESIDE_THE_SCORE or (len(others) > 2 and not like_bobs):
        raise Problem(f"{place}: cannot tell what its {len(columns)} columns hold; {ADD_A_HEADER}")
    return roles | dict(zip(_BESIDE_THE_SCORE[len(others)], others, strict=True))


def _mostly_scores(values: Collection[str]) -> bool:
    """A few bad values do not disqualify a column, so that the message can name their line."""
    return sum(is_number(value) or value.lower() in MISSING for value in values) > len(values) / 2
