"""The default vein algorithm."""

from typing import NamedTuple

import numpy as np

from doorward.services.vein_matcher.alignment import (
    coarse,
    match_blocks,
    move,
    refine,
    rough_pose,
    spectra,
    turned_spectra,
)
from doorward.services.vein_matcher.field import Field, vein_field
from doorward.services.vein_matcher.region import cut_region
from doorward.shared.algorithm import Algorithm
from doorward.shared.calibration import Calibration
from doorward.shared.samples import Image


class Veins(NamedTuple):
    field: Field


class Hessian(Algorithm[Image, Veins]):
    name = "hessian"
    version = 1
    template_type = Veins
    calibration = Calibration(((0.2, 0.0), (0.44, 2.0), (0.54, 4.0)))

    def extract(self, sample: Image) -> Veins:
        return Veins(vein_field(cut_region(sample.pixels)))

    def compare(self, enrolled: Veins, probe: Veins) -> float:
        _, pose = rough_pose(spectra(coarse(enrolled.field)), turned_spectra(probe.field))
        pose = refine(pose, match_blocks(enrolled.field, move(probe.field, pose), 4))
        likeness = match_blocks(enrolled.field, move(probe.field, pose), 1).likeness
        return float(np.square(likeness).sum() / (likeness.sum() + 1))
