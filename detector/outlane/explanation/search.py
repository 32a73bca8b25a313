"""The compiled search for the fields that account for an alert.

With offsets δ from the group's mean and precision Λ, setting column j aside takes
z² = (Λδ)_j² / Λ_jj off the squared Mahalanobis distance: z is the column's distance from its
expected value given the others. The search sets aside the missing columns, then the field of
largest surprise, and looks again, so that a wrong field does not cast blame on its relatives.
Each step is one row of a pivoted Cholesky factor of Λ.
"""

from typing import NamedTuple

import numpy as np

from outlane.arrays import Floats, Ints, Singles
from outlane.compiled import kernel

MOST_REASONS = 3
# Real fields have heavier tails than a Gaussian, so z is read as Student's t with these degrees.
_DEGREES = 8.0
# Surprise, in nats, that a normal field often reaches; shares count only what exceeds it.
_ORDINARY = 2.0
_ORDINARY_SQUARE = _DEGREES * np.expm1(2 * _ORDINARY / (_DEGREES + 1))
# Every reason but the first needs this much surprise.
_NOTABLE = 4.0
_TINY = 1e-9


class Work(NamedTuple):
    """The state of one record's search. Arrays are (blocks, width) unless they say otherwise."""

    offsets: Floats  # δ
    pulls: Floats  # Λδ, with the columns set aside marginalised
    stiffness: Floats  # the diagonal of Λ, likewise; infinite once the column is set aside
    factor: Floats  # a row for each step, (blocks, width, width)
    gaps: Floats  # the z of each step
    pivots: Ints  # the place that each step set aside
    steps: Ints  # how many steps each block has taken, (blocks,)


def new_work(blocks: int, width: int) -> Work:
    offsets, pulls, stiffness, gaps = np.empty((4, blocks, width))
    factor = np.empty((blocks, width, width))
    pivots = np.empty((blocks, width), np.int64)
    return Work(offsets, pulls, stiffness, factor, gaps, pivots, np.empty(blocks, np.int64))


@kernel
def search(
    values: Floats,
    surprises: Floats,
    group: Ints,
    means: Singles,
    precisions: Singles,
    blocks: Ints,
    owners: Ints,
    work: Work,
) -> tuple[Ints, Floats, Floats]:
    """Each row's reasons as (column, share, expected standard value), in the order found.

    `surprises` has those of the categories, -inf where missing, and is used up. A category's
    column follows the numbers'. `owners` is the field of each place in `blocks`.
    """
    rows, columns = values.shape
    found = np.full((rows, MOST_REASONS), -1, np.int64)
    shares = np.zeros((rows, MOST_REASONS))
    expected = np.zeros((rows, MOST_REASONS))
    for row in range(rows):
        precision, categories = precisions[group[row]], surprises[row]
        _begin(values[row], means[:, group[row]], precision, blocks, work)
        total = 0.0
        for rank in range(MOST_REASONS):
            field, surprise = _most_surprising(categories, owners, columns, work)
            if field < 0 or (rank > 0 and surprise < _NOTABLE):
                break
            if field < columns:
                surprise = _set_field_aside(field, owners, precision, work)
            else:
                categories[field - columns] = -np.inf
            found[row, rank] = field
            shares[row, rank] = max(surprise - _ORDINARY, _TINY)
            total += shares[row, rank]
        total += _unexplained(categories, work)
        for rank in range(MOST_REASONS):
            field = found[row, rank]
            shares[row, rank] /= max(total, _TINY)
            if 0 <= field < columns:
                expected[row, rank] = means[field, group[row]] + _expected(field, blocks, work)
    return found, shares, expected


