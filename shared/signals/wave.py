"""The `wave` method for ECG and pulse: three waves are averaged, and means are compared by their cosine.

Arjona, López-González, Arcenegui and Baturone, TAEE 2024, doi:10.1109/TAEE59541.2024.10604972.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from doorward.shared.algorithm import Algorithm
from doorward.shared.samples import Refusal, Signal
from doorward.shared.signals.beats import MIN_BEATS, Times, cut, peak_times, unit
from doorward.shared.signals.cleaning import MIN_RATE_HZ, NO_HEARTBEAT, Floats, usable_values
from doorward.shared.signals.interference import check_rhythm
from doorward.shared.signals.pictures import beat_stages, overlay
from doorward.shared.signals.spectrum import Spectrum
from doorward.shared.stages import Stage

WINDOW_S = 0.6
WINDOW_SAMPLES = 360
WAVES = 3

_STEADY_S = 0.015  # A peak is found less exactly than a steepest rise.
_MIN_LIKENESS = 0.85  # The paper has no quality check, but a door must not score noise.


class MeanWave(NamedTuple):
    wave: Floats
    """Of length 1."""


class WaveAlgorithm(Algorithm[Signal, MeanWave]):
    name = "wave"
    version = 1
    template_type = MeanWave
    before_peak_s: ClassVar[float]
    min_rate_hz: ClassVar[float] = MIN_RATE_HZ

    @abstractmethod
    def filter(self, values: Floats, rate_hz: float) -> Floats: ...

    @abstractmethod
    def peaks_s(self, filtered: Floats, rate_hz: float) -> Times: ...

    def extract(self, sample: Signal) -> MeanWave:
        filtered, peaks_s, waves = self._trace(sample)
        # In whole samples, a slow sensor's peaks can be as even as a clock's.
        exact_s = peak_times(filtered, sample.rate_hz, np.rint(peaks_s * sample.rate_hz).astype(np.intp))
        check_rhythm(sample, exact_s, lambda rest: self._trace(rest)[1], _STEADY_S)
        mean = waves.mean(axis=0)
        return MeanWave(mean / np.linalg.norm(mean))

    def compare(self, enrolled: MeanWave, probe: MeanWave) -> float:
        return float(self.index([enrolled])(probe)[0])

    def index(self, enrolled: Sequence[MeanWave]) -> Callable[[MeanWave], Floats]:
        """Prepares a search whose score is 1 less the paper's distance, (1 - cosine) / 2."""
        gallery = np.array([template.wave for template in enrolled], np.float32).reshape(-1, WINDOW_SAMPLES)
        return lambda probe: np.asarray((1 + gallery @ probe.wave) / 2, np.float32)

    def explain(self, sample: Signal, other: Signal | None = None) -> list[Stage]:
        filtered, peaks_s, waves = self._trace(sample)
        stages = beat_stages(sample, filtered, sample.rate_hz, peaks_s)
        lines = {"mean": waves.mean(axis=0)} | {f"wave {n}": wave for n, wave in enumerate(waves, 1)}
        stages.append(overlay("Three waves and their mean", self._offsets_s(), lines))
        if other is not None:
            ours, theirs = self.extract(sample), self.extract(other)
            title = f"Both mean waves: distance {1 - self.compare(ours, theirs):.4f}"
            stages.append(overlay(title, self._offsets_s(), {"sample": ours.wave, "other": theirs.wave}))
        return stages

    def _trace(self, sample: Signal) -> tuple[Floats, Times, Floats]:
        """The filtered recording, its peaks, and the first three waves that are like its usual one."""
        values = usable_values(sample, self.min_rate_hz)
        Spectrum.of(values, sample.rate_hz, sample.rate_hz).refuse_tone()
        filtered = self.filter(values, sample.rate_hz)
        peaks_s = self.peaks_s(filtered, sample.rate_hz)
        waves = cut(filtered[None], sample.rate_hz, peaks_s, self._offsets_s())[0]
        good = unit(waves) @ unit(np.median(waves, axis=0)) >= _MIN_LIKENESS
        if good.sum() < max(MIN_BEATS, len(waves) / 2):
            raise Refusal(*NO_HEARTBEAT)
        return filtered, peaks_s, np.asarray(waves[good][:WAVES])

    def _offsets_s(self) -> Times:
        return np.linspace(0, WINDOW_S, WINDOW_SAMPLES, endpoint=False) - self.before_peak_s
