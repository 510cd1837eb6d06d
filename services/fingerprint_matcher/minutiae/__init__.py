"""The default fingerprint algorithm: minutiae find the alignment, and the ridges between them confirm it."""

import numpy as np

from doorward.services.fingerprint_matcher.minutiae.overlay import overlay
from doorward.services.fingerprint_matcher.minutiae.pairing import agreement, likely_pairs, support
from doorward.services.fingerprint_matcher.minutiae.template import Template, make_template
from doorward.services.fingerprint_matcher.minutiae.waves import find_minutiae, ridge_waves
from doorward.services.fingerprint_matcher.prints import even_ridges, ridge_flow, standard_grey
from doorward.shared.algorithm import Algorithm
from doorward.shared.calibration import Calibration
from doorward.shared.samples import Image


class Minutiae(Algorithm[Image, Template]):
    name = "minutiae"
    version = 1
    template_type = Template
    calibration = Calibration(((0.0, 0.0), (1.6, 1.0), (2.6, 2.0), (3.4, 3.0), (4.2, 4.0)))

    def extract(self, sample: Image) -> Template:
        ridges, contrast = even_ridges(standard_grey(sample))
        waves = ridge_waves(ridges, ridge_flow(ridges, contrast))
        return make_template(waves, find_minutiae(waves))

    def warm_up(self) -> None:
        y, x = np.mgrid[-90:90, -90:90]
        rings = 128 + 100 * np.cos(0.7 * np.hypot(x, y) + np.arctan2(y, x - 40))
        template = self.extract(Image(rings.astype(np.uint8)))
        self.compare(template, template)

    def compare(self, enrolled: Template, probe: Template) -> float:
        pairs, likeness = likely_pairs(enrolled.codes, probe.codes)
        if not len(pairs):
            return 0.0
        backing = support(agreement(enrolled.minutiae, probe.minutiae, pairs), likeness)
        tally, _ = overlay(enrolled, probe, *pairs[np.argmax(backing)])
        return max(
            0.0,
            float((tally[3] - 0.4 * tally[0] + 2 * tally[14] - 0.5 * tally[16]) / np.sqrt(tally[0] + 10)) + 3,
        )
