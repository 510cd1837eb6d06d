"""Refuses a recording whose beats are a machine's or a knocked cable's, which are the same for everybody.

A tick can have the shape of a heartbeat, and a paced heart keeps a clock's time. What gives interference
away is the person's own rhythm, which appears once the false beats are subtracted.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft

from doorward.shared.samples import Flaw, Refusal, Signal
from doorward.shared.signals.beats import Times, unit, usual_interval_s
from doorward.shared.signals.cleaning import Floats, usable_values

INTERFERENCE = Flaw("interference hides the heartbeat", "keep the cable still, and away from machines")

_GENERATED_WANDER_S = 0.0003  # Even a paced heart strays further from a clock than this.
_ODD_INTERVAL = 0.25  # Of the usual one.
_EVEN_SHARE, _UNEVEN_SHARE = 0.2, 0.35
_IN_STEP = 0.6
_SINE_LIKENESS = 0.97  # Real pulses stay below 0.91, and below 0.97 through a filter of 0.8 to 2.5 Hz.
_SLOW_HZ, _UPSAMPLING = 60, 5


def check_rhythm(sample: Signal, beats_s: Times, find: Callable[[Signal], Times], steady_s: float) -> None:
    """Refuses false beats. `find` gave `beats_s`, and itself refuses a recording that has no steady heartbeat.

    Beats that keep within `steady_s` of a clock are suspect, and so are very uneven ones.
    """
    if sample.rate_hz < _SLOW_HZ:  # Beats are timed less exactly, and whole samples would not subtract them.
        sample, steady_s = _upsampled(sample), max(steady_s, 0.5 / sample.rate_hz)
    steps = _steps(beats_s)
    ticks_s = _nearest_clock(beats_s, steps)
    strays_s = sorted(np.abs(beats_s - ticks_s)[1:-1].tolist())
    if strays_s[-1] < _GENERATED_WANDER_S:
        raise Refusal("the beats are too regular for a heart", "check the sensor for a test signal")
    steady = strays_s[len(strays_s) // 2] < steady_s
    if not steady and _odd_share(steps) < _UNEVEN_SHARE:
        return
    try:
        others_s = find(_without_beats(sample, ticks_s if steady else beats_s))
    except Refusal:
        return
    if _odd_share(_steps(others_s)) < _EVEN_SHARE and not _in_step(others_s, beats_s):
        raise Refusal(*INTERFERENCE)


def refuse_sine(pulse: Floats) -> None:
    """Refuses a mean pulse that is a bare sine, as when a slow sensor folds mains hum down to a heart's rate.

    The beats then follow the hum and the visitor's own average out. Only a sine has its curvature's shape.
    """
    step = len(pulse) // 16
    middle = pulse[step:-step]
    wave, bend = unit(np.array([middle, 2 * middle - pulse[: -2 * step] - pulse[2 * step :]]))
    if wave @ bend > _SINE_LIKENESS:
        raise Refusal(*INTERFERENCE)


def _upsampled(sample: Signal) -> Signal:
    values = usable_values(sample)
    length = _UPSAMPLING * len(values)
    mirrored = fft.irfft(fft.rfft(np.r_[values, values[::-1]]), 2 * length)  # The mirror joins end to start.
    return Signal(mirrored[:length].astype(np.float32), _UPSAMPLING * sample.rate_hz)


def _steps(beats_s: Times) -> Times:
    """Each interval, in usual ones."""
    return (beats_s[1:] - beats_s[:-1]) / usual_interval_s(beats_s)


def _odd_share(steps: Times) -> float:
    return np.count_nonzero(np.abs(steps - 1) > _ODD_INTERVAL) / len(steps)


def _nearest_clock(beats_s: Times, steps: Times) -> Times:
    """The evenly spaced times that fit the beats best. The filters shift the first beat and the last."""
    counts = np.concatenate([[0], np.rint(steps).cumsum()])
    counts -= counts[1:-1].sum() / (len(counts) - 2)
    inner, inner_s = counts[1:-1], beats_s[1:-1]
    return np.asarray(inner_s.sum() / len(inner) + counts * (inner @ inner_s) / (inner @ inner + 1e-9))


def _since_nearest(times_s: Times, beats_s: Times) -> Times:
    return np.asarray(times_s - beats_s[np.searchsorted((beats_s[1:] + beats_s[:-1]) / 2, times_s)])


def _without_beats(sample: Signal, beats_s: Times) -> Signal:
    """Each value less the mean of all that lie as far from their nearest beat."""
    values = usable_values(sample)
    offsets = np.rint(_since_nearest(np.arange(len(values)) / sample.rate_hz, beats_s) * sample.rate_hz)
    places = (offsets - offsets.min()).astype(np.intp)
    # Nothing is subtracted where few beats reach, or nothing would be left there.
    centred = values - values.mean()
    counts = np.bincount(places)
    usual = np.bincount(places, centred) / np.maximum(counts, 1) * (counts > 2)
    return Signal((centred - usual[places]).astype(np.float32), sample.rate_hz)


def _in_step(others_s: Times, beats_s: Times) -> bool:
    """Whether they keep one place among the beats, as what is left of a real heart's beats does."""
    phases = np.interp(others_s, beats_s, np.arange(len(beats_s)), left=np.nan, right=np.nan)
    phases = phases[~np.isnan(phases)]
    return bool(abs(np.exp(2j * np.pi * phases).sum()) >= _IN_STEP * len(phases))
