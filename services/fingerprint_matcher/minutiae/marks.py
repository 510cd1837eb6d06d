"""Keeps marks on the sensor out of a score: scratches, dirt, stripes, a frame, or a print left on the glass.

A mark lies on the same pixels in every picture, or slides as a whole, so two ridge maps hold it unturned
and unstretched. So does a copy of a print, or a finger put back in its place, but then the other ridges agree
too. Where they do not, the unmoved ridges are the sensor's, and the touches are compared again without them.

A mark that has turned as well is found from the overlay itself. It is stiffer than skin, or has too few
minutiae, for the ridges that disagree around it. What is far stiffer than skin is a copy or a mark, and a copy
differs nowhere. So one patch of other ridges gives a mark away, however little of the finger it leaves showing.

An early look may hold nothing but a mark. So the rows that are still to come are taken to be a stranger's,
and the look keeps its score only if the whole picture would, even then.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.services.fingerprint_matcher.kernels import kernel
from doorward.services.fingerprint_matcher.minutiae.blocks import UNIT, Map, nearest_cell, quality_at
from doorward.services.fingerprint_matcher.minutiae.overlay import AGREEING_COHERENCE, Overlay, best_overlay
from doorward.services.fingerprint_matcher.minutiae.sliding import commonest_step, part_of_a_cell, slid
from doorward.services.fingerprint_matcher.minutiae.template import MAP_PX, FirstRows, Template
from doorward.services.fingerprint_matcher.minutiae.turning import (
    Motion,
    Tally,
    cells_below,
    commonest_motion,
    in_phase,
    laid_on,
    moved_mask,
    tally,
)
from doorward.services.fingerprint_matcher.prints import Floats

Mask = NDArray[np.bool_]

NOTABLE_SCORE = 4.0  # A lower one is too little evidence to be worth the check.
DOUBTFUL_SCORE = 9.0  # Just short of evidence 3, which is the least that supports anybody.
ROUNDS = 4  # Stripes repeat, so they may fit at several shifts.
# Some cells fit a shift by chance, and more where an owner's finger was hardly turned.
MIN_VOTES, VOTES_PER_CELL = 25, 0.1
NO_PHASE = np.array([1, 0, 1], np.uint8)
UNMOVED_LIKENESS = 0.65
MOST_DISAGREEING = 0.4  # Of the other ridges. A stranger's seldom disagree by less than two thirds.
STRAY_AGREEING = 0.2
EXACT_VOTES_PER_CELL, ENOUGH_CELLS = 0.25, 150
# The cut edge of a copy disagrees a little, and the rim of a finger, which fits less closely, more.
COPY_SPARE_CELLS, FINGER_SPARE_CELLS, CLOSE_VOTES_PER_CELL = 10, 40, 0.15
# Skin that is put down again is exactly the same in few cells, unless the rest of it agrees too.
SKIN_EXACTNESS, STRETCHED_EXACTNESS, MOST_STIFF_DISAGREEING = 0.15, 0.4, 0.06
COPY_EXACTNESS, COPY_DIFFERING_CELLS = 0.6, 5
# Each clear pair of minutiae makes up for some cells that disagree. Clear ones that agree need a few as well,
# since rings and stripes agree without any.
FREE_CELLS, CELLS_PER_PAIR, CLEAR_WEIGHT = 240, 70, 0.4
FEWEST_PAIRS = 0.3
MARKED_LEEWAY = 0.7  # What still agrees once a mark is gone is often the rest of that mark.
UNSEEN_DISAGREEING = 2 / 3  # Of the enrolled ridges below a look. With a stranger there, the median is 0.6.


class Match(NamedTuple):
    """Two touches less the sensor's marks, and the best overlay of what is left."""

    a: Template
    b: Template
    overlay: Overlay


def match(a: Template, b: Template) -> Match:
    """Lays one touch over the other, and again without each mark that the overlay rests on."""
    unseen = UNSEEN_DISAGREEING if isinstance(b, FirstRows) else 0
    b = Template(*b)  # Or every kernel would be compiled twice.
    lowest = found = Match(a, b, best_overlay(a, b))
    for cleaned in range(ROUNDS):
        cleaner = _without_marks(*found, unseen, leeway=MARKED_LEEWAY if cleaned else 1)
        if cleaner is None:
            return lowest
        found = cleaner
        # A higher score would be a second chance for a stranger.
        lowest = min(lowest, found, key=lambda one: one.overlay.score)
    # Cloth fits in more ways than there are rounds. Every score so far is then a mark's, and must support nobody.
    if lowest.overlay.score > DOUBTFUL_SCORE and _without_marks(*found, unseen, MARKED_LEEWAY):
        return lowest._replace(overlay=lowest.overlay._replace(score=DOUBTFUL_SCORE))
    return lowest


