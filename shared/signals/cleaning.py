"""From a raw recording, at any rate and in any unit, to values that an algorithm can use."""

import numpy as np
from numpy.typing import NDArray

from doorward.shared.samples import Flaw, Refusal, Signal, UnfitSensor

Floats = NDArray[np.float32]

MIN_RATE_HZ = 25
"""As rings and arm bands sample a pulse, whose waves lie below 10 Hz."""
MIN_ECG_RATE_HZ = 60
MAX_RATE_HZ = 50_000
MIN_SECONDS = 3
MAX_SECONDS = 60
"""Of a longer recording, only the end is used."""

TOO_FEW_BEATS = Flaw("too few heartbeats", "hold on for longer")
NO_HEARTBEAT = Flaw("no steady heartbeat found", "touch the sensor and keep still")

_MAX_GAP_SHARE = 0.4
_MAX_CLIPPED_SHARE = 0.2
# A margin at the top and bottom, and the shares in each and in both that are well beyond a sine's.
_SQUARE_SHARES = ((0.35, 0.1, 0.96), (0.05, 0.15, 0.4))
_MIN_JUMPS, _MAX_JUMPS_HZ = 8, 8  # Fewer are a slipped electrode, and faster ones are hum.
_LARGEST = 1e30  # Anything larger is a gap, like NaN.


def latest(signal: Signal) -> Floats:
    return signal.values[-round(MAX_SECONDS * signal.rate_hz) :]


def usable_values(signal: Signal, min_rate_hz: float = MIN_RATE_HZ) -> Floats:
    """The recording with its gaps bridged, scaled to the range 0 to 1. Refuses one that is past saving."""
    if not min_rate_hz * 0.99 <= signal.rate_hz <= MAX_RATE_HZ:
        raise UnfitSensor(f"the rate must be {min_rate_hz} to {MAX_RATE_HZ} Hz, not {signal.rate_hz:g}")
    values = latest(signal)
    if len(values) < MIN_SECONDS * signal.rate_hz:
        raise Refusal(*TOO_FEW_BEATS)
    known = np.abs(values) < _LARGEST
    if not known.all():
        if known.mean() < 1 - _MAX_GAP_SHARE:
            raise Refusal("too much of the signal is missing", "keep contact with the sensor")
        values = np.interp(np.arange(len(values)), np.flatnonzero(known), values[known]).astype(np.float32)
    low, high = float(values.min()), float(values.max())
    if low == high:
        raise Refusal("the signal is flat", "touch the sensor")
    if np.count_nonzero((values == low) | (values == high)) > _MAX_CLIPPED_SHARE * len(values):
        raise Refusal("the signal is clipped", "keep still, or lower the sensor's gain")
    scaled = np.asarray((values - low) / (high - low), np.float32)
    if _is_square(scaled, signal.rate_hz):
        raise Refusal("the signal jumps between two levels", "lower the sensor's gain, or check its leads")
    return scaled


def _is_square(values: Floats, rate_hz: float) -> bool:
    """A test signal, or a saturated amplifier's, keeps jumping between top and bottom."""
    for margin, each, both in _SQUARE_SHARES:
        low, high = values < margin, values > 1 - margin
        lows, highs = np.count_nonzero(low) / len(values), np.count_nonzero(high) / len(values)
        if min(lows, highs) > each and lows + highs > both:
            jumps = np.count_nonzero(np.diff(high[low | high]))
            return bool(_MIN_JUMPS <= jumps <= _MAX_JUMPS_HZ * len(values) / rate_hz)
    return False
