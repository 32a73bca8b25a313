"""The published model as it is stored and served."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np

from outlane.arrays import Codes, Floats, Ints, Singles, check_shapes
from outlane.compiled import kernel
from outlane.oneclass.distances import table_starts
from outlane.oneclass.embedding import kernel_input
from outlane.oneclass.lanes import (
    LANES,
    decay,
    fill,
    load,
    multiply,
    multiply_add,
    step,
    store,
    subtract,
    total,
)
from outlane.oneclass.paper.landmarks import Landmarks, measure
from outlane.oneclass.scaling import Scaling
from outlane.oneclass.scores import Scores
from outlane.stored import Stored

# The mixture sees z-scores no larger than this, so that one gross value cannot ruin a covariance.
MIXTURE_LIMIT = 100.0
# The least that w·φ(x) counts for, as a share of the nearest landmark's kernel.
_LEAST_SUPPORT = 1e-3

_Space: TypeAlias = tuple[Singles, Ints, Singles]  # the landmarks' points, starts and table
_Mixture: TypeAlias = tuple[Floats, Singles, Singles]  # heights, whiteners (d, c·q) and centres


class PooledEnsemble(Stored, frozen=True, tag="paper"):
    """The kept samples of a chain, pooled into one mixture with one weight vector a cluster.

        f(x) = Σ_c P(c | x) w_c·φ(x)        φ_k(x) = exp(−‖x − x_k‖² / s²)
        score = asinh(−log max(f(x), max_k φ_k(x) / 1000))

    The score falls as the pooled margin f − 1 rises. Far from the data f vanishes, and may change
    sign as it does; there the distance to the nearest landmark ranks the rows.
    """

    scaling: Scaling
    landmarks: Landmarks
    width: float  # s²
    weights: Singles  # (c, k)
    shares: Floats  # (c,)
    # log π_c N(x; u_c, Σ_c) = heights[c] − ‖x whiteners[c] − centres[c]‖² / 2
    heights: Floats  # (c,)
    whiteners: Singles  # (c, d, q)
    centres: Singles  # (c, q)

    def __post_init__(self) -> None:
        lengths = check_shapes(
            centre=(self.scaling.centre, "d"),
            points=(self.landmarks.points, "dk"),
            weights=(self.weights, "ck"),
            shares=(self.shares, "c"),
            heights=(self.heights, "c"),
            whiteners=(self.whiteners, "cdq"),
            centres=(self.centres, "cq"),
        )
        if not (lengths["c"] and self.width > 0):
            raise ValueError("the ensemble needs a cluster and a positive width")

    @property
    def reads(self) -> tuple[int, tuple[int, ...]]:
        """The count of numbers in a row, and the size of each category."""
        return len(self.scaling.centre), tuple(self.landmarks.sizes.tolist())

    def score(self, numbers: Floats, codes: Codes) -> Scores:
        numbers, codes = kernel_input(numbers, codes)
        return Scores(*_score(self.scaling.apply(numbers), codes, *self._arrays))

    def row_scorer(self) -> Callable[[Floats, Codes], float]:
        return lambda numbers, codes: float(self.score(numbers[None], codes[None]).score[0])

    @cached_property
    def _arrays(self) -> tuple[_Space, _Mixture, Singles, float]:
        """Plain tuples, which reach a kernel several times faster than named ones."""
        landmarks = self.landmarks
        return (
            (landmarks.points, table_starts(landmarks.sizes), landmarks.table),
            (self.heights, np.hstack(list(self.whiteners)).copy(), self.centres),
            np.pad(self.weights, [(0, 0), (0, -self.weights.shape[1] % LANES)]),
            self.width,
        )


@kernel
def _score(
    rows: Singles, codes: Codes, space: _Space, mixture: _Mixture, weights: Singles, width: float
) -> tuple[Floats, Ints, Floats]:
    points, starts, table = space
    scores, margins = np.empty(len(rows)), np.empty(len(rows))
    clusters = np.empty(len(rows), np.int64)
    distances = np.full(weights.shape[1], np.inf, np.float32)
    kernels = np.empty_like(distances)
    odds, white = np.empty(len(weights)), np.empty(mixture[2].size, np.float32)
    for i in range(len(rows)):
        measure(rows[i], codes[i], points, starts, table, distances[: points.shape[1]])
        nearest = int(distances[: points.shape[1]].argmin())
        clusters[i] = _assign(rows[i], points[:, nearest], mixture, white, odds)
        # Kernels are kept relative to the nearest landmark's, so that they never all underflow.
        for k in range(0, len(kernels), LANES):
            excess = subtract(load(distances[k:]), distances[nearest])
            store(kernels[k:], decay(multiply(excess, 1 / width)))
        pooled, remoteness = 0.0, distances[nearest] / width
        for c in range(len(odds)):
            support = _dot(weights[c], kernels)
            pooled += odds[c] * support
            if c == clusters[i]:
                margins[i] = support * np.exp(-remoteness) - 1.0
        scores[i] = np.arcsinh(remoteness - np.log(max(pooled / odds.sum(), _LEAST_SUPPORT)))
    return scores, clusters, margins


@step
def _assign(
    row: Singles, fallback: Singles, mixture: _Mixture, white: Singles, odds: Floats
) -> int:
    """The most probable cluster, with every cluster's `odds` against it.

    A missing number is taken from `fallback`, and `white` is scratch space.
    """
    heights, whiteners, centres = mixture
    white[:] = 0.0
    for j in range(len(row)):
        value = row[j] if row[j] == row[j] else fallback[j]
        clipped = np.float32(min(max(value, -MIXTURE_LIMIT), MIXTURE_LIMIT))
        for q in range(len(white)):
            white[q] += clipped * whiteners[j, q]
    best, rank = 0, centres.shape[1]
    for c in range(len(odds)):
        squares = 0.0
        for q in range(rank):
            squares += (white[c * rank + q] - centres[c, q]) ** 2
        odds[c] = heights[c] - 0.5 * squares
        if odds[c] > odds[best]:
            best = c
    highest = odds[best]
    for c in range(len(odds)):
        odds[c] = np.exp(odds[c] - highest)
    return best


@step
def _dot(first: Singles, second: Singles) -> float:
    sums = fill(0)
    for k in range(0, len(first), LANES):
        sums = multiply_add(load(first[k:]), load(second[k:]), sums)
    return total(sums)
