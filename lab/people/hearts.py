"""Generated heartbeats. A person is a seed for the beat's shape; an impression varies rhythm and noise."""

import numpy as np
from numpy.typing import NDArray

from doorward.shared.samples import Signal

RATE_HZ = 1000.0
SECONDS = 15

# Each wave of a beat is a bell, after McSharry and others (2003), doi:10.1109/TBME.2003.808805.
# A row gives the least and greatest of its time (s), its width (s) and its height.
_ECG_WAVES = (
    ((-0.21, -0.11), (0.015, 0.03), (0.03, 0.25)),  # P
    ((-0.045, -0.02), (0.006, 0.012), (-0.35, 0.0)),  # Q
    ((0.0, 0.0), (0.007, 0.015), (1.0, 1.0)),  # R
    ((0.018, 0.045), (0.006, 0.014), (-0.6, 0.0)),  # S
    ((0.05, 0.09), (0.008, 0.02), (-0.2, 0.2)),  # J
    ((0.19, 0.3), (0.03, 0.06), (0.1, 0.5)),  # T
)
_PULSE_WAVES = (
    ((0.0, 0.0), (0.03, 0.05), (1.0, 1.0)),  # The heart's stroke
    ((0.06, 0.12), (0.04, 0.06), (0.4, 0.9)),  # and its reflections.
    ((0.16, 0.24), (0.05, 0.07), (0.2, 0.6)),
    ((0.28, 0.36), (0.06, 0.09), (0.1, 0.4)),
    ((0.42, 0.52), (0.08, 0.12), (0.05, 0.25)),
)


def ecg(person: int, impression: int) -> Signal:
    return _record(np.array(_ECG_WAVES), 1, person, impression)


def pulse(person: int, impression: int) -> Signal:
    return _record(np.array(_PULSE_WAVES), 2, person, impression)


def _record(ranges: NDArray[np.float64], kind: int, person: int, impression: int) -> Signal:
    body = np.random.default_rng([kind, person % 2**64])
    day = np.random.default_rng([kind, person % 2**64, impression % 2**64, 1])
    waves = body.uniform(ranges[..., 0], ranges[..., 1]) * day.normal(1, 0.004, ranges.shape[:2])
    interval_s = body.uniform(0.72, 1.0) * day.normal(1, 0.005)
    beats_s = np.cumsum(interval_s * day.normal(1, 0.01, 2 * SECONDS)) - 1 - day.uniform(0, 1)

    around_s = np.arange(-RATE_HZ, RATE_HZ + 1) / RATE_HZ
    beat = sum(height * np.exp(-0.5 * ((around_s - at) / width) ** 2) for at, width, height in waves)
    time_s = np.arange(SECONDS * RATE_HZ) / RATE_HZ
    values = sum(np.interp(time_s - at, around_s, beat) for at in beats_s[beats_s < SECONDS + 1])

    breathing = 0.05 * np.sin(2 * np.pi * (day.uniform(0.2, 0.3) * time_s + day.uniform()))
    hum = 0.01 * np.sin(2 * np.pi * 50 * time_s)
    noise = day.normal(0, 0.01, len(time_s))
    return Signal((day.uniform(0.8, 1.2) * (values + breathing + hum + noise)).astype(np.float32), RATE_HZ)
