"""Finds a data set's samples, and whose each one is."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doorward.bus.errors import Problem
from doorward.shared.readers.samples import SIGNAL_MODALITIES, SIGNAL_SUFFIXES

MAX_FILES = 500_000
IMAGE_SUFFIXES = frozenset(
    {
        ".png",
        ".jpg",
        ".jpeg",
        ".bmp",
        ".tif",
        ".tiff",
        ".pgm",
        ".ppm",
        ".webp",
        ".gif",
        ".jp2",
        ".avif",
        ".heic",
        ".wsq",
    }
)
LIST_NAMES = ("pairs.csv", "pairs.txt")
STAGES_ENDING = "-stages.png"

_SUFFIXES: dict[str, tuple[frozenset[str], ...]] = {
    **dict.fromkeys(("fingerprint", "face", "vein"), (IMAGE_SUFFIXES,)),
    **dict.fromkeys(SIGNAL_MODALITIES, (SIGNAL_SUFFIXES,)),
}
_NOT_A_SAMPLE = re.compile(r"(readme|licen[cs]e|notes?|sha\d+sums|pairs)", re.IGNORECASE)
_FOLDER = re.compile(r"^([^/]+)/")
_FVC_NAME = re.compile(r"^([^/]+)_\d+\.\w+$")
_WHOLE_NAME = re.compile(r"^([^/]+)\.\w+$")


@dataclass(frozen=True)
class Dataset:
    root: Path
    files: list[str]
    """Relative to `root`."""
    owners: list[str]
    layout: str
    strays: list[str] = field(default_factory=list)
    """Files that were passed over, since they are not samples or belong to nobody."""

    def paths(self) -> list[Path]:
        """Every file that holds its samples. A WFDB record keeps its values beside its header."""
        named = [self.root / name for name in self.files]
        return named + [path.with_suffix(".dat") for path in named if path.suffix.lower() == ".hea"]


def scan(root: Path, modality: str, pattern: str | None = None) -> Dataset:
    """Lists a folder's samples and their owners. The groups of the regex `pattern` pick a person out of a path."""
    if not root.is_dir():
        raise Problem(f"{root}: no such folder")
    names = sorted(_walk(root), key=natural)
    # A WFDB record is named by its header, which leads to the other files.
    records = {name[:-4] for name in names if name.lower().endswith(".hea")}
    names = [
        name
        for name in names
        if name.lower() not in LIST_NAMES and not (name.lower().endswith(".dat") and name[:-4] in records)
    ]
    # A plug-in's modality may be of either kind, so there the commoner kind of file is taken.
    kinds = _SUFFIXES.get(modality, (IMAGE_SUFFIXES, SIGNAL_SUFFIXES))
    given = _without_own_results(names)
    samples = max(([name for name in given if _is_sample(Path(name), kind)] for kind in kinds), key=len)
    if not samples:
        raise Problem(f"{root}: holds no {modality} sample ({', '.join(sorted(kinds[0]))})")
    layout, owners = find_owners(samples, pattern)
    if len(set(owners.values())) < 2:
        raise Problem(
            f"{root}: fewer than two people by {layout}; use a folder per person, "
            "names such as 101_1.png, or a --pattern that picks the person out of a path"
        )
    strays = [name for name in names if name not in owners]
    return Dataset(root, [*owners], [*owners.values()], layout, strays)


def find_owners(files: Sequence[str], pattern: str | None) -> tuple[str, dict[str, str]]:
    """The layout that accounts for most files, and the owner of each file that it accounts for."""
    layouts = {"a folder per person": _FOLDER, "FVC-style names": _FVC_NAME}
    if pattern:
        layouts = {f"the pattern {pattern}": _compiled(pattern)}
    found = {layout: _owners(files, rule) for layout, rule in layouts.items()}
    if not pattern and not any(found.values()):
        return "a recording per person", _owners(files, _WHOLE_NAME)
    return max(found.items(), key=lambda candidate: len(candidate[1]))


def mixed_folders(dataset: Dataset) -> list[str]:
    """People whose files are named as those of several, as when a folder of whole FVC sets was given."""
    numbers: dict[str, set[str]] = {}
    for name, owner in zip(dataset.files, dataset.owners, strict=True):
        if match := re.search(r"/(\d{3,})_\d+\.\w+$", name):
            numbers.setdefault(owner, set()).add(match[1])
    return [owner for owner, found in numbers.items() if len(found) > 2]


def _owners(files: Sequence[str], rule: re.Pattern[str]) -> dict[str, str]:
    return {name: "/".join(match.groups("")) for name in files if (match := rule.search(name))}


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        rule = re.compile(pattern)
    except re.error as error:
        raise Problem(f"--pattern is not a regular expression: {error}") from error
    if not rule.groups:
        raise Problem(r"--pattern needs brackets around the person, as in 'subject(\d+)'")
    return rule


def _without_own_results(names: Sequence[str]) -> list[str]:
    """The pictures of `inspect` and the points of plots, if they were saved among the samples, are nobody's."""
    points = {f"{name.removesuffix('.svg')}.csv" for name in names if name.endswith(".svg")}
    return [name for name in names if name not in points and not name.endswith(STAGES_ENDING)]


def _is_sample(name: Path, suffixes: frozenset[str]) -> bool:
    return name.suffix.lower() in suffixes and not _NOT_A_SAMPLE.fullmatch(name.stem)


def _walk(root: Path) -> Iterator[str]:
    """Follows links, since people put subsets together from them. Hidden files are the system's own."""
    seen, count = set(), 0
    for folder, folders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        if (count := count + len(files)) > MAX_FILES:
            raise Problem(f"{root}: more than {MAX_FILES:,} files; evaluate a part of it")
        inside = Path(folder).relative_to(root)
        yield from ((inside / name).as_posix() for name in files if not name.startswith("."))


def natural(name: str) -> list[str | int]:
    """Puts 1_2 before 1_10, so that "the first sample" is the one that people mean."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
