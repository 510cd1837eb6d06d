"""The default ECG algorithm: the mean beat, whole and wave by wave, corrected for heart rate."""

from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from doorward.shared.calibration import Calibration
from doorward.shared.samples import Signal
from doorward.shared.signals.beats import Times, average, cut, find_beats, usual_interval_s
from doorward.shared.signals.cleaning import MIN_ECG_RATE_HZ, Floats, usable_values
from doorward.shared.signals.matching import BeatAlgorithm, Part, Trace
from doorward.shared.signals.spectrum import Band, Spectrum

_WORKING_HZ = 500
_SHARP = Band(4, 45)  # Slower changes differ more from day to day than from person to person.
_SMOOTH = Band(1.5, 25)
_QRS = (Band(8, 25), Band(8, 25, quadrature=True))  # Their amplitude is the same with the leads swapped.
_QRS_S = 0.06
_USUAL_INTERVAL_S = 0.8
_T_WAVE_POWER = 0.55  # Near Bazett's (1920) square root.
_MIN_LIKENESS = 0.75

# The QRS complex, which is brief and tells most, is sampled most finely.
_OFFSETS_S = np.r_[-220:-60:5, -60:60:2, 60:420:5] / 1000
_MIRROR = np.array(
    [np.interp(-_OFFSETS_S, _OFFSETS_S, row, left=0) for row in np.eye(len(_OFFSETS_S))], np.float32
)
"""Times a beat, it gives that beat backwards in time."""
# Scores worth evidence of about 1.3, 2.8 and 4. About one real beat in twelve is less lopsided than the middle knot.
_LOPSIDEDNESSES, _SPIKE_CEILINGS = (0.04, 0.22, 0.35), (0.6, 1.2, 2.0)
_ANALYTIC = np.fft.ifft(np.fft.rfft(np.eye(len(_OFFSETS_S))), len(_OFFSETS_S))
_UPRIGHT = (_ANALYTIC[:, _OFFSETS_S.searchsorted(0)] * np.exp(-1j * np.radians(30))).real.astype(np.float32)
"""Times a beat, it is negative for swapped leads: the phase at the centre is 0° for a tall R, 90° with a deep S."""


class _Wave(NamedTuple):
    """Where to look for a wave's peak."""

    view: int
    from_s: float
    usual_s: float
    to_s: float
    moved: Times
    """How far each offset follows the wave, from 0 to 1."""


_WAVES = (
    _Wave(0, -0.21, -0.125, -0.07, np.interp(_OFFSETS_S, (-0.1, -0.04), (1, 0))),  # P
    _Wave(0, -0.03, 0, 0.03, np.ones(len(_OFFSETS_S))),  # R
    _Wave(1, 0.12, 0.24, 0.38, np.interp(_OFFSETS_S, (_QRS_S, 0.2), (0, 1))),  # T
)
_PULL = 0.4  # More makes strangers too alike on a sensor that blurs the beat.


class EcgBeats(BeatAlgorithm):
    name = "beats"
    version = 2
    # Far below what the learned sensor earns, because a sensor that filters more makes strangers more alike.
    calibration = Calibration(
        ((-1.0, 0.0), (0.0, 0.7), (0.55, 1.3), (0.83, 1.8), (1.04, 2.3), (1.38, 3.2), (2.0, 4.0))
    )
    shipped = Path(__file__).with_name("whitening.npz")
    """Learned from Heartprint (Islam and others, King Saud University, Data 7(10):141, 2022), ECG-ID (Lugovaya,
    PhysioNet) and BIDMC (Pimentel, Johnson, Charlton and Clifton, PhysioNet)."""
    offsets_s = _OFFSETS_S
    usual_distance = 1.5
    odd_distances = (3.0, 5.0)
    noise_weight = 0.08
    parts = MappingProxyType(
        {
            "whole": Part(view=0, weight=6),
            "p": Part(view=0, weight=1, to_s=-0.05),
            "p to r": Part(view=1, weight=1.5, to_s=0, for_unknown_sensors=True),
            "qrs": Part(view=0, weight=1, from_s=-_QRS_S, to_s=_QRS_S),
            "st": Part(view=1, weight=0.7, from_s=0.03, to_s=0.16, for_unknown_sensors=True),
            "t": Part(view=1, weight=1, from_s=0.05),
        }
    )

    def trace(self, sample: Signal) -> Trace:
        spectrum = Spectrum.of(usable_values(sample, MIN_ECG_RATE_HZ), sample.rate_hz, _WORKING_HZ)
        spectrum.refuse_tone()
        rows = spectrum.filtered((_SHARP, _SMOOTH, *_QRS))
        views, envelope = rows[:2], np.sqrt(np.square(rows[2]) + np.square(rows[3]))
        beats_s = find_beats(envelope, spectrum.rate_hz, share=0.5)
        beats = cut(views, spectrum.rate_hz, beats_s, _offsets_at(usual_interval_s(beats_s)))
        mean, kept = average(beats, _MIN_LIKENESS)
        polarity = 1 if mean[0] @ _UPRIGHT > 0 else -1
        return Trace(polarity * views[0], spectrum.rate_hz, beats_s, polarity * mean, polarity * kept)

    def aligned(self, beats: Floats) -> Floats:
        """Moves P, R and T part of the way to their usual times. Where they lie still tells a little."""
        times_s = _OFFSETS_S + _PULL * sum(np.outer(_lateness_s(beats, wave), wave.moved) for wave in _WAVES)
        return _read_at(beats, times_s)

    def highest_scores(self, beats: Floats) -> Floats:
        """An amplifier that squashes the small waves leaves a bare spike, which is much the same for everybody.

        A spike is its own mirror image, and P, Q, S and T are not.
        """
        lopsidedness = np.linalg.norm(beats[:, 0] - beats[:, 0] @ _MIRROR, axis=1)
        return np.asarray(np.interp(lopsidedness, _LOPSIDEDNESSES, _SPIKE_CEILINGS, right=np.inf), np.float32)


def _offsets_at(interval_s: float) -> Times:
    """The T wave comes later in a slower heart, so it is read at stretched times."""
    stretch = (interval_s / _USUAL_INTERVAL_S) ** _T_WAVE_POWER
    return np.asarray(_OFFSETS_S + np.maximum(_OFFSETS_S - _QRS_S, 0) * (stretch - 1))


def _lateness_s(beats: Floats, wave: _Wave) -> Times:
    """How long after its usual time each beat's wave peaks. A centre of mass moves smoothly between two peaks."""
    within = (wave.from_s <= _OFFSETS_S) & (wave.to_s > _OFFSETS_S)
    heights = beats[:, wave.view, within]
    masses = (heights - heights.min(axis=1, keepdims=True)).astype(np.float64) ** 4 + 1e-30
    return np.asarray(masses @ _OFFSETS_S[within] / masses.sum(axis=1) - wave.usual_s)


def _read_at(beats: Floats, times_s: Times) -> Floats:
    """Each beat's views, at that beat's row of times."""
    places = np.interp(times_s, _OFFSETS_S, np.arange(len(_OFFSETS_S)))[:, None]
    whole = np.minimum(places.astype(np.intp), len(_OFFSETS_S) - 2)
    before, after = (np.take_along_axis(beats, whole + step, axis=2) for step in (0, 1))
    return np.asarray(before + (places - whole) * (after - before), np.float32)