@kernel
def _begin(values: Floats, mean: Singles, precision: Singles, blocks: Ints, work: Work) -> None:
    offsets, pulls, stiffness = work.offsets, work.pulls, work.stiffness
    count, width = blocks.shape
    for b in range(count):
        work.steps[b] = 0
        for i in range(width):
            pulls[b, i] = 0.0
            stiffness[b, i] = precision[b, i, i] if blocks[b, i] >= 0 else np.inf
        for i in range(width):
            offset = values[blocks[b, i]] - mean[blocks[b, i]]
            offsets[b, i] = offset = 0.0 if np.isnan(offset) or blocks[b, i] < 0 else offset
            for j in range(width):
                pulls[b, j] += precision[b, i, j] * offset
        for i in range(width):
            if blocks[b, i] >= 0 and np.isnan(values[blocks[b, i]]):
                _set_aside(b, i, precision, work)


@kernel
def _set_aside(b: int, i: int, precision: Singles, work: Work) -> float:
    """Marginalise place i of block b. Returns its z²."""
    pulls, stiffness, factor, step = work.pulls, work.stiffness, work.factor, work.steps[b]
    width = pulls.shape[1]
    scale = 1 / np.sqrt(stiffness[b, i])
    gap = pulls[b, i] * scale
    for j in range(width):
        factor[b, step, j] = precision[b, i, j] * scale
    for earlier in range(step):
        weight = factor[b, earlier, i] * scale
        for j in range(width):
            factor[b, step, j] -= factor[b, earlier, j] * weight
    for j in range(width):
        pulls[b, j] -= factor[b, step, j] * gap
        stiffness[b, j] -= factor[b, step, j] ** 2
    stiffness[b, i] = np.inf
    work.gaps[b, step], work.pivots[b, step], work.steps[b] = gap, i, step + 1
    return gap * gap


@kernel
def _set_field_aside(field: int, owners: Ints, precision: Singles, work: Work) -> float:
    """Marginalise a field together with its context. Returns their surprise."""
    square = 0.0
    for b in range(owners.shape[0]):
        for i in range(owners.shape[1]):
            if owners[b, i] == field and work.stiffness[b, i] < np.inf:
                square += _set_aside(b, i, precision, work)
    return _surprise(square)


@kernel
def _most_surprising(
    categories: Floats, owners: Ints, columns: int, work: Work
) -> tuple[int, float]:
    pulls, stiffness = work.pulls, work.stiffness
    field, largest = -1, -1.0
    for b in range(owners.shape[0]):
        for i in range(owners.shape[1]):
            square = pulls[b, i] ** 2 / stiffness[b, i]
            if square > largest and stiffness[b, i] < np.inf:
                field, largest = owners[b, i], square
    surprise = _surprise(largest)
    for category in range(len(categories)):
        if categories[category] > surprise:
            field, surprise = columns + category, categories[category]
    return field, surprise


@kernel
def _unexplained(categories: Floats, work: Work) -> float:
    """The surprise that is left in the fields not named."""
    pulls, stiffness = work.pulls, work.stiffness
    total = 0.0
    for b in range(pulls.shape[0]):
        for i in range(pulls.shape[1]):
            if pulls[b, i] ** 2 > _ORDINARY_SQUARE * stiffness[b, i]:
                total += _surprise(pulls[b, i] ** 2 / stiffness[b, i]) - _ORDINARY
    for category in range(len(categories)):
        total += max(categories[category] - _ORDINARY, 0.0)
    return total


@kernel
def _expected(column: int, blocks: Ints, work: Work) -> float:
    """A column's expected offset given those not set aside, by back-substitution."""
    factor, pivots, moves = work.factor, work.pivots, work.pulls
    for b in range(len(blocks)):
        for step in range(work.steps[b] - 1, -1, -1):
            i, gap = pivots[b, step], work.gaps[b, step]
            for later in range(step + 1, work.steps[b]):
                gap -= factor[b, step, pivots[b, later]] * moves[b, pivots[b, later]]
            moves[b, i] = gap / factor[b, step, i]
            if blocks[b, i] == column:
                return work.offsets[b, i] - moves[b, i]
    return 0.0


@kernel
def _surprise(square: float) -> float:
    return (_DEGREES + 1) / 2 * np.log1p(square / _DEGREES)
