"""Which samples a score file compares, whose they are, and so which of its pairs are genuine."""

import posixpath
import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from doorward.bus.errors import Problem
from doorward.lab.evaluation.datasets import find_owners, natural
from doorward.lab.evaluation.pair_lists import is_same
from doorward.lab.evaluation.rates import Flags, Indices
from doorward.lab.evaluation.score_files.columns import ADD_A_HEADER
from doorward.lab.evaluation.score_files.table import ScoreTable, TextColumn

SIDES = ("enrol", "probe")


@dataclass(frozen=True)
class Samples:
    enrol: Indices
    probe: Indices
    names: list[str] | None
    owners: list[str] | None


def samples_of(table: ScoreTable) -> Samples:
    """Numbers the samples in the order of their names, as an evaluation of a folder does."""
    texts, unnamed = table.texts, TextColumn([""], np.zeros(len(table.lines), np.int32))
    has_people = all(f"{side}_person" in texts for side in SIDES)
    has_names = "probe" in texts and (has_people or "enrol" in texts)
    sides = []
    for side in SIDES:
        for role, needed in ((side, has_names), (f"{side}_person", has_people)):
            if needed and role in texts and "" in texts[role].distinct:
                raise table.problem(
                    np.argmax(texts[role].of_row == texts[role].distinct.index("")), f"{role} is empty"
                )
        name, person = texts.get(side, unnamed), texts[f"{side}_person"] if has_people else unnamed
        people = len(person.distinct)
        found, of_row = np.unique(name.of_row.astype(np.int64) * people + person.of_row, return_inverse=True)
        keys = [
            (name.distinct[k // people].replace("\\", "/"), person.distinct[k % people])
            for k in found.tolist()
        ]
        if side in texts and not table.score_heading and has_people and len(keys) > len(name.distinct):
            raise Problem(f"{table.path}: its columns are not in bob's order; {ADD_A_HEADER}")
        sides.append((keys, of_row))
    ordered = sorted({key for keys, _ in sides for key in keys}, key=lambda key: (natural(key[0]), key))
    place = {key: index for index, key in enumerate(ordered)}
    enrol, probe = (np.array([place[key] for key in keys], np.int32)[of_row] for keys, of_row in sides)
    names = [name or owner for name, owner in ordered] if has_names else None
    return Samples(enrol, probe, names, [owner for _, owner in ordered] if has_people else None)


def owners_by_name(table: ScoreTable, names: list[str] | None, pattern: str | None) -> tuple[str, list[str]]:
    """People as the samples' paths show them, below the folder that all share."""
    if names:
        shared = 0 if pattern else posixpath.commonprefix(names).rfind("/") + 1
        rule, owners = find_owners([name[shared:] for name in names], pattern)
        if all(name[shared:] in owners for name in names):
            return rule, [owners[name[shared:]] for name in names]
    fix = "a --pattern that picks the person out of a name" if names else "lists as --genuine and --impostor"
    raise Problem(
        f"{table.path}: nothing says which pairs are genuine; add a column 'same' of 1 and 0, or give {fix}"
    )


def one_owner(owners: list[str], samples: Samples) -> Flags:
    person = np.unique(owners, return_inverse=True)[1]
    return np.asarray(person[samples.enrol] == person[samples.probe])


def genuine_pairs(table: ScoreTable, samples: Samples) -> Flags:
    if not (labels := table.texts.get("same")):
        _check_spellings(table, samples.owners or [])
        return one_owner(samples.owners or [], samples)
    meanings = [is_same(label) for label in labels.distinct]
    if None in meanings:
        bad = meanings.index(None)
        raise table.problem(
            np.argmax(labels.of_row == bad), f"a label is 1 or 0, not {labels.distinct[bad]!r}"
        )
    if (unknown := [label for label in labels.distinct if label.startswith("-1")]) and any(
        label.startswith("0") for label in labels.distinct
    ):
        row = np.argmax(labels.of_row == labels.distinct.index(unknown[0]))
        raise table.problem(row, "the labels have both 0 and -1; mark every impostor pair with one of them")
    same = np.array(meanings, bool)[labels.of_row]
    if samples.owners and (wrong := same != one_owner(samples.owners, samples)).any():
        raise table.problem(wrong.argmax(), "the label contradicts the two people named")
    return same


def _check_spellings(table: ScoreTable, owners: list[str]) -> None:
    """With no label to go by, a person who is spelt in two ways would pass for their own impostor."""
    spelt: dict[str, str] = {}
    for owner in dict.fromkeys(owners):
        plain = unicodedata.normalize("NFKC", owner).casefold().rstrip(".")
        plain = re.sub(
            r"^0*(\d+?)(\.0+)?$", r"\1", plain
        )  # A spreadsheet turns 007 into 7, and pandas into 7.0.
        if (other := spelt.setdefault(plain, owner)) != owner:
            raise Problem(
                f"{table.path}: {other!r} and {owner!r} may be one person or two; "
                "spell them alike, or add a column 'same' of 1 and 0"
            )
