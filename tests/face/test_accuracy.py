import csv
from contextlib import suppress
from functools import cache

import numpy as np

from doorward.shared.images import read_image
from doorward.shared.samples import Refusal


def test_lfw_error_rate_and_calibration(sface, data):
    folder = data / "face/lfw"
    template = cache(lambda name: sface.extract(read_image(folder / name)))
    pairs = list(csv.DictReader((folder / "pairs.csv").read_text().splitlines()))
    scores = np.array([sface.compare(template(pair["enrol"]), template(pair["probe"])) for pair in pairs])
    same = np.array([pair["same"] == "1" for pair in pairs])
    assert min(max((scores[same] < t).mean(), (scores[~same] >= t).mean()) for t in scores) <= 0.0035

    one_each = {pair["enrol"].partition("/")[0]: template(pair["enrol"]) for pair in pairs}
    vectors = np.array([each.vector for each in one_each.values()])
    evidence = sface.calibration.evidence((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)])
    for level in (1, 2, 3, 4):
        assert 0.2 < (evidence >= level).mean() * 10**level < 3


def test_spoof_check_on_single_frames(sface, data):
    def passed(kind):
        paths, templates = sorted((data / "face/nuaa" / kind).glob("*/*")), []
        for path in paths:
            with suppress(Refusal):
                templates.append(sface.extract_burst([read_image(path)], spoof_check=True))
        return len(templates) / len(paths)

    assert passed("live") >= 0.97
    assert passed("print") <= 0.01
