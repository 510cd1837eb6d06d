"""Cuts a filtered recording into beats, and averages those that agree."""

import math
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from doorward.shared.samples import Refusal
from doorward.shared.signals.cleaning import NO_HEARTBEAT, TOO_FEW_BEATS, Floats

Times = NDArray[np.float64]

MIN_BEATS = 5
_MIN_GOOD_SHARE = 0.4  # In a long enough noise, a few stretches always look alike.
_REFRACTORY_S = 0.3  # 200 beats a minute
_SLOWEST_S = 1.5  # 40 beats a minute
_NEIGHBOURS = np.array([[-1], [0], [1]])


def find_beats(strength: Floats, rate_hz: float, share: float) -> Times:
    """The times, to a fraction of a sample, of the peaks that reach a `share` of a usual beat's."""
    window = round(_SLOWEST_S * rate_hz)
    tallest = strength[: len(strength) // window * window].reshape(-1, window).max(axis=1)
    peaks = _peaks(strength, share * median_low(tallest.tolist()), _REFRACTORY_S * rate_hz)
    if len(peaks) < MIN_BEATS:
        raise Refusal(*TOO_FEW_BEATS)
    if (peaks[1:] - peaks[:-1]).min() > window:
        raise Refusal(*NO_HEARTBEAT)
    return peak_times(strength, rate_hz, peaks)


def peak_times(values: Floats, rate_hz: float, peaks: NDArray[np.intp]) -> Times:
    """The tops of the parabolas through each peak and its neighbours."""
    before, at, after = values.take(peaks + _NEIGHBOURS, mode="clip")
    fractions = 0.5 * (after - before) / (2 * at - before - after + 1e-20)
    return np.asarray((peaks + fractions.clip(-0.5, 0.5)) / rate_hz)


def _peaks(values: Floats, height: float, distance: float) -> NDArray[np.intp]:
    """As scipy.signal's `find_peaks`, whose import would double the time that a matcher takes to start."""
    inner = values[1:-1]
    tops = ((inner >= height) & (inner > values[:-2]) & (inner >= values[2:])).nonzero()[0] + 1
    crowded, reach, kept = np.zeros(len(values), np.bool_), math.ceil(distance), []
    for top in tops[(-values[tops]).argsort()].tolist():
        if not crowded[top]:
            kept.append(top)
            crowded[max(top - reach + 1, 0) : top + reach] = True
    return np.array(sorted(kept), np.intp)


def peaks_after(values: Floats, rate_hz: float, onsets_s: Times, within_s: float) -> Times:
    onsets = (onsets_s * rate_hz).astype(np.intp)
    reach = round(within_s * rate_hz)
    return np.array([(onset + values[onset : onset + reach].argmax()) / rate_hz for onset in onsets])


def usual_interval_s(beats_s: Times) -> float:
    return float(median_low((beats_s[1:] - beats_s[:-1]).tolist()))


def cut(views: Floats, rate_hz: float, beats_s: Times, offsets_s: Times) -> Floats:
    """Cuts out each beat that lies wholly inside the recording: from (view, sample) to (view, beat, offset)."""
    places = (beats_s[:, None] + offsets_s) * rate_hz
    places = places[(places[:, 0] >= 0) & (places[:, -1] < views.shape[1] - 1)]
    if len(places) < MIN_BEATS:
        raise Refusal(*TOO_FEW_BEATS)
    whole = places.astype(np.intp)
    before, after = views.take(whole, axis=1), views.take(whole + 1, axis=1)
    return np.asarray(before + (places - whole).astype(np.float32) * (after - before))


def unit(rows: Floats) -> Floats:
    """Each row with mean 0 and length 1."""
    centred = rows - rows.sum(axis=-1, keepdims=True) / rows.shape[-1]
    return np.asarray(centred / np.sqrt(np.vecdot(centred, centred) + 1e-36)[..., None])


def average(beats: Floats, min_likeness: float) -> tuple[Floats, Floats]:
    """The mean of the beats that are like their median, and those beats, at length 1. Refuses if they are few.

    A noisier beat counts for less.
    """
    beats = unit(beats)
    count = beats.shape[1]
    likeness = np.vecdot(beats, unit(np.sort(beats, axis=1)[:, count // 2, None]))
    good = (likeness[0] >= min_likeness).nonzero()[0]
    if len(good) < max(MIN_BEATS, _MIN_GOOD_SHARE * count):
        raise Refusal(*NO_HEARTBEAT)
    kept, noises = beats.take(good, axis=1), 1.00001 - likeness.take(good, axis=1)
    # The usual noise is added, or the beat that happens to lie nearest the median would outweigh the rest.
    weights = (noises + np.sort(noises)[:, len(good) // 2, None]) ** -2
    return unit((weights[:, None] @ kept)[:, 0]), kept
