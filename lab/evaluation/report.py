"""An evaluation as tables, as a page and as JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from doorward.lab.evaluation.blocks import Block, Heading, Plot, Table
from doorward.lab.evaluation.origin import command, folder_name, version
from doorward.lab.evaluation.summary import FIXED_FALSE_ALARMS, FIXED_FMRS, STATED_FMRS, Figures, Summary
from doorward.lab.evaluation.wording import percent, some, span

DET_CAPTION = (
    "Both errors at every threshold; nearer the lower left is better. Dots mark the EER, "
    "and a rate of zero lies along the edge."
)


def as_json(summaries: Sequence[Summary]) -> str:
    origin = {"version": version(), "command": command()}
    return json.dumps([asdict(summary.figures) | origin for summary in summaries], indent=2, allow_nan=False)


def tables(summaries: Sequence[Summary]) -> Iterator[Block]:
    everyone = [summary.figures for summary in summaries]
    yield from dict.fromkeys(map(_what_was_compared, everyone))
    yield _verification(everyone)
    yield from _lfw(everyone)
    yield from _identification(everyone)
    if calibrated := [figures for figures in everyone if figures.observed_fmr_at_stated]:
        yield Table(
            "Observed false-match rate, at each rate that the calibration states",
            ["algorithm", *map(_brief, STATED_FMRS)],
            [[f.algorithm, *map(percent, f.observed_fmr_at_stated.values())] for f in calibrated],
        )
    yield '"too few" marks a figure that this set is too small to show.'
    yield from dict.fromkeys(note for figures in everyone for note in figures.notes)
    if any(figures.refused for figures in everyone):
        yield "A sample that failed to acquire matches nobody: its genuine pairs count as errors."
    for figures in everyone:
        by_reason: dict[str, list[str]] = {}
        for name, reason in figures.refused.items():
            by_reason.setdefault(reason, []).append(name)
        for reason, names in sorted(by_reason.items(), key=lambda item: -len(item[1]))[:10]:
            yield f"{figures.algorithm} refused {some(names)}: {reason}"


def title(summaries: Sequence[Summary]) -> str:
    first = summaries[0].figures
    if first.modality:
        return f"Error rates: {first.modality}, {folder_name(Path(first.dataset))}"
    return f"Error rates: {some([summary.figures.algorithm for summary in summaries])}"


def page_blocks(summaries: Sequence[Summary]) -> Iterator[Block]:
    from doorward.lab.evaluation import plots

    yield from tables(summaries)
    yield Heading("Curves")
    yield Plot("det", DET_CAPTION, partial(plots.det, summaries))
    caption = "Genuine pairs matched against false matches; higher is better."
    yield Plot("roc", caption, partial(plots.roc, summaries))
    if ranked := any(summary.drawing.cmc is not None for summary in summaries):
        caption = "How often a search finds the right person among its first candidates."
        yield Plot("cmc", caption, partial(plots.cmc, summaries))
    if calibrated := [summary for summary in summaries if summary.figures.observed_fmr_at_stated]:
        caption = "Above the line, strangers match more often than stated. Rates of zero are not drawn."
        yield Plot("calibration", caption, partial(plots.calibration, calibrated))
    if not ranked:
        yield "There is no CMC, since these pairs compare no named sample with everybody."
    yield Heading("Score distributions")
    yield from map(score_plot, summaries)
    if refused := [[s.figures.algorithm, *item] for s in summaries for item in s.figures.refused.items()]:
        yield Table("Failures to acquire", ["algorithm", "sample", "reason"], refused, words=3)


def score_plot(summary: Summary, prefix: str = "") -> Plot:
    from doorward.lab.evaluation import plots

    name = summary.figures.algorithm
    caption = f"Genuine and impostor scores of {name}, without refused pairs."
    return Plot(f"{prefix}scores-{name}", caption, partial(plots.distributions, summary))


def _what_was_compared(f: Figures) -> str:
    counts = ", ".join(f"{n:,} {what}" for n, what in ((f.people, "people"), (f.samples, "samples")) if n)
    protocol = f"Protocol {f.protocol}" if f.modality else "Distances" if f.distances else "Similarities"
    return (
        f"{f.dataset} ({f.layout}){': ' * bool(counts)}{counts}. "
        f"{protocol}: {f.genuine_pairs:,} genuine and {f.impostor_pairs:,} impostor pairs."
    )


def _brief(rate: float) -> str:
    return f"{rate * 100:g}%"


def _verification(everyone: Sequence[Figures]) -> Table:
    at_fmrs = [f"FNMR at\nFMR {_brief(fmr)}" for fmr in FIXED_FMRS]
    columns = ["algorithm", "EER", "95% interval", *at_fmrs, "failed to\nacquire"]
    rows = []
    for f in everyone:
        fnmrs = map(percent, f.fnmr_at_fmr.values())
        interval = span(f.eer_interval) if f.people else "unknown"
        rows.append([f.algorithm, percent(f.eer), interval, *fnmrs, f.failures_to_acquire])
    return Table("Verification (the interval is resampled by person)", columns, rows)


def _lfw(everyone: Sequence[Figures]) -> Iterator[Table]:
    if rows := [
        [f.algorithm, lfw["folds"], percent(lfw["mean"]), percent(lfw["standard_error"])]
        for f in everyone
        if (lfw := f.lfw_accuracy)
    ]:
        heading = "LFW's accuracy (each fold at the threshold of the others)"
        yield Table(heading, ["algorithm", "folds", "mean", "standard error"], rows)


def _identification(everyone: Sequence[Figures]) -> Iterator[Table]:
    """A table for each size of search, since files of scores may come from different sets."""
    by_size: dict[tuple[int, int, int], list[list[str]]] = {}
    for f in everyone:
        if found := f.identification:
            row = [f.algorithm, *map(percent, (found["rank_1"], *(found["fnir_at_fpir"] or {}).values()))]
            by_size.setdefault((found["gallery"], found["searches"], found["stranger_searches"]), []).append(
                row
            )
    for (gallery, searches, strangers), rows in by_size.items():
        heading = f"Identification among {gallery:,} people ({searches:,} searches for one of them"
        columns = ["algorithm", "rank 1"]
        if strangers:
            heading += f", {strangers:,} for a stranger"
            columns += [f"missed at {_brief(rate)}\nfalse alarms" for rate in FIXED_FALSE_ALARMS]
        yield Table(f"{heading})", columns, rows)
