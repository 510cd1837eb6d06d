"""Ridges as a wave with a phase at every cell. A minutia is a point around which that phase makes a full turn.

Larkin and Fletcher, "A coherent framework for fingerprint analysis: are fingerprints holograms?" (2007).
Ridge endings and forks are then one thing, so pressure, which turns one into the other, matters little.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from doorward.services.fingerprint_matcher.prints import CELL_PX, Floats, Flow, blur

Complexes = NDArray[np.complex64]

ANGLES = 32
PITCHES = np.geomspace(2 * np.pi / 15, 2 * np.pi / 5.5, 9).astype(np.float32)
"""Radians of phase per pixel that the filters are tuned to: ridges 15 to 5.5 pixels apart."""
USUAL_PITCH = 2 * np.pi / 9
RADIUS_PX = 13
MAX_MINUTIAE = 100


class Waves(NamedTuple):
    wave: Complexes
    normal: Floats
    pitch: Floats
    """Radians of phase per pixel, along the normal."""
    quality: Floats
    """From 0 outside the finger to 1 on clear ridges."""


def ridge_waves(ridges: Floats, flow: Flow) -> Waves:
    """Filters twice: broadly to measure the ridges' spacing, then narrowly at that spacing."""
    padded = np.pad(ridges, RADIUS_PX)
    angle = np.minimum(flow.normal * (ANGLES / np.pi), ANGLES - 1).astype(np.uint8)
    pitch = np.full_like(flow.normal, USUAL_PITCH)
    rough = _filter(padded, _gabors(4.0, 2.8), angle, _nearest_pitch(pitch), flow.touched)
    pitch = _measured_pitch(rough, flow.normal)
    wave = _filter(padded, _gabors(5.5, 4.0), angle, _nearest_pitch(pitch), flow.touched)
    strength = blur(np.abs(wave), 2.5)
    quality = np.clip((strength - 0.2) / 0.35, 0.05, 1) * flow.touched
    return Waves(wave, flow.normal, pitch, quality.astype(np.float32))


@cache
def _gabors(along_px: float, across_px: float) -> Floats:
    """Complex Gabor filters, as [angle, pitch, real or imaginary, pixel]."""
    y, x = np.mgrid[-RADIUS_PX : RADIUS_PX + 1, -RADIUS_PX : RADIUS_PX + 1].reshape(2, -1)
    angles = ((np.arange(ANGLES) + 0.5) * np.pi / ANGLES)[:, None, None]
    across, along = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    window = np.exp(-((across / across_px) ** 2 + (along / along_px) ** 2) / 2)
    window /= window.sum(-1, keepdims=True)
    carrier = np.exp(-1j * PITCHES[:, None] * across)
    bank = window * (carrier - (window * carrier).sum(-1, keepdims=True))
    return np.stack([bank.real, bank.imag], axis=2).astype(np.float32)


def _nearest_pitch(pitch: Floats) -> NDArray[np.uint8]:
    steps = np.log(pitch / PITCHES[0]) / np.log(PITCHES[1] / PITCHES[0])
    return np.asarray(np.clip(steps + 0.5, 0, len(PITCHES) - 1), np.uint8)


@njit(cache=True, nogil=True, fastmath=True)
def _filter(
    padded: Floats, bank: Floats, angle: NDArray[np.uint8], pitch: NDArray[np.uint8], where: NDArray[np.bool_]
) -> Complexes:
    side = 2 * RADIUS_PX + 1
    wave = np.zeros(angle.shape, np.complex64)
    # In a strip as wide as the filter every window is one run of memory, which the CPU multiplies fastest.
    strip = np.empty(len(padded) * side, np.float32)
    for column in range(angle.shape[1]):
        for y in range(len(padded)):
            source, target = padded[y, column * CELL_PX + 1 :], strip[y * side :]
            for x in range(side):
                target[x] = source[x]
        for row in range(angle.shape[0]):
            if where[row, column]:
                window = strip[(row * CELL_PX + 1) * side :]
                gabor = bank[angle[row, column], pitch[row, column]]
                real = imaginary = np.float32(0)
                for i in range(side * side):
                    real += window[i] * gabor[0, i]
                    imaginary += window[i] * gabor[1, i]
                wave[row, column] = complex(real, imaginary)
    return wave


