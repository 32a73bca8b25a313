"""Squared distances from a row to landmarks, when some of its numbers may be missing.

Landmarks are the columns of `points` (fields, landmarks), so that the loops vectorise across
landmarks and each distance is summed in one fixed order, whatever the batch.
"""

import numpy as np

from outlane.arrays import MISSING, UNSEEN, Ints, Singles
from outlane.oneclass.lanes import Lanes, fill, load, multiply_add, step, subtract


@step
def lane_distances(row: Singles, points: Singles) -> Lanes:
    """`Σ_j (row[j] − points[j, k])²` for the first LANES columns. A NaN in `row` drops out."""
    sums = fill(0)
    for j in range(len(row)):
        if row[j] == row[j]:
            offsets = subtract(load(points[j]), row[j])
            sums = multiply_add(offsets, offsets, sums)
    return sums


def table_starts(sizes: Ints) -> Ints:
    """Where code 0 of each category lies in a table of `sum(sizes + 2)` rows.

    The two rows before it serve UNSEEN and MISSING, so that a look-up needs no branch.
    """
    spans = np.asarray(sizes, np.int64) - min(MISSING, UNSEEN)
    return np.cumsum(spans) - sizes