def _without_marks(a: Template, b: Template, overlay: Overlay, unseen: float, leeway: float) -> Match | None:
    """None if the overlay rests on no marks. `unseen` is the share of ridges below `b` taken to disagree."""
    if overlay.score <= DOUBTFUL_SCORE:
        return _without_slid_marks(a, b, overlay, unseen) if overlay.score >= NOTABLE_SCORE else None
    motion = in_phase(a.ridges, b.ridges, commonest_motion(a.minutiae, b.minutiae, overlay.partners))
    below = unseen * cells_below(a.ridges, b.ridges, motion)
    found = tally(a, b, overlay, laid_on(a.ridges, b.ridges, motion)).with_disagreeing(below)
    # Skin that has stretched, and agrees all over, is spared the closer looks. Most owners' touches are such.
    if found.exactness < STRETCHED_EXACTNESS and _suspicion(found._replace(exactness=1)) <= leeway:
        return None
    suspicion = _suspicion(found)
    if found.exactness > COPY_EXACTNESS:
        suspicion = max(suspicion, (_differing(a, b, overlay, motion) + below) / COPY_DIFFERING_CELLS)
    return _without_slid_marks(a, b, overlay, unseen) or _without_turned_marks(
        a, b, overlay, motion, suspicion / leeway
    )


def _without_slid_marks(a: Template, b: Template, overlay: Overlay, unseen: float) -> Match | None:
    agreeing = overlay.coherence >= AGREEING_COHERENCE
    ridges, down, across, votes = _best_fit(a, b, overlay)
    if votes < MIN_VOTES + VOTES_PER_CELL * np.count_nonzero(agreeing):
        return None
    unmoved, shared = _unmoved(ridges, b.ridges, down, across)
    others = shared * ~unmoved
    below = unseen * cells_below(a.ridges, b.ridges, Motion(1 + 0j, -complex(across, down) * MAP_PX))
    all_others = others.sum() + below
    exactness = votes / max(1, int(unmoved.sum()))
    spare = COPY_SPARE_CELLS if exactness > CLOSE_VOTES_PER_CELL else FINGER_SPARE_CELLS
    disagree = others[~agreeing].sum() + below > MOST_DISAGREEING * all_others + spare
    # Strangers' plain arches can agree, so beside a pixel-exact patch the others must earn their own score.
    patched = exactness > EXACT_VOTES_PER_CELL and all_others > ENOUGH_CELLS
    if not disagree and not patched:
        return None
    if exactness > CLOSE_VOTES_PER_CELL and others[agreeing].sum() < STRAY_AGREEING * all_others:
        # All that agreed is then the mark, even where it is too unlike ridges to be slid exactly.
        unmoved |= agreeing
    a, b = without(a, unmoved, down, across), without(b, unmoved, 0, 0)
    return Match(a, b, best_overlay(a, b))


def _without_turned_marks(
    a: Template, b: Template, overlay: Overlay, motion: Motion, suspicion: float
) -> Match | None:
    if suspicion <= 1:
        return None
    laid = laid_on(a.ridges, b.ridges, motion)
    marks = (overlay.coherence >= AGREEING_COHERENCE) | _unmoved(laid, b.ridges, 0, 0)[0]
    a, b = without(a, moved_mask(marks, motion, a.ridges), 0, 0), without(b, marks, 0, 0)
    rest = best_overlay(a, b)
    # An owner's badly stretched touch can be just past the limit, and keeps a little of its score.
    return Match(a, b, rest._replace(score=max(rest.score, DOUBTFUL_SCORE / suspicion)))


def _suspicion(found: Tally) -> float:
    """Over 1 if the ridges that agree are too stiff, or have too few minutiae, for those that do not."""
    stiff = (found.exactness - SKIN_EXACTNESS) * found.disagreeing / (found.shared + 1)
    unbacked = (found.disagreeing + CLEAR_WEIGHT * found.clear) / (FREE_CELLS + CELLS_PER_PAIR * found.pairs)
    return max(stiff / MOST_STIFF_DISAGREEING, unbacked, FEWEST_PAIRS / (found.pairs + 1e-6))


def _differing(a: Template, b: Template, overlay: Overlay, motion: Motion) -> float:
    """The cells that either touch has and the other lacks. Those of a rescaled copy agree, though not stiffly."""
    agreeing = overlay.coherence >= AGREEING_COHERENCE
    in_a = _unmatched(b.ridges, a.ridges, motion.undone(), moved_mask(agreeing, motion, a.ridges))
    return in_a + _unmatched(a.ridges, b.ridges, motion, agreeing)


def _unmatched(a: Map, b: Map, motion: Motion, agreeing: Mask) -> float:
    """The clear cells of `b`, in patches, where `a` has other ridges or none. Past its edge, `a` may be cropped."""
    alike, _ = _likeness(laid_on(a, b, motion), b, 0, 0)
    quality = (b[..., 2] >> 4) / 15 * moved_mask(np.ones(a.shape[:2], np.bool_), motion.undone(), b)
    unlike = (alike < UNMOVED_LIKENESS) & (quality > 0) & ~agreeing
    patches = cv2.erode(unlike.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=[0])
    return float((patches * quality**2).sum())


