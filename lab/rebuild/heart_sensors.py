"""Imitates other sensors and other days, by changing a real recording of a heart."""

from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, signal

from doorward.shared.samples import Signal
from doorward.shared.signals.cleaning import Floats

Change = Callable[[Signal], Signal]


def unchanged(recording: Signal) -> Signal:
    return recording


def band(low_hz: float, high_hz: float, order: int = 1, kind: str = "butter") -> Change:
    """An analogue filter, which delays each frequency differently. `kind` is scipy's name for its family."""

    def change(recording: Signal) -> Signal:
        sections = signal.iirfilter(
            order, (low_hz, high_hz), rp=1, rs=30, ftype=kind, fs=recording.rate_hz, output="sos"
        )
        return _signal(signal.sosfilt(sections, _centred(recording)), recording.rate_hz)

    return change


def faster(factor: float) -> Change:
    """Another heart rate, crudely: the whole beat is squeezed, where a real heart mostly shortens its rest."""
    return lambda recording: Signal(recording.values, recording.rate_hz * factor)


def noise(share: float, top_hz: float) -> Change:
    """Adds noise that fades above `top_hz`, as a share of the heartbeat's strength."""

    def change(recording: Signal) -> Signal:
        # Seeded by the recording: the same on every run, and different for every person.
        white = np.random.default_rng(recording.values.view(np.uint32)).normal(size=len(recording.values))
        added = signal.sosfilt(signal.butter(1, top_hz, fs=recording.rate_hz, output="sos"), white)
        strength = band(1, 40)(recording).values.std()
        return _signal(recording.values + added * (share * strength / added.std()), recording.rate_hz)

    return change


def sampled_at(rate_hz: int) -> Change:
    return lambda recording: _signal(
        signal.resample_poly(_centred(recording), rate_hz, round(recording.rate_hz)), rate_hz
    )


def _running_means(recording: Signal) -> Signal:
    """Smooths over 0.12 s and subtracts the mean of 1 s, as simple firmware does."""
    short, long = (round(seconds * recording.rate_hz) for seconds in (0.12, 1))
    level = recording.values - ndimage.uniform_filter1d(recording.values, long)
    return _signal(ndimage.uniform_filter1d(level, short), recording.rate_hz)


def _squashed(recording: Signal) -> Signal:
    return _signal(np.tanh(0.6 * _centred(recording) / recording.values.std() + 0.4), recording.rate_hz)


def _in_32_steps(recording: Signal) -> Signal:
    return _signal(np.round(32 * recording.values / np.ptp(recording.values)), recording.rate_hz)


def _loose(recording: Signal) -> Signal:
    """A loose finger's gain wanders by 30%, and a busy board reads it at 40 Hz, up to 8 ms early or late."""
    random = np.random.default_rng(recording.values.view(np.uint32))
    times_s = np.arange(0, len(recording.values) / recording.rate_hz, 1 / 40)
    places = (times_s + random.uniform(-0.008, 0.008, len(times_s))) * recording.rate_hz
    gain = 1 + 0.3 * np.sin(2 * np.pi * (0.2 * times_s + random.random()))
    return _signal(gain * np.interp(places, np.arange(len(recording.values)), _centred(recording)), 40)


def _chain(*changes: Change) -> Change:
    return lambda recording: reduce(lambda so_far, change: change(so_far), changes, recording)


def _centred(recording: Signal) -> Floats:
    return np.asarray(recording.values - recording.values.mean())


def _signal(values: ArrayLike, rate_hz: float) -> Signal:
    return Signal(np.asarray(values, np.float32), rate_hz)


UNSEEN_PULSE_SENSORS: Mapping[str, Change] = {
    "running means, 50 Hz": _chain(noise(0.1, 20), _running_means, sampled_at(50)),
    "Chebyshev filter": _chain(noise(0.1, 2), band(0.6, 6, 2, "cheby1")),
    "squashed peaks, 32 Hz": _chain(noise(0.1, 5), _squashed, sampled_at(32)),
    "Bessel filter, 32 steps": _chain(noise(0.1, 5), band(0.4, 7, 3, "bessel"), _in_32_steps),
    "elliptic filter, 25 Hz": _chain(noise(0.1, 5), band(0.5, 5, 2, "ellip"), sampled_at(25)),
    "loose finger, uneven 40 Hz": _chain(noise(0.1, 5), _loose),
}
"""For testing only. Their filters differ in kind from those learned from, but the elliptic one is close to them."""
