"""Lays one touch over another, block by block, outwards from one pair of minutiae.

Each block starts where its neighbours put it, and slides until the ridges are in phase. That follows skin
however it was stretched. What the blocks then agree and disagree on is tallied for the score.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from doorward.services.fingerprint_matcher.minutiae.template import MAP_PX, MIN_PITCH, PITCH_STEP, Template
from doorward.services.fingerprint_matcher.prints import Floats

BLOCK_CELLS = 3
BLOCK_PX = BLOCK_CELLS * MAP_PX
BYTE = 128 / np.pi
UNIT = np.exp(1j * np.arange(256) / BYTE).astype(np.complex64)
LEVELS = 16
TALLIES = 24


@njit(cache=True, nogil=True, fastmath=True)
def _cell_at(ridges, place):
    row, column = int(place.imag / MAP_PX + 1.5) - 1, int(place.real / MAP_PX + 1.5) - 1
    if 0 <= row < ridges.shape[0] and 0 <= column < ridges.shape[1]:
        return row, column, ridges[row, column, 2] >> 4
    return 0, 0, 0


@njit(cache=True, nogil=True, fastmath=True)
def _fit_block(a, b, row, column, place, turn):
    """Compares the cells around one of `a` with those around `place` in `b`."""
    phase = flow = gradient = 0j
    weight = pitch_gap = 0.0
    cells = 0
    for r in range(max(row - 2, 0), min(row + 3, a.shape[0])):
        for c in range(max(column - 2, 0), min(column + 3, a.shape[1])):
            quality_a = a[r, c, 2] >> 4
            if quality_a == 0 or abs((r - row) * (c - column)) == 4:
                continue
            there = place + turn * complex((c - column) * MAP_PX, (r - row) * MAP_PX)
            rb, cb, quality_b = _cell_at(b, there)
            if quality_b == 0:
                continue
            normal_a, normal_b = UNIT[a[r, c, 0]] * turn, UNIT[b[rb, cb, 0]]
            pitch = MIN_PITCH + PITCH_STEP * (b[rb, cb, 2] & 15)
            ahead = normal_b.real * (there.real - cb * MAP_PX) + normal_b.imag * (there.imag - rb * MAP_PX)
            phase_b = b[rb, cb, 1] + int(ahead * pitch * BYTE)
            twist = normal_b * normal_a.conjugate()
            # A normal may point either way across a ridge, and phase runs backwards along the other.
            sign_b = 1 if twist.real > 0 else -1
            sign = 1 if (UNIT[a[r, c, 0]] * UNIT[a[row, column, 0]].conjugate()).real > 0 else -1
            w = min(quality_a, quality_b) / 15
            phase += w * UNIT[(sign * (a[r, c, 1] - sign_b * phase_b)) & 255]
            flow += w * twist * twist
            gradient += w * sign * sign_b * pitch * normal_b
            pitch_gap += w * abs(np.int64(a[r, c, 2] & 15) - np.int64(b[rb, cb, 2] & 15))
            weight += w
            cells += 1
    scale = 1 / (weight + 1e-6)
    return phase * scale, flow * scale, gradient * scale, pitch_gap * scale, weight / 21, cells / 21


@njit(cache=True, nogil=True, fastmath=True)
def _partner(minutia, others, partners_of_others, expected, turn):
    heading = UNIT[int(minutia[2] * BYTE) & 255] * turn
    best, best_fit = -1, 0.0
    for j in range(len(others)):
        miss = complex(others[j, 0], others[j, 1]) - expected
        if miss.real**2 + miss.imag**2 < 200 and partners_of_others[j] < 0:
            other = UNIT[int(others[j, 2] * BYTE) & 255]
            miss *= other.conjugate()
            fit = (
                1
                - (miss.real / 14) ** 2
                - (miss.imag / 7) ** 2
                - 4 * (1 - (other * heading.conjugate()).real)
            )
            if fit > best_fit:
                best, best_fit = j, fit
    return best, best_fit


@njit(cache=True, nogil=True, fastmath=True)
def overlay(a: Template, b: Template, i: int, j: int) -> tuple[Floats, NDArray[np.int64]]:
    rows, columns = a.ridges.shape[0] // BLOCK_CELLS + 1, a.ridges.shape[1] // BLOCK_CELLS + 1
    size = rows * columns
    places, turns, votes = np.zeros(size, np.complex128), np.zeros(size, np.complex128), np.zeros(size)
    done = np.zeros(size, np.bool_)
    front, waiting = np.empty(size, np.int64), 1
    first, following = np.full(size, -1), np.full(len(a.minutiae), -1)
    for m in range(len(a.minutiae)):
        block = int(a.minutiae[m, 1] / BLOCK_PX + 1 / 6) * columns + int(a.minutiae[m, 0] / BLOCK_PX + 1 / 6)
        following[m], first[block] = first[block], m
        if m == i:
            front[0] = block
    partners = np.full(len(b.minutiae), -1)
    covered = np.zeros((b.ridges.shape[0], b.ridges.shape[1]), np.float32)
    t = np.zeros(TALLIES, np.float32)
    start = front[0]
    turn0 = UNIT[int((b.minutiae[j, 2] - a.minutiae[i, 2]) * BYTE) & 255]
    centre = complex(start % columns * BLOCK_PX + MAP_PX, start // columns * BLOCK_PX + MAP_PX)
    places[start] = complex(b.minutiae[j, 0], b.minutiae[j, 1]) + turn0 * (
        centre - complex(a.minutiae[i, 0], a.minutiae[i, 1])
    )
    turns[start], votes[start] = turn0, 1
    while waiting:
        best = 0
        for k in range(waiting):
            if votes[front[k]] > votes[front[best]]:
                best = k
        block = front[best]
        waiting -= 1
        front[best] = front[waiting]
        done[block] = True
        row, column = block // columns, block % columns
        place, turn = (
            places[block] / votes[block],
            turns[block] * (1 / np.sqrt(turns[block].real ** 2 + turns[block].imag ** 2 + 1e-12)),
        )
        r, c = (
            min(row * BLOCK_CELLS + 1, a.ridges.shape[0] - 1),
            min(column * BLOCK_CELLS + 1, a.ridges.shape[1] - 1),
        )
        centre = complex(column * BLOCK_PX + MAP_PX, row * BLOCK_PX + MAP_PX)
        phase, flow, gradient, pitch_gap, weight, share = _fit_block(
            a.ridges, b.ridges, r, c, place + turn * (complex(c * MAP_PX, r * MAP_PX) - centre), turn
        )
        if share < 0.25:
            continue
        coherence = np.sqrt(phase.real**2 + phase.imag**2)
        lag = np.arctan2(phase.imag, phase.real)
        place += min(1, 1.2 * coherence) * lag * gradient * (1 / (gradient.real**2 + gradient.imag**2 + 0.05))
        turn *= complex(1, 0.2 * flow.imag * coherence)
        t[0] += weight
        t[1] += weight * coherence
        t[2] += weight * coherence**4
        t[3] += weight * phase.real
        t[4] += weight * min(1 - flow.real, 0.3)
        t[5] += weight * (1 - flow.real)
        t[6] += weight * pitch_gap
        t[7] += share
        t[8] += share * phase.real
        t[9] += (
            weight
            * max(0, phase.real) ** 2
            * (
                1
                - min(
                    1,
                    np.sqrt(gradient.real**2 + gradient.imag**2)
                    / (MIN_PITCH + PITCH_STEP * (a.ridges[r, c, 2] & 15)),
                )
            )
        )
        t[10] += weight * weight * max(0, 0.6 - phase.real)
        t[11] += weight * (1 - (turn * turn0.conjugate()).real / abs(turn))
        m = first[block]
        while m >= 0:
            expected = place + turn * (complex(a.minutiae[m, 0], a.minutiae[m, 1]) - centre)
            n, fit = _partner(a.minutiae[m], b.minutiae, partners, expected, turn)
            quality = min(a.minutiae[m, 3], _cell_at(b.ridges, expected)[2] / 15)
            if n >= 0:
                partners[n] = m
                place += 0.4 * fit * (complex(b.minutiae[n, 0], b.minutiae[n, 1]) - expected)
                t[12] += fit
                t[13] += fit * quality
                t[14] += fit * quality * max(0, phase.real)
                t[15] += quality
            else:
                t[16] += quality * share
                t[17] += quality**3 * share
            m = following[m]
        rb, cb, _ = _cell_at(b.ridges, place)
        for y in range(max(rb - 1, 0), min(rb + 2, b.ridges.shape[0])):
            for x in range(max(cb - 1, 0), min(cb + 2, b.ridges.shape[1])):
                covered[y, x] = weight
        vote = 0.01 + weight * max(0, phase.real + coherence) ** 2 / 4
        for y in range(max(row - 1, 0), min(row + 2, rows)):
            for x in range(max(column - 1, 0), min(column + 2, columns)):
                near = y * columns + x
                if not done[near]:
                    if votes[near] == 0:
                        front[waiting] = near
                        waiting += 1
                    w = vote if y == row or x == column else vote / 2
                    places[near] += w * (
                        place + turn * complex((x - column) * BLOCK_PX, (y - row) * BLOCK_PX)
                    )
                    turns[near] += w * turn
                    votes[near] += w
    for n in range(len(b.minutiae)):
        if partners[n] < 0:
            rb, cb, _ = _cell_at(b.ridges, complex(b.minutiae[n, 0], b.minutiae[n, 1]))
            quality = min(b.minutiae[n, 3], covered[rb, cb])
            t[16] += quality
            t[17] += quality**3
    return t, partners
