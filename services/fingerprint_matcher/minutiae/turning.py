"""Finds how stiff ridges turned and slid between two touches, closely enough to lay ridge on ridge.

Points are complex numbers, x + iy, in pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.services.fingerprint_matcher.kernels import kernel
from doorward.services.fingerprint_matcher.minutiae.blocks import (
    BYTE,
    UNIT,
    Map,
    nearest_cell,
    quality_at,
    square,
)
from doorward.services.fingerprint_matcher.minutiae.overlay import AGREEING_COHERENCE, Indices, Overlay
from doorward.services.fingerprint_matcher.minutiae.sliding import SAME_DIRECTION, SAME_STEP_PX, wave_at
from doorward.services.fingerprint_matcher.minutiae.template import MAP_PX, Template
from doorward.services.fingerprint_matcher.prints import Floats
from doorward.services.fingerprint_matcher.waves import Complexes

TRIED_WITH = 4
"""Each paired minutia proposes a motion by itself, and one with each of this many others."""
SHARPNESSES = 1, 2, 4, 8
"""Each round of fitting heeds fewer of the ridges that are out of phase."""
EXACT_DIRECTION, EXACT_PHASE = 2, 10  # In 256ths of a turn.
FEW_CELLS = 20


class Motion(NamedTuple):
    """Takes a point of the second touch to `turn * point + step` in the first."""

    turn: complex
    step: complex

    def undone(self) -> "Motion":
        return Motion(self.turn.conjugate(), -self.step * self.turn.conjugate())


class Tally(NamedTuple):
    """The cells and minutiae of two touches that lie on each other, each counted by its quality."""

    shared: float
    disagreeing: float
    """Also the cells that the overlay gave up before it reached."""
    clear: float
    """The cells that agree, with poor ones counting for almost nothing."""
    pairs: float
    exactness: float
    """The cells that are the very same in both, as a share of those that agree."""

    def with_disagreeing(self, cells: float) -> "Tally":
        return self._replace(shared=self.shared + cells, disagreeing=self.disagreeing + cells)


def commonest_motion(a: Floats, b: Floats, partners: Indices) -> Motion:
    """The motion that lays most paired minutiae on each other."""
    first, second = a[partners[partners >= 0]], b[partners >= 0]
    here, there = (minutiae[:, 0] + 1j * minutiae[:, 1] for minutiae in (second, first))
    return _best_proposal(here, there, np.exp(1j * (first[:, 2] - second[:, 2])))


@kernel()
def _best_proposal(here: Complexes, there: Complexes, headings: Complexes) -> Motion:
    most, best = 0.0, Motion(1 + 0j, 0j)
    for m in range(len(here)):
        for n in range(max(0, m - TRIED_WITH), m + 1):
            turn = headings[m] if m == n else (there[m] - there[n]) * (here[m] - here[n]).conjugate()
            turn /= abs(turn) + 1e-9
            step = (there[m] + there[n] - turn * (here[m] + here[n])) / 2
            near = 0.0
            for k in range(len(here)):
                near += max(0, SAME_STEP_PX**2 - square(turn * here[k] + step - there[k]))
            if near > most:
                most, best = near, Motion(turn, step)
    return best


@kernel(fastmath=True)
def laid_on(a: Map, b: Map, motion: Motion) -> Map:
    """The map that the ridges of `a` would give if they lay where `b` does."""
    laid = np.zeros_like(b)
    turned = round(np.angle(motion.turn) * BYTE)
    for row in range(len(b)):
        for column in range(b.shape[1]):
            there = motion.turn * complex(column, row) * MAP_PX + motion.step
            y, x = nearest_cell(there)
            if quality_at(a, y, x) > 0:
                phase = a[y, x, 1] + round((wave_at(a, y, x) * (there - complex(x, y) * MAP_PX)).real)
                normal = (a[y, x, 0] - turned) & 255
                # A normal may point either way across a ridge, and phase runs backwards along the other.
                flipped = UNIT[(normal - b[row, column, 0]) & 255].real < 0
                laid[row, column, 0] = normal ^ (128 * flipped)
                laid[row, column, 1] = (-phase if flipped else phase) & 255
                laid[row, column, 2] = a[y, x, 2]
    return laid


def in_phase(a: Map, b: Map, motion: Motion) -> Motion:
    """The motion near this one that puts most parallel ridges in phase, by weighted least squares."""
    for sharpness in SHARPNESSES:
        sums = _normal_equations(laid_on(a, b, motion), b, sharpness)
        # Along stripes or around rings any motion fits, and the ridge term keeps it small.
        across, down, angle = np.linalg.solve(sums[:, :3] + np.eye(3) * BYTE**2, sums[:, 3])
        turn = motion.turn
        motion = Motion(complex(turn * np.exp(1j * angle)), motion.step + turn * complex(across, down))
    return motion


@kernel(fastmath=True)
def _normal_equations(laid: Map, b: Map, sharpness: int) -> NDArray[np.float64]:
    """A row each for a slide across, a slide down and a turn. The last column holds the lags in phase."""
    sums = np.zeros((3, 4))
    for row in range(len(b)):
        for column in range(b.shape[1]):
            shared = min(quality_at(laid, row, column), quality_at(b, row, column))
            if shared > 0 and abs(_lead(laid[row, column, 0], b[row, column, 0])) <= SAME_DIRECTION:
                lag = _lead(b[row, column, 1], laid[row, column, 1])
                weight = shared * ((1 + UNIT[lag & 255].real) / 2) ** sharpness
                wave = wave_at(b, row, column)
                terms = wave.real, -wave.imag, (wave * complex(-row, column)).real * MAP_PX, float(lag)
                for i in range(3):
                    for j in range(4):
                        sums[i, j] += weight * terms[i] * terms[j]
    return sums


@kernel(fastmath=True)
def tally(first: Template, second: Template, overlay: Overlay, laid: Map) -> Tally:
    """Counts what speaks for an overlay and against it, wherever the first touch is `laid` on the second."""
    b = second.ridges
    shared = disagreeing = clear = pairs = 0.0
    exact_cells = agreeing_cells = 0
    for row in range(len(b)):
        for column in range(b.shape[1]):
            quality = min(quality_at(laid, row, column), quality_at(b, row, column))
            if quality > 0:
                exact = (
                    abs(_lead(laid[row, column, 0], b[row, column, 0])) <= EXACT_DIRECTION
                    and abs(_lead(laid[row, column, 1], b[row, column, 1])) <= EXACT_PHASE
                )
                agrees = overlay.coherence[row, column] >= AGREEING_COHERENCE
                shared += quality
                disagreeing += quality * (not (exact or agrees))
                clear += quality**3 * agrees
                exact_cells += exact
                agreeing_cells += agrees
    for m, partner in enumerate(overlay.partners):
        if partner >= 0:
            pairs += min(first.minutiae[partner, 3], second.minutiae[m, 3])
    return Tally(shared, disagreeing, clear, pairs, exact_cells / (agreeing_cells + FEW_CELLS))


@kernel(fastmath=True)
def cells_below(a: Map, b: Map, motion: Motion) -> float:
    """The cells of `a` that lie below the last row of `b`, each counted by its quality."""
    below = 0.0
    for row in range(len(a)):
        for column in range(a.shape[1]):
            here = (complex(column, row) * MAP_PX - motion.step) * motion.turn.conjugate()
            if nearest_cell(here)[0] >= len(b):
                below += quality_at(a, row, column)
    return below


def moved_mask(mask: NDArray[np.bool_], motion: Motion, a: Map) -> NDArray[np.bool_]:
    """The cells of `a` on which these cells of the second touch lie."""
    turn, step = motion.turn, motion.step / MAP_PX
    matrix = np.array([[turn.real, -turn.imag, step.real], [turn.imag, turn.real, step.imag]])
    return cv2.warpAffine(mask.view(np.uint8), matrix, a.shape[1::-1], flags=cv2.INTER_NEAREST) > 0


@kernel()
def _lead(first: int, second: int) -> int:
    """The shorter way round from the second angle to the first, in 256ths of a turn."""
    return ((int(np.int64(first) - np.int64(second)) + 128) & 255) - 128
