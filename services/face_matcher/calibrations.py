"""What each algorithm's scores mean: the score at which strangers reach evidence 0, 1, 2 and so on.

`Calibration.fit` was run on strangers in two sets of LFW people (Huang, Ramesh, Berg and Learned-Miller), and
each knot is the more cautious of the two. FaceNet and SIFT confuse the people of NUAA (Tan, Li, Liu and
Jiang) far more often than LFW's, so their knots take in that set too. Evidence 0 is the median stranger.
"""

from doorward.shared.calibration import Calibration


def _decades(*scores: float) -> Calibration:
    return Calibration(tuple((score, float(evidence)) for evidence, score in enumerate(scores)))


SFACE = _decades(0.105, 0.216, 0.307, 0.375, 0.429, 0.489)
FACENET = _decades(-1.049, -0.813, -0.685, -0.634, -0.588, -0.496)
FACENET_LSSC = _decades(0.708, 0.747, 0.775, 0.788, 0.799, 0.815)
SIFT = _decades(0.056, 0.096, 0.141, 0.186, 0.231, 0.276)