def _best_fit(a: Template, b: Template, overlay: Overlay) -> tuple[Map, int, int, int]:
    """The ridges of `a`, slid by the part of a cell at which most of them fit `b`, and their commonest shift."""
    best = a.ridges, *_commonest_shift(a.ridges, b.ridges)
    # The minutiae on a mark tell roughly how far it slid. Where it has none, the whole cells do.
    # Rings that slid by part of a cell are in phase at a wrong shift, so their directions alone vote too.
    shifts = best[1:], _commonest_shift(a.ridges * NO_PHASE, b.ridges * NO_PHASE)
    steps = [complex(across, down) * MAP_PX for down, across, _ in shifts]
    for step in commonest_step(a.minutiae, b.minutiae, overlay.partners), *steps:
        ridges = slid(a.ridges, part_of_a_cell(a.ridges, b.ridges, step))
        best = max(best, (ridges, *_commonest_shift(ridges, b.ridges)), key=lambda fit: fit[-1])
    return best


@kernel()
def _commonest_shift(a: Map, b: Map) -> tuple[int, int, int]:
    """Rows down and columns across from `a` to `b`, and how many cells of one direction and phase voted so."""
    rows, columns = len(a) + len(b), a.shape[1] + b.shape[1]
    # The cells of `b` are chained by kind, so that a cell of `a` meets only its like.
    latest, earlier = np.full(1024, -1, np.int32), np.empty(rows * columns, np.int32)
    for row in range(len(b)):
        for column in range(b.shape[1]):
            if quality_at(b, row, column) > 0:
                kind, cell = _kind(b, row, column), row * columns + column
                earlier[cell], latest[kind] = latest[kind], cell
    votes = np.zeros(rows * columns, np.int16)
    for row in range(len(a)):
        for column in range(a.shape[1]):
            cell = latest[_kind(a, row, column)] if quality_at(a, row, column) > 0 else -1
            while cell >= 0:
                votes[cell + (len(a) - row) * columns + a.shape[1] - column] += 1
                cell = earlier[cell]
    down, across = divmod(int(votes.argmax()), columns)
    return down - len(a), across - a.shape[1], int(votes[down * columns + across])


@kernel()
def _kind(ridges: Map, row: int, column: int) -> int:
    return int(ridges[row, column, 0] >> 2) * 16 + int(ridges[row, column, 1] >> 4)


@kernel(fastmath=True)
def _likeness(a: Map, b: Map, down: int, across: int) -> tuple[Floats, Floats]:
    """For each cell of `b`: whether the shifted `a` has a ridge on its ridge, and the poorer one's quality."""
    alike, shared = np.zeros(b.shape[:2], np.float32), np.zeros(b.shape[:2], np.float32)
    for row in range(len(b)):
        for column in range(b.shape[1]):
            y, x = row - down, column - across
            shared[row, column] = min(quality_at(a, y, x), quality_at(b, row, column))
            if shared[row, column] > 0:
                parallel = UNIT[(int(a[y, x, 0]) - int(b[row, column, 0])) & 255].real
                lag = int(a[y, x, 1]) - (1 if parallel > 0 else -1) * int(b[row, column, 1])
                alike[row, column] = parallel**8 * UNIT[lag & 255].real
    return alike, shared


def _unmoved(a: Map, b: Map, down: int, across: int) -> tuple[Mask, Floats]:
    """The cells of `b` in and around patches that are the same in `a`, and the quality that both have."""
    alike, shared = _likeness(a, b, down, across)
    surplus = cv2.blur(alike - np.float32(UNMOVED_LIKENESS) * (shared > 0), (5, 5))
    return cv2.dilate((surplus > 0.01).view(np.uint8), np.ones((5, 5), np.uint8)) > 0, shared


@kernel()
def without(touch: Template, marks: Mask, down: int, across: int) -> Template:
    """The touch with nothing in the cells that, once shifted, lie on a mark."""
    minutiae, codes, ridges = touch.minutiae, touch.codes, touch.ridges.copy()
    for row in range(max(0, -down), min(len(ridges), len(marks) - down)):
        for column in range(max(0, -across), min(ridges.shape[1], marks.shape[1] - across)):
            if marks[row + down, column + across]:
                ridges[row, column, 2] = 0
    kept = np.empty(len(minutiae), np.bool_)
    for m in range(len(minutiae)):
        row, column = nearest_cell(complex(minutiae[m, 0], minutiae[m, 1]))
        kept[m] = quality_at(ridges, row, column) > 0
    return Template(minutiae[kept], codes[kept], ridges)
