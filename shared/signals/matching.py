"""What the default ECG and pulse algorithms share: a mean beat, compared part by part after whitening."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median_high
from typing import ClassVar, NamedTuple

import numpy as np

from doorward.bus.errors import Problem
from doorward.shared.algorithm import Algorithm, Learned
from doorward.shared.samples import Signal
from doorward.shared.signals.beats import Times, unit
from doorward.shared.signals.cleaning import Floats
from doorward.shared.signals.interference import check_rhythm
from doorward.shared.signals.pictures import beat_stages, overlay
from doorward.shared.signals.whitening import Placed, Whitening, likeness
from doorward.shared.stages import Stage

MIN_PEOPLE = 10
_STEADY_S = 0.004
_ODD_CEILINGS = (2.0, 0.6)  # Scores worth evidence of about 4 and 1.3.
_PURE_SCATTER = 0.0005
_COPY_DIFFERENCE = 0.001
# Learned with a whitening. One that was stored without them scores as it did, so its calibration stays true.
_ALIGNED, _NOISE = "aligned", "noise weight"
_LEAST_NOISE, _USUAL_NOISE, _MOST_NOISE = 5e-5, 3e-4, 6e-4


class MeanBeat(NamedTuple):
    views: Floats
    """A row for each way of filtering the beat."""
    scatter: Floats = np.zeros((), np.float32)
    """1 less the usual beat's correlation with the mean. The first release did not store it."""
    noise: Floats = np.array(_USUAL_NOISE, np.float32)
    """How much of that is left in the mean. A template that was stored without it counts as a usual one."""


class Trace(NamedTuple):
    """The stages between a recording and its template."""

    filtered: Floats
    rate_hz: float
    beats_s: Times
    mean: Floats
    """(view, offset), the right way up."""
    kept: Floats
    """(view, beat, offset): the beats that were averaged."""


class Part(NamedTuple):
    view: int
    weight: float
    from_s: float = -np.inf
    to_s: float = np.inf
    for_unknown_sensors: bool = False
    """It helps on a sensor that was not learned from, but hinders on one that was."""


