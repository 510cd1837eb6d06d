"""The default ecg algorithm."""

import numpy as np

from doorward.shared.calibration import Calibration
from doorward.shared.samples import Signal
from doorward.shared.signals.beats import agreeing, cut, find_beats
from doorward.shared.signals.cleaning import Floats, Spectrum, usable_values
from doorward.shared.signals.matching import BeatAlgorithm


class EcgBeats(BeatAlgorithm):
    name = "beats"
    version = 1
    calibration = Calibration(((0.0, 0.0), (1.3, 1.0), (1.8, 2.0), (2.2, 3.0)))

    def beats(self, sample: Signal) -> Floats:
        spectrum = Spectrum.of(usable_values(sample), sample.rate_hz, 500)
        beats_s = find_beats(spectrum.envelope(8, 25), spectrum.rate_hz, 0.5)
        return agreeing(
            cut(spectrum.band(1, 40), spectrum.rate_hz, beats_s, np.arange(-0.24, 0.42, 0.004)), 0.8
        )
