"""The lab's speed beside pyeer's, and its memory on a large set. Run it as a script; it takes two minutes."""

import resource
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import PIL.Image
from pyeer import eer_stats

from doorward.lab.evaluation import protocols, scoring
from doorward.lab.evaluation.evaluate import evaluate, plan
from doorward.lab.evaluation.intervals import eer_interval
from doorward.lab.evaluation.rates import Curve
from doorward.lab.evaluation.summary import summarise
from doorward.shared.algorithm import Algorithm
from doorward.shared.calibration import Calibration

FMRS = (0, 0.001, 0.01, 0.05, 0.1)
random = np.random.default_rng(0)


class Brightness(Algorithm):
    """Takes no time or memory of its own."""

    calibration = Calibration(((-255, 0), (0, 2)))

    def extract(self, sample):
        return (sample.pixels.mean(),)

    def compare(self, enrolled, probe):
        return -abs(enrolled[0] - probe[0])


@contextmanager
def timed(work):
    started = time.process_time()
    yield
    print(f"{work}: {time.process_time() - started:.2f} s")


def memory():
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(scoring, "_loaded", lambda *_: Brightness()),
    ):
        for person, level in enumerate(random.uniform(20, 230, 1980)):
            for sample in range(8):
                PIL.Image.new("L", (4, 4), int(random.normal(level, 3))).save(
                    f"{folder}/{person}_{sample}.png"
                )
        figures = summarise(evaluate(scoring.Matcher("face", cores=1), plan("face", Path(folder)))).figures
    print(f"{figures.samples} samples: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


def speed():
    person = np.repeat(np.arange(560, dtype=np.int32), 8)
    pairs = protocols.all_pairs(person)
    scores = random.normal(size=len(pairs.same)) + 4 * pairs.same
    genuine, impostor = scores[pairs.same], scores[~pairs.same]
    with timed(f"doorward, {len(scores):,} scores"):
        curve = Curve(genuine, impostor)
        ours = curve.equal_error().mean_error, curve.area(), [curve.at_fmr(fmr) for fmr in FMRS]
    with timed("the interval by person"):
        eer_interval(curve, scores, pairs.same, person[pairs.enrol], person[pairs.probe])
    with timed("pyeer"):
        _, *rates = eer_stats.calculate_roc(genuine, impostor)
        eer, area = eer_stats.get_eer_values(*rates)[3], eer_stats.calculate_roc_auc(*rates)
        theirs = eer, area, [eer_stats.get_fmr_op(*rates, fmr) for fmr in FMRS]
    np.testing.assert_allclose(ours[:2], theirs[:2])


if __name__ == "__main__":
    memory()
    speed()
