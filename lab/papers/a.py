"""Paper A's table: its published error rates, beside its methods and our defaults on the sets at hand."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from doorward.bus.errors import Problem
from doorward.lab.evaluation import plots
from doorward.lab.evaluation.blocks import Block, Data, Heading, Plot, Table
from doorward.lab.evaluation.evaluate import can_learn, evaluate, plan
from doorward.lab.evaluation.origin import folder_name
from doorward.lab.evaluation.report import DET_CAPTION, score_plot
from doorward.lab.evaluation.scored import scored
from doorward.lab.evaluation.scoring import Matcher
from doorward.lab.evaluation.summary import Summary, summarise
from doorward.lab.evaluation.wording import percent, span
from doorward.shared.readers.samples import Hints
from doorward.shared.site.plugins import DEFAULT

TITLE = "Paper A: biometrics on portable devices"
CITATION = (
    'Arjona, López-González, Arcenegui and Baturone, "An Educational Innovation Project Focused on the '
    'Implementation of Biometrics in Portable Devices", TAEE 2024, doi:10.1109/TAEE59541.2024.10604972.'
)
FOLDS = 5


@dataclass(frozen=True)
class Published:
    modality: str
    method: str
    eer: float
    dataset: str


PUBLISHED = (
    Published("fingerprint", "qfm16", 0.0276, "FVC2000 DB2_A"),
    Published("ecg", "wave", 0.0986, "CYBHi"),
    Published("pulse", "wave", 0.1384, "HiMotion"),
    Published("face", "facenet", 0.0083, "LFW"),
    Published("face", "facenet-lssc", 0.0118, "LFW"),
    Published("vein", "sift", 0.0943, "VERA palm"),
)


def report(
    sets: Mapping[str, Path], hints: Hints, protocol: str | None, cores: int | None
) -> Iterator[Block]:
    notes: dict[str, None] = {}
    data: dict[str, Data] = {}

    @cache
    def measure(modality: str, name: str) -> Summary | None:
        if modality not in sets:
            return None
        try:
            matcher = Matcher(modality, name, hints, cores=cores)
            folds = FOLDS if can_learn(matcher) else None
            planned = replace(plan(modality, sets[modality], protocol), folds=folds)
            summary = summarise(scored(evaluate(matcher, planned)))
        except Problem as problem:  # A missing model must not cost the other rows.
            notes[f"{modality}, {name}: not measured: {problem}"] = None
            return None
        data[modality], figures = Data(sets[modality], planned.dataset.paths()), summary.figures
        failed = f"{figures.algorithm} failed to acquire {figures.failures_to_acquire}, counted as errors."
        for note in [*figures.notes, *[failed] * bool(figures.refused)]:
            notes[f"{modality}: {note}"] = None
        return summary

    rows = [
        _row(p, sets.get(p.modality), measure(p.modality, p.method), measure(p.modality, DEFAULT))
        for p in PUBLISHED
    ]
    if not any(measure(paper.modality, name) for paper in PUBLISHED for name in (paper.method, DEFAULT)):
        raise Problem(next(iter(notes), "paper A has none of these modalities"))
    columns = ["method", "published", "set here", "that method here", "our default"]
    yield f"Paper A: {CITATION}"
    yield Table("Equal error rates, with 95% intervals resampled by person", columns, rows, words=3)
    yield "A published figure is for the paper's own set. Only the last two columns share a set."
    yield from notes
    yield from data.values()
    for modality in data:
        methods = [paper.method for paper in PUBLISHED if paper.modality == modality]
        measured = {s.figures.algorithm: s for name in (*methods, DEFAULT) if (s := measure(modality, name))}
        yield from _plots(modality, folder_name(sets[modality]), measured)


def _plots(modality: str, dataset: str, measured: Mapping[str, Summary]) -> Iterator[Block]:
    yield Heading(f"{modality}, on {dataset}")
    det = partial(plots.det, [*measured.values()], title=f"DET: {modality}, {dataset}")
    yield Plot(f"{modality}-det", DET_CAPTION, det)
    yield from (score_plot(summary, f"{modality}-") for summary in measured.values())


def _row(paper: Published, path: Path | None, method: Summary | None, default: Summary | None) -> list[str]:
    either = method or default
    here = f"{folder_name(path)}\n{either.figures.protocol if either else ''}" if path else "none given"
    measured = [
        f"{percent(s.figures.eer)}\n{span(s.figures.eer_interval)}" if s else "" for s in (method, default)
    ]
    return [f"{paper.modality}\n{paper.method}", f"{percent(paper.eer)}\n{paper.dataset}", here, *measured]
