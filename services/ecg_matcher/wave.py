"""The ECG method of Arjona and others (2024)."""

import numpy as np
from scipy import ndimage, signal

from doorward.shared.calibration import Calibration
from doorward.shared.samples import Refusal, Signal
from doorward.shared.signals.beats import Times, find_beats, peaks_after
from doorward.shared.signals.cleaning import MIN_ECG_RATE_HZ, Floats
from doorward.shared.signals.interference import INTERFERENCE
from doorward.shared.signals.wave import WINDOW_S, MeanWave, WaveAlgorithm

_MEDIANS_S = (0.2, 0.6)
_FIR_S = 0.3  # Order 300 at 1000 Hz.
_CUTOFF_HZ = 15
_ONSET_TO_PEAK_S = 0.1
_SLOWEST_SWING_S = 0.085  # A wave with nothing steeper has no QRS complex.
_QRS_S = 0.09
_LEAST_SMALL_WAVES = 0.07  # Of the QRS complex's height. Real beats have 0.09 or more.


class EcgWave(WaveAlgorithm):
    calibration = Calibration(
        (
            (0.9, 0.0),
            (0.965, 0.5),
            (0.983, 1.0),
            (0.99, 1.5),
            (0.994, 2.0),
            (0.9975, 2.5),
            (0.9993, 3.0),
            (1.0, 3.5),
        )
    )
    min_rate_hz = MIN_ECG_RATE_HZ
    before_peak_s = 0.2

    def extract(self, sample: Signal) -> MeanWave:
        mean = super().extract(sample)
        steepest = np.abs(np.diff(mean.wave)).max() * len(mean.wave) / WINDOW_S
        if np.ptp(mean.wave) > _SLOWEST_SWING_S * steepest:
            raise Refusal(*INTERFERENCE)
        small_waves = mean.wave[np.abs(self._offsets_s()) > _QRS_S]
        if np.ptp(small_waves) < _LEAST_SMALL_WAVES * np.ptp(mean.wave):
            raise Refusal("the beats are bare spikes", "check the sensor's amplifier")
        return mean

    def filter(self, values: Floats, rate_hz: float) -> Floats:
        baseline = values
        for width_s in _MEDIANS_S:
            baseline = ndimage.median_filter(baseline, round(width_s * rate_hz) | 1)
        taps = signal.firwin(round(_FIR_S * rate_hz) | 1, _CUTOFF_HZ, fs=rate_hz)
        return np.asarray(signal.convolve(values - baseline, taps, "same"), np.float32)

    def peaks_s(self, filtered: Floats, rate_hz: float) -> Times:
        """Finds the R peak after each wave's onset, which is taken to be its steepest rise."""
        onsets_s = find_beats(np.gradient(filtered), rate_hz, 0.6)
        return peaks_after(filtered, rate_hz, onsets_s, _ONSET_TO_PEAK_S)
