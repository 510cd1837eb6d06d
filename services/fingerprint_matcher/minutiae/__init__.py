"""The default fingerprint algorithm: minutiae find the alignment, and the ridges between them confirm it."""

from collections.abc import Sequence

import numpy as np

from doorward.services.fingerprint_matcher.minutiae.explain import comparison_stages, extraction_stages
from doorward.services.fingerprint_matcher.minutiae.marks import match, without
from doorward.services.fingerprint_matcher.minutiae.search import Search
from doorward.services.fingerprint_matcher.minutiae.spirals import find_minutiae
from doorward.services.fingerprint_matcher.minutiae.template import FirstRows, Template, make_template
from doorward.services.fingerprint_matcher.quality import Touch, synthetic_touch, usable_touch
from doorward.shared.algorithm import Algorithm
from doorward.shared.calibration import Calibration
from doorward.shared.samples import Image, Refusal
from doorward.shared.stages import Stage

MIN_MINUTIAE = 4


class Minutiae(Algorithm[Image, Template]):
    name = "minutiae"
    version = 1
    template_type = Template
    takes_early_looks = True
    # At each level, the highest score that the strangers of any set reach, generated ones included.
    calibration = Calibration(
        ((0.0, 0.0), (2.7, 1.0), (6.3, 2.0), (9.6, 3.0), (12.8, 4.0), (16.0, 5.0), (19.5, 6.0))
    )

    def extract(self, sample: Image) -> Template:
        return _template(usable_touch(sample))

    def as_early_look(self, probe: Template) -> Template:
        return FirstRows(*probe)

    def compare(self, enrolled: Template, probe: Template) -> float:
        return match(enrolled, probe).overlay.score

    def index(self, enrolled: Sequence[Template]) -> Search:
        return Search(enrolled)

    def explain(self, sample: Image, other: Image | None = None) -> list[Stage]:
        touch = usable_touch(sample)
        template = _template(touch)
        stages = extraction_stages(touch, template)
        if other is not None:
            other_touch = usable_touch(other)
            stages += comparison_stages(touch, template, other_touch, _template(other_touch))
        return stages

    def warm_up(self) -> None:
        template = _template(synthetic_touch())
        self.index([template])(template)
        without(template, np.zeros((1, 1), np.bool_), 0, 0)


def _template(touch: Touch) -> Template:
    template = make_template(touch.waves, find_minutiae(touch.waves))
    if len(template.minutiae) < MIN_MINUTIAE:
        raise Refusal("too little detail", "press the pad of your finger on the sensor, not its tip or side")
    return template
