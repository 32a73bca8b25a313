"""The published model as it is stored and served."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from outlane.arrays import Codes, Floats, Ints, Singles, check_shapes
from outlane.compiled import kernel
from outlane.oneclass.distances import table_starts
from outlane.oneclass.paper.landmarks import Landmarks, measure
from outlane.oneclass.scaling import Scaling
from outlane.oneclass.scores import Scores
from outlane.stored import Stored

# The mixture sees z-scores no larger than this, so that one gross value cannot ruin a covariance.
MIXTURE_LIMIT = 100.0
# The least that w·φ(x) counts for, as a share of the nearest landmark's kernel.
_LEAST_SUPPORT = 1e-3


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
        return Scores(*_score(self.scaling.apply(numbers), codes, self._arrays))

    def row_scorer(self) -> Callable[[Floats, Codes], float]:
        return lambda numbers, codes: float(self.score(numbers[None], codes[None]).score[0])

    @cached_property
    def _arrays(self) -> "_Arrays":
        landmarks = self.landmarks
        return _Arrays(
            landmarks.points,
            table_starts(landmarks.sizes),
            landmarks.table,
            self.width,
            self.weights,
            self.heights,
            self.whiteners,
            self.centres,
        )


class _Arrays(NamedTuple):
    points: Singles
    starts: Ints
    table: Singles
    width: float
    weights: Singles
    heights: Floats
    whiteners: Singles
    centres: Singles


@kernel
def _score(rows: Singles, codes: Codes, model: _Arrays) -> tuple[Floats, Ints, Floats]:
    scores, margins = np.empty(len(rows)), np.empty(len(rows))
    clusters = np.empty(len(rows), np.int64)
    kernels = np.empty(model.points.shape[1], np.float32)
    odds, white = np.empty(len(model.heights)), np.empty(model.centres.shape[1], np.float32)
    for i in range(len(rows)):
        measure(rows[i], codes[i], model.points, model.starts, model.table, kernels)
        nearest = int(kernels.argmin())
        clusters[i] = _assign(rows[i], nearest, model, white, odds)
        # Kernels are kept relative to the nearest landmark's, so that they never all underflow.
        least = kernels[nearest]
        for k in range(len(kernels)):
            kernels[k] = np.exp((least - kernels[k]) / np.float32(model.width))
        pooled = 0.0
        for c in range(len(odds)):
            support = 0.0
            for k in range(len(kernels)):
                support += model.weights[c, k] * kernels[k]
            pooled += odds[c] * support
            if c == clusters[i]:
                margins[i] = support * np.exp(-least / model.width) - 1.0
        pooled = max(pooled / odds.sum(), _LEAST_SUPPORT)
        scores[i] = np.arcsinh(least / model.width - np.log(pooled))
    return scores, clusters, margins


@kernel
def _assign(row: Singles, nearest: int, model: _Arrays, white: Singles, odds: Floats) -> int:
    """The most probable cluster, with every cluster's `odds` against it.

    A missing number is taken from the `nearest` landmark. `white` is scratch space.
    """
    for c in range(len(odds)):
        white[:] = 0.0
        for j in range(len(row)):
            value = row[j] if row[j] == row[j] else model.points[j, nearest]
            value = np.float32(min(max(value, -MIXTURE_LIMIT), MIXTURE_LIMIT))
            for q in range(len(white)):
                white[q] += value * model.whiteners[c, j, q]
        odds[c] = model.heights[c]
        for q in range(len(white)):
            odds[c] -= 0.5 * (white[q] - model.centres[c, q]) ** 2
    best = int(odds.argmax())
    highest = odds[best]
    for c in range(len(odds)):
        odds[c] = np.exp(odds[c] - highest)
    return best
