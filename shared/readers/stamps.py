"""Finds from a column of times how far apart the rows were taken, and where some were lost.

A time may be rounded down, or be that at which a computer got the row. Rows then seem to come in bursts, and a
pause shows no loss by itself. Only a delay that is never made up does.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from doorward.shared.readers.numbers import Floats
from doorward.shared.samples import Refusal

Rows = NDArray[np.intp]

_CLOCK_PERIODS_S = (3600, 12 * 3600, 24 * 3600)
_PACE_ROWS = 64  # Over half of a usual burst, and under half of what a logger takes between its rests.
_CATCH_UP_BURSTS = 32
_COARSE_ROWS = 10


class Pace(NamedTuple):
    step: float
    """From one row to the next, in the times' own unit."""
    lost: Floats
    """How many rows were lost after each one."""
    is_coarse: bool


def whole_rows(times: Floats) -> slice:
    """All but a first or last row whose time is out of step, as when a capture begins or ends in mid-line."""
    steps = _steps(times)
    if len(steps) < _COARSE_ROWS or not (longest := 2 * steps[1:-1].max()) > 0:
        return slice(None)
    return slice(0 if 0 <= steps[0] <= longest else 1, None if 0 <= steps[-1] <= longest else -1)


def find_pace(times: Floats) -> Pace | None:
    """None if the times change too seldom to show it."""
    steps = _steps(times)
    if not (steps >= 0).all():
        raise Refusal("its time column must have a value in every row, and rise")
    times = np.append(0, steps.cumsum())
    if len(ends := _burst_ends(times)) < 2:
        return None
    spans, rows = np.diff(times[ends]), np.diff(ends)
    is_cut = np.zeros(len(rows), bool)
    if len(ends) < len(times):  # The recording may have ended in mid-burst.
        rows[-1], is_cut[-1] = max(rows[-1], np.median(rows)), True
    gaps = _lasting_delays(spans, rows)
    before_gaps = np.append(gaps[1:], False) & ~gaps  # A gap may have cut the burst before it short.
    if not (whole := ~(gaps | before_gaps | is_cut)).any():
        return None
    step = spans[whole].sum() / rows[whole].sum()
    late, lost = spans / step - rows, np.zeros(len(times))
    lost[ends[:-1][gaps]] = np.rint(late + np.roll(late * before_gaps, 1))[gaps].clip(0)
    return Pace(step, lost, is_coarse=rows.max() > _COARSE_ROWS)


def _steps(times: Floats) -> Floats:
    steps = np.diff(times)
    for period in _CLOCK_PERIODS_S:  # A clock's face starts again, as at midnight.
        steps[(steps < 0) & (steps + period > 0) & (steps + period < 600)] += period
    return steps


def _burst_ends(times: Floats) -> Rows:
    """The rows that no other follows at once. Their times are the truest. Among even times, that is every row."""
    if len(times) < 2:
        return np.arange(len(times))
    reach = min(max(len(times) // 16, 1), _PACE_ROWS)
    usual_step = np.median(times[reach:] - times[:-reach]) / reach
    return np.flatnonzero(np.append(np.diff(times) > usual_step / 4, True))


def _lasting_delays(spans: Floats, rows: Rows) -> NDArray[np.bool_]:
    """Which bursts came clearly late, with none of the next making up for it. Rounding alone delays them a little."""
    clearly = max(1.5, np.median(rows) / 2)
    # The middle step may be a rounded one, so it only picks the bursts to average.
    middle_step = np.quantile(spans / rows, 0.5, method="lower")
    usual = np.abs(spans / middle_step - rows) <= clearly
    delays = np.append(0, np.cumsum(spans * rows[usual].sum() / spans[usual].sum() - rows))
    ahead = sliding_window_view(np.pad(delays[1:], (0, _CATCH_UP_BURSTS - 1), "edge"), _CATCH_UP_BURSTS)
    return np.asarray(ahead.min(1) - delays[:-1] > clearly)
