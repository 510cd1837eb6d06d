"""The pulse method of Arjona and others (2024)."""

import numpy as np
from scipy import signal

from doorward.shared.calibration import Calibration
from doorward.shared.samples import Signal
from doorward.shared.signals.beats import Times, find_beats, peaks_after
from doorward.shared.signals.cleaning import Floats
from doorward.shared.signals.interference import refuse_sine
from doorward.shared.signals.wave import MeanWave, WaveAlgorithm

_ORDER = 4
_BAND_HZ = (1, 8)
_ONSET_TO_PEAK_S = 0.25


class PulseWave(WaveAlgorithm):
    calibration = Calibration(
        ((0.95, 0.0), (0.992, 0.5), (0.9965, 1.0), (0.9983, 1.5), (0.9991, 2.0), (0.9997, 2.8), (1.0, 3.0))
    )
    before_peak_s = 0.2

    def extract(self, sample: Signal) -> MeanWave:
        mean = super().extract(sample)
        refuse_sine(mean.wave)
        return mean

    def filter(self, values: Floats, rate_hz: float) -> Floats:
        sections = signal.butter(_ORDER, _BAND_HZ, "bandpass", fs=rate_hz, output="sos")
        return np.asarray(signal.sosfiltfilt(sections, values), np.float32)

    def peaks_s(self, filtered: Floats, rate_hz: float) -> Times:
        """Finds the systolic peaks: the maximum after each steep rise."""
        onsets_s = find_beats(np.gradient(filtered), rate_hz, 0.5)
        return peaks_after(filtered, rate_hz, onsets_s, _ONSET_TO_PEAK_S)
