"""Draws the lab's pictures, all in one style."""

import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from doorward.lab.evaluation.blocks import Plot
from doorward.shared.readers.writers import format_table

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DOTS_PER_INCH = 160


@dataclass(frozen=True)
class Drawn:
    """A plot as the two files that can be saved of it: the picture and its points."""

    plot: Plot
    svg: bytes
    csv: bytes


def drawn(plot: Plot, description: str) -> Drawn:
    """Draws a plot as SVG, with `description` in its metadata."""
    picture = io.BytesIO()
    with _style():
        figure = Figure(plot.inches, layout="constrained")
        points = plot.draw(figure)
        figure.savefig(picture, format="svg", metadata={"Date": None, "Description": description})
    return Drawn(plot, picture.getvalue(), format_table(points.columns, points.rows).encode(errors="replace"))


def png(draw: Callable[[Figure], None], inches: tuple[float, float]) -> bytes:
    picture = io.BytesIO()
    with _style():
        figure = Figure(inches, _DOTS_PER_INCH, layout="constrained")
        draw(figure)
        figure.savefig(picture, format="png")
    return picture.getvalue()


def _style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(
        {
            "axes.prop_cycle": cycler(color=_COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "grid.color": "#e4e4e4",
            "legend.framealpha": 0.9,
            "legend.edgecolor": "none",
            "svg.hashsalt": "doorward",  # The same data then gives the same file.
            "text.parse_math": False,  # A dollar sign in somebody's label is just that.
        }
    )
