"""A recording's Fourier transform, which serves to resample, remove hum and filter without shifting any wave."""

import cmath
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from doorward.shared.samples import Refusal
from doorward.shared.signals.cleaning import Floats

Bins = NDArray[np.complex64]

_PAD_S = 1.0
_MAINS_HZ = (50, 60, 16.7)  # The last is that of some railways.
_HEART_TOP_HZ = 49
# The share of power that makes a tone, up to each frequency: drift may dwarf a heartbeat, a pulse may be
# nearly a sine, and nothing faster in a body is steady.
_TONE_SHARES = ((0.65, 0.9995), (4, 0.975), (math.inf, 0.8))
_TONE_WIDTH = 3.5  # On either side, in cycles over the recording.


class Band(NamedTuple):
    """A Butterworth band-pass, run both ways."""

    low_hz: float
    high_hz: float
    derivative: int = 0
    """1 gives the band's slope, and 2 its curvature."""
    quadrature: bool = False
    """Gives the band's Hilbert transform."""


@dataclass(frozen=True)
class Spectrum:
    bins: Bins
    step_hz: float
    """From one bin to the next."""
    rate_hz: float
    """Of the signals that it gives: near the rate that was asked for."""
    padded_length: int
    length: int

    @classmethod
    def of(cls, values: Floats, rate_hz: float, working_hz: float) -> "Spectrum":
        """Transforms a recording, and removes its hum."""
        size = _fast_length(len(values) + _PAD_S * rate_hz)
        # The transform joins the end to the start, so the padding leads from one to the other.
        edge = round(0.1 * rate_hz)
        end, start = float(values[-edge:].sum()) / edge, float(values[:edge].sum()) / edge
        gap = size - len(values)
        bridge = end + np.arange(gap, dtype=np.float32) * ((start - end) / (gap - 1))
        padded_length = _fast_length(size * working_hz / rate_hz)
        bins = fft.rfft(np.concatenate([values, bridge]))[: padded_length // 2 + 1]
        for hum_hz in _hums_hz(rate_hz):
            _remove_hum(bins, rate_hz / size, hum_hz)
        ratio = padded_length / size
        return cls(bins, rate_hz / size, rate_hz * ratio, padded_length, int(len(values) * ratio))

    def filtered(self, bands: tuple[Band, ...]) -> Floats:
        """A row for each band. One transform of four rows costs less than two transforms of one."""
        passed = self.bins * _gains(bands, len(self.bins), self.step_hz)
        return np.asarray(fft.irfft(passed, self.padded_length)[:, : self.length])

    def refuse_tone(self) -> None:
        """A tone repeats as well as any heart does, but has all its power at one frequency."""
        # Mixing each bin with its neighbours lays a Hann window over the recording.
        turn = cmath.exp(1j * math.pi * self.length / self.padded_length)
        bins = self.bins[: int(_HEART_TOP_HZ / self.step_hz)].copy()
        bins[0] = -(bins[1] * turn).real  # Takes out the mean that lies under the window.
        power = np.square(np.abs(bins[1:-1] + bins[:-2] * (0.5 / turn) + bins[2:] * (0.5 * turn)))
        peak = int(power.argmax())
        share = next(share for top_hz, share in _TONE_SHARES if (peak + 1) * self.step_hz <= top_hz)
        reach = int(_TONE_WIDTH * self.padded_length / self.length)
        if power[max(peak - reach, 0) : peak + reach + 1].sum() > share * power.sum():
            raise Refusal("the signal is a pure tone, not a heartbeat", "check the sensor's leads")


def _fast_length(least: float) -> int:
    """SciPy's own choice may have few factors of 2, and then takes a third longer."""
    return 16 * int(fft.next_fast_len(math.ceil(least / 16), real=True))


@lru_cache(maxsize=32)
def _gains(bands: tuple[Band, ...], count: int, step_hz: float) -> Bins:
    hz = np.arange(count, dtype=np.float32) * np.float32(step_hz)
    rows = []
    for band in bands:
        rise, fall = (hz / band.low_hz) ** 4, (hz / band.high_hz) ** 8
        turn = 1j ** (band.derivative - band.quadrature)
        rows.append(turn * hz**band.derivative * rise / ((1 + rise) * (1 + fall)))
    return np.array(rows, np.complex64)


def _hums_hz(rate_hz: float) -> list[float]:
    """Where mains hum appears. A slow sensor folds it down, but a notch below 5 Hz would cut out the heart."""
    folded = (abs(mains_hz - rate_hz * round(mains_hz / rate_hz)) for mains_hz in _MAINS_HZ)
    return [hum_hz for hum_hz in folded if hum_hz >= 5]


def _remove_hum(bins: Bins, step_hz: float, hum_hz: float) -> None:
    """A notch takes some of the heart with it, so it is cut only where hum stands out."""
    start, low, high, stop = (math.ceil((hum_hz + away_hz) / step_hz) for away_hz in (-4, -1, 1, 4))
    if low >= len(bins):
        return
    heights = np.abs(bins[start:high])
    peak = low - start + int(heights[low - start :].argmax())
    if heights[peak] > 3 * heights[: low - start].max():
        width_hz = 1.0 if hum_hz > 30 else 0.25
        near = bins[start:stop]
        away = np.arange(-peak, len(near) - peak, dtype=np.float32) * (step_hz / width_hz)
        near *= 1 - np.exp(-np.square(np.square(away)))
