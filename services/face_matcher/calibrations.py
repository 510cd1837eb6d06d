"""What each algorithm's scores mean, as `(score, evidence)` knots."""

from doorward.shared.calibration import Calibration

SFACE = Calibration(((0.0, 0.0), (0.14, 1.0), (0.32, 3.0), (0.45, 5.0)))
FACENET = Calibration(((-2.0, 0.0), (-1.0, 2.5), (-0.7, 4.0)))
FACENET_LSSC = Calibration(((0.5, 0.0), (0.75, 2.5), (0.8, 4.0)))
SIFT = Calibration(((0.0, 0.0), (0.1, 1.0), (0.2, 3.0)))