def _measured_pitch(wave: Complexes, normal: Floats) -> Floats:
    """How fast the phase advances, averaged over the cells around with the strong ones counting most."""
    nx, ny = np.cos(normal), np.sin(normal)
    advance, weight = np.zeros_like(normal), np.full_like(normal, 1e-6)
    for here, there, part in ((np.s_[:, :-1], np.s_[:, 1:], nx), (np.s_[:-1], np.s_[1:], ny)):
        same_way = nx[here] * nx[there] + ny[here] * ny[there] > 0
        step = np.where(same_way, wave[there], wave[there].conj()) * wave[here].conj()
        strength = np.abs(step)
        expected = np.float32(USUAL_PITCH * CELL_PX) * part[here]
        surplus = np.angle(step) - expected
        surplus -= np.float32(2 * np.pi) * np.rint(surplus / np.float32(2 * np.pi))
        advance[here] += strength * surplus * part[here]
        weight[here] += strength * part[here] ** 2
    pitch = USUAL_PITCH + blur(advance, 4) / blur(weight, 4) / CELL_PX
    return np.asarray(np.clip(pitch, PITCHES[0], PITCHES[-1]), np.float32)


def find_minutiae(waves: Waves) -> Floats:
    """Rows of x, y, direction and quality, the best first."""
    inside = cv2.erode((waves.quality > 0).astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=(0,))
    kx, ky = waves.pitch * np.cos(waves.normal), waves.pitch * np.sin(waves.normal)
    found = _spirals(waves.wave, kx, ky, (waves.quality * inside).astype(np.float32))
    found = found[np.argsort(-found[:, 3], kind="stable")[: 3 * MAX_MINUTIAE]]
    # Noise makes spirals in close pairs that turn opposite ways.
    x, y, direction, _ = found.T
    gap = np.hypot(x[:, None] - x, y[:, None] - y)
    twins = (gap < 8) & (np.cos(direction[:, None] - direction) < -0.5)
    return np.asarray(found[~twins.any(axis=1)][:MAX_MINUTIAE])


@njit(cache=True, nogil=True, fastmath=True)
def _spirals(wave: Complexes, kx: Floats, ky: Floats, quality: Floats) -> Floats:
    found = np.empty((wave.size, 4), np.float32)
    count = 0
    corners = np.empty(4, np.complex64)
    for row in range(wave.shape[0] - 1):
        for column in range(wave.shape[1] - 1):
            if quality[row, column] == 0:
                continue
            # Each corner of a square of cells says what the wave is at the square's middle.
            u, v, sum_x, sum_y = kx[row, column], ky[row, column], 0.0, 0.0
            for corner in range(4):
                down, right = corner // 2, (corner + 1) // 2 % 2
                cell = row + down, column + right
                sign = 1 if kx[cell] * u + ky[cell] * v > 0 else -1
                sum_x, sum_y = sum_x + sign * kx[cell], sum_y + sign * ky[cell]
                lag = np.float32(CELL_PX * (u * (0.5 - right) + v * (0.5 - down)))
                value = complex(wave[cell].real, sign * wave[cell].imag)
                corners[corner] = value * complex(np.cos(lag), np.sin(lag))
            turns = _winding(corners)
            if turns and sum_x**2 + sum_y**2 > 13 * (u * u + v * v):
                total = x = y = 0.0
                for corner in range(4):
                    nearness = 1 / (abs(corners[corner]) + 1e-6)
                    total += nearness
                    x += nearness * (column + (corner + 1) // 2 % 2)
                    y += nearness * (row + corner // 2)
                found[count, 0], found[count, 1] = x / total * CELL_PX + 1, y / total * CELL_PX + 1
                found[count, 2] = np.arctan2(turns * sum_x, -turns * sum_y)
                found[count, 3] = quality[row, column]
                count += 1
    return found[:count]


@njit(cache=True, nogil=True, fastmath=True)
def _winding(loop: Complexes) -> int:
    """How often a closed path goes round zero, from its crossings of the positive real axis."""
    turns = 0
    for i in range(len(loop)):
        a, b = loop[i - 1], loop[i]
        left = a.real * b.imag - a.imag * b.real
        turns += int(a.imag <= 0 < b.imag and left > 0) - int(b.imag <= 0 < a.imag and left < 0)
    return turns
