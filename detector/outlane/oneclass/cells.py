"""Cut the rows into cells by k-means, and measure distance by how rows vary within cells."""

from typing import NamedTuple

import numpy as np

from outlane.arrays import Flags, Floats, Ints, Singles
from outlane.oneclass.tables import MOST_COORDINATES

# Variances are raised by this share of their mean, and by more when there are few rows.
_RIDGE = 0.003
_RIDGE_ROWS = 4.0
# No direction is held to a smaller variance. Fields have variance 1.
LEAST_VARIANCE = 1e-4


class Points(NamedTuple):
    """Rows as the projection leaves them."""

    coordinates: Singles
    residuals: Floats
    typical: Flags  # the rows that may set a scale
    hidden: int  # how many directions share the residual
    grain: Floats  # (r, r) the covariance of the rounding in discrete fields
    hidden_grain: float

    def take(self, rows: Flags | Ints) -> "Points":
        return Points(*(column[rows] for column in self[:3]), *self[3:])

    def residual_gain(self, ridge: float) -> float:
        """One over the variance of a hidden direction."""
        return 1 / (
            float(self.residuals[self.typical].mean()) / max(self.hidden, 1)
            + self.hidden_grain
            + ridge
        )


class Metric(NamedTuple):
    """The squared distance is `‖(y − c) whitener‖² + residual_gain · residual`."""

    whitener: Singles
    residual_gain: float


def affordable(most: int, rows: Singles) -> int:
    """Half as many centres for long rows, which keeps what scoring reads in the fastest cache."""
    return most if rows.shape[1] <= MOST_COORDINATES // 2 else most // 2


def squared_distances(rows: Singles, centres: Singles) -> Singles:
    """(n, k), for training. Scoring sums each distance itself, in a fixed order."""
    distances = _less_own_square(rows, centres)
    distances += np.einsum("nr,nr->n", rows, rows)[:, None]
    return np.maximum(distances, 0, out=distances)


def spread_seeds(
    rows: Singles, count: int, rng: np.random.Generator, seeds: Singles | None = None
) -> Singles:
    """Add `count` seeds by greedy k-means++: the best of a few rows drawn far from those so far."""
    if seeds is None:
        seeds, count = rows[rng.integers(len(rows), size=1)], count - 1
    nearest = squared_distances(seeds, rows).min(axis=0)
    added: list[int] = []
    while len(added) < count and nearest.any():
        totals = np.cumsum(nearest, dtype=float)
        drawn = np.searchsorted(totals, rng.random(4) * totals[-1])
        trials = np.minimum(squared_distances(rows[drawn], rows), nearest)
        best = trials.sum(axis=1).argmin()
        added.append(drawn[best])
        nearest = trials[best]
    return np.vstack([seeds, rows[added]])


def k_means(rows: Singles, centres: Singles, steps: int) -> Ints:
    """Each row's cell. Cells that empty are dropped, and the rest are numbered from 0."""
    for step in range(steps):
        cells = _less_own_square(rows, centres).argmin(axis=1)
        cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
        if step < steps - 1:
            centres = cell_means(rows, cells)
    return cells


def cell_means(rows: Singles, cells: Ints) -> Singles:
    sums = np.array([np.bincount(cells, column) for column in rows.T])
    return (sums / np.bincount(cells)).T.astype(np.float32, order="C")


def fit_metric(points: Points, cells: Ints) -> Metric:
    """Whiten by the covariance of the typical rows' offsets from their cell's mean."""
    rows = points.coordinates
    offsets = (rows - cell_means(rows, cells)[cells])[points.typical].astype(float)
    squares = np.einsum("nr,nr->n", offsets, offsets)
    # Student-t weights: a few long offsets would otherwise decide every direction.
    offsets *= np.sqrt(2 / (1 + squares / (squares.mean() + LEAST_VARIANCE)))[:, None]
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets) + points.grain)
    share = _RIDGE + _RIDGE_ROWS * rows.shape[1] / len(rows)
    ridge = share * float(variances.mean()) + LEAST_VARIANCE
    return Metric(
        (axes / np.sqrt(variances + ridge)).astype(np.float32), points.residual_gain(ridge)
    )


def fit_cells(
    points: Points, count: int, rounds: int, rng: np.random.Generator, spread: int = 0
) -> tuple[Ints, Metric]:
    """Place at most `count` cells, and learn the metric, each in turn from the other.

    The seeds are drawn evenly, since those drawn far apart would settle on anomalies.
    """
    rows = points.coordinates
    cells = k_means(rows, rows[rng.permutation(len(rows))[:count]], steps=3)
    for round_ in range(rounds):
        metric = fit_metric(points, cells)
        white = rows @ metric.whitener
        centres = cell_means(white, cells)
        if round_ == rounds - 1 and spread:
            centres = spread_seeds(white, spread, rng, centres)
        cells = k_means(white, centres, steps=2)
    return cells, metric


def _less_own_square(rows: Singles, centres: Singles) -> Singles:
    distances = rows @ (-2 * centres.T)
    distances += np.einsum("kr,kr->k", centres, centres)
    return distances
