"""Cuts a filtered recording into beats, and keeps those that agree."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import find_peaks

from doorward.shared.samples import Refusal
from doorward.shared.signals.cleaning import Floats

Times = NDArray[np.float64]

MIN_BEATS = 5
_REFRACTORY_S = 0.3  # 200 beats a minute
_SLOWEST_S = 1.5  # 40 beats a minute


def find_beats(strength: Floats, rate_hz: float, share: float) -> Times:
    """The times, to a fraction of a sample, of the peaks that reach a `share` of a usual beat's."""
    window = round(_SLOWEST_S * rate_hz)
    tallest = np.sort(strength[: len(strength) // window * window].reshape(-1, window).max(axis=1))
    usual = tallest[(len(tallest) - 1) // 2]
    peaks, _ = find_peaks(strength, height=share * usual, distance=_REFRACTORY_S * rate_hz)
    before, at, after = strength[peaks - 1], strength[peaks], strength[peaks + 1]
    return np.asarray((peaks + 0.5 * (after - before) / (2 * at - before - after + 1e-20)) / rate_hz)


def usual_interval_s(beats_s: Times) -> float:
    if len(beats_s) < MIN_BEATS:
        raise Refusal("too few heartbeats: hold on for longer")
    return float(np.sort(np.diff(beats_s))[(len(beats_s) - 1) // 2])


def cut(values: Floats, rate_hz: float, beats_s: Times, offsets_s: Times) -> Floats:
    """A row for each beat that lies wholly inside the recording."""
    places = (beats_s[:, None] + offsets_s) * rate_hz
    places = places[(places.min(axis=1) >= 0) & (places.max(axis=1) < len(values) - 1)]
    if len(places) < MIN_BEATS:
        raise Refusal("too few heartbeats: hold on for longer")
    whole = places.astype(np.intp)
    return np.asarray(values[whole] + (places - whole) * (values[whole + 1] - values[whole]), np.float32)


def unit(rows: Floats) -> Floats:
    """Each row with mean 0 and length 1."""
    centred = rows - rows.mean(axis=-1, keepdims=True)
    return np.asarray(centred / (np.sqrt(np.square(centred).sum(axis=-1, keepdims=True)) + 1e-20))


def agreeing(beats: Floats, min_likeness: float) -> Floats:
    """The best three quarters of the beats, at length 1. Refuses if too few are alike."""
    beats = unit(beats)
    likeness = beats @ unit(np.sort(beats, axis=0)[len(beats) // 2])
    best = np.argsort(-likeness)[: max(MIN_BEATS, len(beats) * 3 // 4)]
    if likeness[best[MIN_BEATS - 1]] < min_likeness:
        raise Refusal("no steady heartbeat found: keep still")
    return beats[best]
