"""Squared distances from a row to every landmark: the inner loop of all scoring.

Landmarks are the columns of `points` (fields, landmarks), so that the loops vectorise across
landmarks and each distance is summed in one fixed order, whatever the batch.
"""

import numpy as np

from outlane.arrays import MISSING, UNSEEN, Codes, Ints, Singles
from outlane.compiled import kernel
from outlane.oneclass.lanes import (
    LANES,
    Lanes,
    add,
    fill,
    load,
    multiply_add,
    step,
    store,
    subtract,
)


@step
def lane_distances(row: Singles, points: Singles) -> Lanes:
    """`Σ_j (row[j] − points[j, k])²` for the first LANES columns. A NaN in `row` drops out."""
    sums = fill(0)
    for j in range(len(row)):
        if row[j] == row[j]:
            offsets = subtract(load(points[j]), row[j])
            sums = multiply_add(offsets, offsets, sums)
    return sums


@kernel
def add_distances(row: Singles, points: Singles, out: Singles) -> None:
    """Add `lane_distances` to `out`, for any number of columns. `points` must be C-ordered."""
    whole = len(out) - len(out) % LANES
    for k in range(0, whole, LANES):
        store(out[k:], add(load(out[k:]), lane_distances(row, points[:, k:])))
    for j in range(len(row)):
        if row[j] == row[j]:
            for k in range(whole, len(out)):
                out[k] += (row[j] - points[j, k]) ** 2


@kernel
def add_lookups(codes: Codes, starts: Ints, table: Singles, out: Singles) -> None:
    """Add to `out` the row of `table` for each category's code. See `table_starts`."""
    for j in range(len(codes)):
        entry = table[starts[j] + codes[j]]
        for k in range(len(out)):
            out[k] += entry[k]


def table_starts(sizes: Ints) -> Ints:
    """Where code 0 of each category lies in a table of `sum(sizes + 2)` rows.

    The two rows before it serve UNSEEN and MISSING, so that a look-up needs no branch.
    """
    spans = np.asarray(sizes, np.int64) - min(MISSING, UNSEEN)
    return np.cumsum(spans) - sizes
