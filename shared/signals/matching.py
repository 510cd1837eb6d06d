"""Compares mean beats, giving least weight to the ways in which one person's beats vary."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from doorward.shared.algorithm import Algorithm
from doorward.shared.samples import Signal
from doorward.shared.signals.beats import unit
from doorward.shared.signals.cleaning import Floats


class MeanBeat(NamedTuple):
    shape: Floats


class BeatAlgorithm(Algorithm[Signal, MeanBeat]):
    template_type = MeanBeat

    @abstractmethod
    def beats(self, sample: Signal) -> Floats: ...

    def extract(self, sample: Signal) -> MeanBeat:
        return MeanBeat(unit(self.beats(sample).mean(axis=0)))

    def compare(self, enrolled: MeanBeat, probe: MeanBeat) -> float:
        return float(self.index([enrolled])(probe)[0])

    def index(self, enrolled: Sequence[MeanBeat]) -> Callable[[MeanBeat], Floats]:
        if not enrolled:
            return lambda probe: np.empty(0, np.float32)
        gallery = unit(np.diff([template.shape for template in enrolled]))
        return lambda probe: -np.log10(1.0001 - np.abs(gallery @ unit(np.diff(probe.shape))))
