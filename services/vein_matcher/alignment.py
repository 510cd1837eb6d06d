"""Lays one vein field over another: first every angle and shift at low resolution, then block by block."""

from typing import NamedTuple

import cv2
import numba
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from doorward.services.vein_matcher.field import Field
from doorward.services.vein_matcher.region import SIDE

Pose = NDArray[np.float64]
"""A 2x3 matrix from the probe's pixels to the enrolled region's."""

_COARSE = 3
_COARSE_SIDE = SIDE // _COARSE
_ANGLES = tuple(range(-40, 41, 8))
_ZOOMS = (0.88, 1.0, 1.14)
_TURNS = [(angle, zoom) for zoom in _ZOOMS for angle in _ANGLES]
BLOCK = 16
_STEP = 12


class Blocks(NamedTuple):
    centres: NDArray[np.float32]
    shifts: NDArray[np.float32]
    """From a block of the enrolled field to where the probe fits it best."""
    likeness: NDArray[np.float32]


def move(field: Field, pose: Pose) -> Field:
    """Moves the pixels, and turns their vectors with them."""
    planes = cv2.warpAffine(field.view(np.float32).reshape(*field.shape, 2), pose, field.shape)
    turn = complex(pose[0, 0] + pose[1, 1], pose[1, 0] - pose[0, 1])
    return np.asarray(planes.view(np.complex64)[..., 0] * (turn / (abs(turn) or 1)) ** 2, np.complex64)


def coarse(field: Field) -> Field:
    planes = cv2.GaussianBlur(field.view(np.float32).reshape(SIDE, SIDE, 2), (0, 0), 1.5)
    return np.ascontiguousarray(planes[1::_COARSE, 1::_COARSE]).view(np.complex64)[..., 0]


def spectra(fields: Field) -> Field:
    """Of coarse fields, each scaled to length 1."""
    lengths = np.linalg.norm(fields, axis=(-2, -1), keepdims=True)
    return np.asarray(fft.fft2(fields / (lengths + 1e-9)))


def turned_spectra(field: Field) -> Field:
    small = coarse(field)
    return spectra(np.array([move(small, _turn(*turn, _COARSE_SIDE)) for turn in _TURNS])).conj()


def rough_pose(enrolled_spectrum: Field, turned: Field) -> tuple[float, Pose]:
    """The best correlation over all turns and shifts, and its pose."""
    correlation = fft.ifft2(turned * enrolled_spectrum, overwrite_x=True).real
    turn, row, column = np.unravel_index(correlation.argmax(), correlation.shape)
    pose = _turn(*_TURNS[turn], SIDE)
    pose[:, 2] += _COARSE * ((np.array([column, row]) + _COARSE_SIDE // 2) % _COARSE_SIDE - _COARSE_SIDE // 2)
    return float(correlation[turn, row, column]), pose


def match_blocks(enrolled: Field, moved: Field, reach: int) -> Blocks:
    padded = np.zeros((SIDE + 2 * reach,) * 2, np.complex64)
    padded[reach:-reach, reach:-reach] = moved
    found = _best_shifts(enrolled.view(np.float32), padded.view(np.float32), reach, BLOCK, _STEP)
    return Blocks(found[:, :2], found[:, 2:4], found[:, 4])


def refine(pose: Pose, blocks: Blocks) -> Pose:
    """Adds the stretch and shear that the well-matched blocks agree on."""
    places = np.column_stack([(blocks.centres - SIDE / 2) / SIDE, np.ones(len(blocks.centres))])
    weights = trust = np.maximum(blocks.likeness, 0) ** 2
    for _ in range(3):
        weighted = places.T * weights
        fit = np.linalg.solve(weighted @ places + 0.01 * np.eye(3), weighted @ blocks.shifts)
        weights = trust / (1 + np.square(places @ fit - blocks.shifts).sum(axis=1) / 2)
    slope = fit[:2].T / SIDE
    correction = np.column_stack([np.eye(2) - slope, slope.sum(axis=1) * SIDE / 2 - fit[2]])
    return np.asarray(correction @ np.vstack([pose, [0, 0, 1]]))


def _turn(angle: float, zoom: float, side: int) -> Pose:
    return np.asarray(cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, angle, zoom), np.float64)


@numba.njit(cache=True, fastmath=True)
def _best_shifts(
    enrolled: NDArray[np.float32], padded: NDArray[np.float32], reach: int, block: int, step: int
) -> NDArray[np.float32]:
    """A row of x, y, shift x, shift y and likeness for each block. A pixel is two floats along a row."""
    count = (len(enrolled) - block) // step + 1
    margin = (len(enrolled) - block) % step // 2
    found = np.zeros((count * count, 5), np.float32)
    for index in range(count * count):
        top, left = margin + index // count * step, margin + index % count * step
        patch = enrolled[top : top + block, 2 * left : 2 * (left + block)]
        found[index, 0], found[index, 1] = left + block / 2, top + block / 2
        energy = (patch * patch).sum()
        if energy == 0:
            continue
        for down in range(2 * reach + 1):
            for across in range(2 * reach + 1):
                product = other = np.float32(0)
                for row in range(block):
                    ours, theirs = (
                        enrolled[top + row, 2 * left :],
                        padded[top + down + row, 2 * (left + across) :],
                    )
                    for i in range(2 * block):
                        product += ours[i] * theirs[i]
                        other += theirs[i] * theirs[i]
                likeness = product / (np.sqrt(energy * other) + 0.02 * block * block)
                if likeness > found[index, 4]:
                    found[index, 2], found[index, 3], found[index, 4] = across - reach, down - reach, likeness
    return found
