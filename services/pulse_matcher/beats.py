"""The default pulse algorithm."""

import numpy as np

from doorward.shared.calibration import Calibration
from doorward.shared.samples import Signal
from doorward.shared.signals.beats import agreeing, cut, find_beats
from doorward.shared.signals.cleaning import Floats, Spectrum, usable_values
from doorward.shared.signals.matching import BeatAlgorithm


class PulseBeats(BeatAlgorithm):
    name = "beats"
    version = 1
    calibration = Calibration(((0.0, 0.0), (1.3, 1.0), (1.8, 2.0), (2.2, 3.0)))

    def beats(self, sample: Signal) -> Floats:
        spectrum = Spectrum.of(usable_values(sample), sample.rate_hz, 125)
        wave = spectrum.band(0.5, 12)
        beats_s = find_beats(np.gradient(wave), spectrum.rate_hz, 0.5)
        return agreeing(cut(wave, spectrum.rate_hz, beats_s, np.arange(-0.15, 0.6, 0.008)), 0.8)