class BeatAlgorithm(Algorithm[Signal, MeanBeat]):
    template_type = MeanBeat
    offsets_s: ClassVar[Times]
    """Where each value of a mean beat lies."""
    parts: ClassVar[Mapping[str, Part]]
    usual_distance: ClassVar[float]
    """How far from the mean beat `learn` puts a usual one. It sets the scale of `odd_distances`."""
    odd_distances: ClassVar[tuple[float, float]]
    """From the mean beat: where the highest score that a beat can earn starts to fall, and where it stops."""
    noise_weight: ClassVar[float] = 0
    """How far strangers' highest scores fall as the log of one side's noise rises by 1."""
    shipped: ClassVar[Path]
    """What `learn_for_any_sensor` gave on public sets, for use until a site learns its own."""

    def __init__(self) -> None:
        with np.load(self.shipped) as arrays:
            self.learned = dict(arrays)

    @abstractmethod
    def trace(self, sample: Signal) -> Trace:
        """Finds a recording's beats. Raises a `Refusal` until it holds enough good ones."""

    def highest_scores(self, beats: Floats) -> Floats:
        """The most that each mean beat may earn, for a modality that knows of shapes which say too little."""
        return np.full(len(beats), np.inf, np.float32)

    def aligned(self, beats: Floats) -> Floats:
        """Mean beats as they are compared, for a modality whose waves move from day to day."""
        return beats

    def extract(self, sample: Signal) -> MeanBeat:
        trace = self.trace(sample)
        check_rhythm(sample, trace.beats_s, lambda rest: self.trace(rest).beats_s, _STEADY_S)
        alike = (trace.kept[0] @ trace.mean[0]).tolist()
        scatter = 1 - median_high(alike)
        return MeanBeat(trace.mean, np.array(scatter, np.float32), np.array(scatter / len(alike), np.float32))

    def compare(self, enrolled: MeanBeat, probe: MeanBeat) -> float:
        return float(self.index([enrolled])(probe)[0])

    def index(self, enrolled: Sequence[MeanBeat]) -> Callable[[MeanBeat], Floats]:
        if not enrolled:
            return lambda probe: np.empty(0, np.float32)
        gallery = np.array([template.views for template in enrolled])
        upright = self._place(gallery)
        ceilings = self._ceilings(gallery, upright, np.array([template.scatter for template in enrolled]))
        allowances = self._allowances(np.array([template.noise for template in enrolled]))

        def search(probe: MeanBeat) -> Floats:
            placed = self._place(probe.views[None])
            scores = self._score(upright, placed)
            # A beat with no clear way up may have been turned differently on the two sides. Both ways of
            # turning one back must agree, since all upside-down beats look alike to the whitening.
            opposed = gallery[:, 0] @ probe.views[0] < 0
            if opposed.any():
                scores[opposed] = np.minimum(
                    self._score(self._place(-gallery[opposed]), placed),
                    self._score(upright, self._place(-probe.views[None]))[opposed],
                )
            scores += allowances + self._allowances(probe.noise)
            high = np.flatnonzero(scores > min(_ODD_CEILINGS))
            if len(high):
                high = high[np.abs(gallery[high, 0] - probe.views[0]).max(axis=1) > _COPY_DIFFERENCE]
                ceiling = np.minimum(ceilings[high], self._ceilings(probe.views[None], placed, probe.scatter))
                scores[high] = np.minimum(scores[high], ceiling)
            return scores

        return search

    def learn(self, people: Sequence[Sequence[MeanBeat]]) -> Learned:
        """Learns from the very sensor that will be used."""
        parts = {name: part for name, part in self.parts.items() if not part.for_unknown_sensors}
        return self._whitenings(people, parts)

    def learn_for_any_sensor(self, people: Sequence[Sequence[MeanBeat]]) -> Learned:
        return self._whitenings(people, self.parts)

    def _whitenings(self, people: Sequence[Sequence[MeanBeat]], parts: Mapping[str, Part]) -> Learned:
        if sum(len(person) > 1 for person in people) < MIN_PEOPLE:
            raise Problem(f"learning needs {MIN_PEOPLE} people with two or more recordings each")
        beats = [_same_way_up(np.array([one.views for one in person])) for person in people if person]
        beats = [self.aligned(rows) for rows in beats]
        learned = {_ALIGNED: np.ones((), np.float32), _NOISE: np.array(self.noise_weight, np.float32)}
        for name, part in parts.items():
            whitening = Whitening.fit([self._cut(rows, part) for rows in beats], self.usual_distance)
            learned |= {f"{name} {field}": array for field, array in whitening._asdict().items()}
        return learned

    def explain(self, sample: Signal, other: Signal | None = None) -> list[Stage]:
        trace = self.trace(sample)
        stages = beat_stages(sample, trace.filtered, trace.rate_hz, trace.beats_s)
        rows = {"mean": trace.mean[0], "lowest": trace.kept[0].min(axis=0)}
        rows["highest"] = trace.kept[0].max(axis=0)
        stages.append(overlay(f"Mean of the {trace.kept.shape[1]} beats kept", self.offsets_s, rows))
        if other is not None:
            ours, theirs = self.extract(sample), self.extract(other)
            title = f"Both mean beats: score {self.compare(ours, theirs):.2f}"
            stages.append(overlay(title, self.offsets_s, {"sample": ours.views[0], "other": theirs.views[0]}))
        return stages

    def _cut(self, beats: Floats, part: Part) -> Floats:
        start, stop = np.searchsorted(self.offsets_s, [part.from_s, part.to_s])
        return unit(beats[:, part.view, start:stop])

    def _learned_parts(self) -> dict[str, Part]:
        """A site's own whitening has fewer parts than the shipped one."""
        return {name: part for name, part in self.parts.items() if f"{name} mean" in self.learned}

    def _place(self, beats: Floats) -> list[Placed]:
        if _ALIGNED in self.learned:
            beats = self.aligned(beats)
        return [
            Whitening(*(self.learned[f"{name} {field}"] for field in Whitening._fields)).place(
                self._cut(beats, part)
            )
            for name, part in self._learned_parts().items()
        ]

    def _allowances(self, noise: Floats) -> Floats:
        """Noise lowers the owner's scores and strangers' alike. With this added, one threshold suits every beat."""
        excess = np.log(noise.clip(_LEAST_NOISE, _MOST_NOISE) / _USUAL_NOISE)
        return np.asarray(self.learned.get(_NOISE, 0) * excess)

    def _ceilings(self, beats: Floats, placed: list[Placed], scatter: Floats) -> Floats:
        """An odd beat with something else mixed in may be an artefact, which strangers share."""
        distances = np.multiply.reduce([part.distances for part in placed]) ** (1 / len(placed))
        odd = (distances > self.odd_distances[0]) & (scatter > _PURE_SCATTER)
        by_oddness = np.where(odd, np.interp(distances, self.odd_distances, _ODD_CEILINGS), np.inf)
        return np.asarray(np.minimum(by_oddness, self.highest_scores(beats)))

    def _score(self, enrolled: list[Placed], probe: list[Placed]) -> Floats:
        weights = np.array([part.weight for part in self._learned_parts().values()], np.float32)
        return np.asarray(weights @ np.array(list(map(likeness, enrolled, probe))) / weights.sum())


def _same_way_up(beats: Floats) -> Floats:
    return np.where((beats[:, 0] @ beats[0, 0] < 0)[:, None, None], -beats, beats)
