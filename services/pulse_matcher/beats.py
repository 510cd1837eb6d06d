"""The default pulse algorithm: the mean beat around its steepest rise, with its slope and its curvature."""

from pathlib import Path
from types import MappingProxyType

import numpy as np

from doorward.shared.calibration import Calibration
from doorward.shared.samples import Refusal, Signal
from doorward.shared.signals.beats import average, cut, find_beats
from doorward.shared.signals.cleaning import Floats, usable_values
from doorward.shared.signals.interference import INTERFERENCE, refuse_sine
from doorward.shared.signals.matching import BeatAlgorithm, Part, Trace
from doorward.shared.signals.spectrum import Band, Spectrum

_WORKING_HZ = 150
_VIEWS = tuple(Band(0.5, 9, derivative) for derivative in range(3))
_MIN_LIKENESS = 0.85
_MIN_PEAK_WIDTH = 0.16  # About 0.1 s. A narrower peak is a knock or a tick.


class PulseBeats(BeatAlgorithm):
    name = "beats"
    version = 2
    # Below what the most heavily filtering of the imitated sensors earns.
    calibration = Calibration(
        ((-1.5, 0.0), (0.4, 0.9), (0.78, 1.4), (1.02, 1.9), (1.22, 2.5), (1.47, 3.2), (2.07, 3.8))
    )
    shipped = Path(__file__).with_name("bidmc.npz")
    """Learned from the BIDMC set: Pimentel, Johnson, Charlton and Clifton, PhysioNet."""
    offsets_s = np.linspace(-0.15, 0.45, 48, endpoint=False)
    usual_distance = 1.1
    odd_distances = (1.6, 2.4)
    parts = MappingProxyType({"wave": Part(0, 1), "slope": Part(1, 1), "curvature": Part(2, 1)})

    def trace(self, sample: Signal) -> Trace:
        spectrum = Spectrum.of(usable_values(sample), sample.rate_hz, _WORKING_HZ)
        spectrum.refuse_tone()
        views = spectrum.filtered(_VIEWS)
        views *= _polarity(views)
        beats_s = find_beats(views[1], spectrum.rate_hz, share=0.5)
        mean, kept = average(cut(views, spectrum.rate_hz, beats_s, self.offsets_s), _MIN_LIKENESS)
        refuse_sine(mean[0])
        if _peak_width(mean[0]) < _MIN_PEAK_WIDTH:
            raise Refusal(*INTERFERENCE)
        return Trace(views[0], spectrum.rate_hz, beats_s, mean, kept)


def _peak_width(beat: Floats) -> float:
    """The share of a beat's window in which it stands above half its height, from its foot."""
    peak = int(beat.argmax())
    return np.count_nonzero(beat > (beat[peak] + beat[: peak + 1].min()) / 2) / len(beat)


def _polarity(views: Floats) -> int:
    """-1 for a sensor that reads upside down: a pulse rises faster than it falls, to a narrow peak."""
    count = views.shape[1]
    wave, slope = np.sort(views[:2])
    tail = count // 25  # Leaves out a jolt.
    peak, trough = wave[-1 - tail] - wave[count // 2], wave[count // 2] - wave[tail]
    return 1 if slope[-1 - tail] ** 2 * peak > slope[tail] ** 2 * trough else -1
