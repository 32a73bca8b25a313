"""Fit the projection: keep every direction if there are few, or else the principal ones."""

import numpy as np
from scipy import sparse

from outlane.arrays import MISSING, UNSEEN, Codes, Floats, Ints, Singles
from outlane.oneclass.distances import table_starts
from outlane.oneclass.projection import Projection
from outlane.oneclass.scaling import Scaling
from outlane.oneclass.spikes import spike_heights, squeezed
from outlane.oneclass.tables import MOST_COORDINATES

# Z-scores are cut off here, so that no single row earns a coordinate.
_REACH = 10.0
# With fewer rows, the coordinates would describe the rows themselves and not their kind.
_ROWS_A_COORDINATE = 4
_SPARE_DIRECTIONS = 16
_POWER_STEPS = 3
# A value that training never saw lies three times as far out as any other.
_UNSEEN_SQUARE = 9.0


def fit_projection(
    scaling: Scaling, numbers: Floats, codes: Codes, sizes: Ints, rng: np.random.Generator
) -> Projection:
    z = scaling.apply(numbers)
    spikes = spike_heights(z)
    z = np.nan_to_num(squeezed(z, spikes).clip(-_REACH, _REACH)).astype(np.float32)
    starts = table_starts(sizes)
    rows, fields = np.nonzero(codes != MISSING)
    indicators = sparse.csr_array(
        (np.ones(len(rows), np.float32), (rows, (starts + codes)[rows, fields])),
        shape=(len(codes), int(np.sum(sizes - UNSEEN))),
    )
    counts = indicators.sum(axis=0)
    seen = counts > 0
    used = np.append(np.ones(z.shape[1], bool), seen)
    count = int(used.sum())
    axes = (
        np.eye(count, max(count, 1))
        if count <= MOST_COORDINATES
        else _principal_axes(z, indicators[:, seen], rng)
    )
    basis = np.zeros((len(used), axes.shape[1]), np.float32)
    basis[used] = axes
    # Values seen only once show that new ones keep coming, and then one more is nothing special.
    once = np.array(
        [np.sum(counts[start:][:size] == 1) for start, size in zip(starts, sizes, strict=True)]
    )
    squares = np.where(seen[starts + UNSEEN] | (once > 1), 1, _UNSEEN_SQUARE).astype(np.float32)
    return Projection(scaling, spikes, np.asarray(sizes, np.int64), basis, squares)


def _principal_axes(z: Singles, indicators: sparse.csr_array, rng: np.random.Generator) -> Floats:
    """By subspace iteration, which takes time in step with the size of the data."""
    numbers = z.shape[1]
    shape = (numbers + indicators.shape[1], MOST_COORDINATES + _SPARE_DIRECTIONS)
    images = rng.standard_normal(shape)
    for _ in range(_POWER_STEPS + 1):
        axes = np.linalg.qr(images).Q
        rows = z @ axes[:numbers].astype(np.float32) + indicators @ axes[numbers:]
        images = np.vstack([z.T @ rows.astype(np.float32), indicators.T @ rows], dtype=float)
    rank = min(len(z) // _ROWS_A_COORDINATE + 1, MOST_COORDINATES)
    return axes @ np.linalg.eigh(rows.T @ rows).eigenvectors[:, -rank:]
