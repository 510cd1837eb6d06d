"""The curves of an evaluation. Several algorithms share each plot."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter
from scipy.special import ndtr, ndtri

from doorward.lab.evaluation.blocks import Points
from doorward.lab.evaluation.summary import STATED_FMRS, Summary
from doorward.lab.evaluation.wording import percent

LINES = ("-", "--", "-.", ":")
"""So that a print in grey still tells the curves apart."""
_DET_TICKS = (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)


def det(summaries: Sequence[Summary], figure: Figure, title: str = "DET") -> Points:
    """Draws DET curves on normal-deviate axes, where normal scores give a straight line (Martin and others, 1997)."""
    axes = figure.subplots()
    least_fmr = 0.5 / max(s.figures.impostor_pairs for s in summaries)
    least_fnmr = 0.5 / max(s.figures.genuine_pairs for s in summaries)
    most = 0.5 if max(s.figures.eer for s in summaries) < 0.1 else 0.95
    for summary, line in zip(summaries, cycle(LINES), strict=False):
        # A rate of zero has no place on these axes, so it is drawn along their edge.
        fmr, fnmr = summary.drawing.fmr.clip(least_fmr, 0.999), summary.drawing.fnmr.clip(least_fnmr, 0.999)
        eer = summary.figures.eer
        [drawn] = axes.plot(fmr, fnmr, line, label=f"{summary.figures.algorithm}, EER {percent(eer)}")
        axes.plot(max(eer, least_fmr), max(eer, least_fnmr), "o", color=drawn.get_color())
    axes.plot([1e-9, 0.99], [1e-9, 0.99], color="#999", linewidth=0.7, zorder=1)
    axes.set_xscale("function", functions=(ndtri, ndtr))
    axes.set_yscale("function", functions=(ndtri, ndtr))
    _percent_ticks(axes.xaxis, _DET_TICKS)
    _percent_ticks(axes.yaxis, _DET_TICKS)
    axes.set(xlim=(least_fmr * 0.8, most), ylim=(least_fnmr * 0.8, most))
    _finish(axes, title, "False-match rate (%)", "False non-match rate (%)")
    return _error_rates(summaries)


def roc(summaries: Sequence[Summary], figure: Figure) -> Points:
    axes = figure.subplots()
    least = 0.5 / max(s.figures.impostor_pairs for s in summaries)
    for summary, line in zip(summaries, cycle(LINES), strict=False):
        label = f"{summary.figures.algorithm}, area {summary.figures.auc:.4f}"
        axes.semilogx(summary.drawing.fmr.clip(least), 1 - summary.drawing.fnmr, line, label=label)
    _percent_ticks(axes.xaxis, np.logspace(-7, 0, 8).tolist())
    axes.yaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    axes.set(xlim=(least * 0.9, 1), ylim=(-0.01, 1.02))
    _finish(axes, "ROC", "False-match rate (%)", "Genuine pairs matched (%)")
    return _error_rates(summaries)


def cmc(summaries: Sequence[Summary], figure: Figure) -> Points:
    axes = figure.subplots()
    for summary, line in zip(summaries, cycle(LINES), strict=False):
        if (found := summary.drawing.cmc) is not None:
            label = f"{summary.figures.algorithm}, {percent(found[0])} at rank 1"
            axes.plot(np.arange(len(found))[:20] + 1, found[:20], line, marker=".", label=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    low = min(axes.get_ylim()[0], 0.9)
    axes.set_ylim(low, 1 + (1 - low) / 40)
    _finish(axes, "CMC", "Rank", "Right person at this rank or better (%)")
    ranked = [(s.figures.algorithm, s.drawing.cmc.tolist()) for s in summaries if s.drawing.cmc is not None]
    rows = [(name, *point) for name, shares in ranked for point in enumerate(shares, 1)]
    return Points(("algorithm", "rank", "found"), rows)


def calibration(summaries: Sequence[Summary], figure: Figure) -> Points:
    axes = figure.subplots()
    ends = [min(STATED_FMRS) / 3, 1]
    axes.loglog(ends, ends, color="#999", linewidth=0.7, label="as stated")
    axes.fill_between(
        ends, ends, np.multiply(ends, 3), color="#eee", label="up to three times that", zorder=0
    )
    for summary, line in zip(summaries, cycle(LINES), strict=False):
        observed = summary.figures.observed_fmr_at_stated
        seen = {float(stated): rate for stated, rate in observed.items() if rate}
        label = summary.figures.algorithm + ("" if seen else ": no stranger matched")
        axes.plot([*seen], [*seen.values()], line, marker="o", label=label)
    for axis in (axes.xaxis, axes.yaxis):
        _percent_ticks(axis, np.logspace(-5, 0, 6).tolist())
    axes.set(xlim=ends, ylim=ends)
    _finish(axes, "Calibration", "Stated false-match rate (%)", "Observed false-match rate (%)")
    rows = [
        (s.figures.algorithm, *point) for s in summaries for point in s.figures.observed_fmr_at_stated.items()
    ]
    return Points(("algorithm", "stated_fmr", "observed_fmr"), rows)


def distributions(summary: Summary, figure: Figure) -> Points:
    axes = figure.subplots()
    drawing, threshold = summary.drawing, summary.figures.eer_threshold
    histogram = partial(axes.stairs, edges=drawing.bin_edges, fill=True, alpha=0.55)
    histogram(drawing.impostor_shares, color="C1", label="impostor")
    histogram(drawing.genuine_shares, color="C0", label="genuine")
    if threshold is not None:
        label = f"EER threshold {threshold:.4g}"
        axes.axvline(threshold, color="black", linestyle="--", linewidth=1, label=label)
    axes.yaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    across = "Distance" if summary.figures.distances else "Score"
    _finish(axes, f"Scores of {summary.figures.algorithm}", across, "Share of pairs (%)")
    bins = drawing.bin_edges[:-1], drawing.bin_edges[1:], drawing.genuine_shares, drawing.impostor_shares
    return Points(("from", "to", "genuine_share", "impostor_share"), np.column_stack(bins).tolist())


def _error_rates(summaries: Sequence[Summary]) -> Points:
    rows = [
        (summary.figures.algorithm, fmr, fnmr, 1 - fnmr)
        for summary in summaries
        for fmr, fnmr in dict.fromkeys(
            zip(summary.drawing.fmr.tolist(), summary.drawing.fnmr.tolist(), strict=True)
        )
    ]
    return Points(("algorithm", "fmr", "fnmr", "genuine_matched"), rows)


def _percent_ticks(axis: Axis, rates: Sequence[float]) -> None:
    axis.set_ticks(rates, [np.format_float_positional(rate * 100, 6, trim="-") for rate in rates])
    axis.set_minor_locator(NullLocator())


def _finish(axes: Axes, title: str, across: str, up: str) -> None:
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.figure.legend(loc="outside lower center", ncols=2, fontsize="small")
