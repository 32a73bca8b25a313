"""Where each column's values lie, measured so that a few wild ones do not count."""

from typing import NamedTuple

import numpy as np

from outlane.arrays import Floats

# Up to this share of a column may be wild on either side.
_WILD = 0.05
# A value is wild when it lies this many widths beyond the bulk of its column.
_FENCE = 3.0


class Spread(NamedTuple):
    """A column with no values has mean 0 and deviation 1."""

    mean: Floats
    deviation: Floats
    tame: Floats  # the values, with NaN in place of the wild ones


def quantiles(values: Floats, shares: list[float]) -> Floats:
    """A value of each column at each share, (shares, columns). Skips NaN; NaN if all are."""
    last = np.count_nonzero(values == values, axis=0) - 1
    ranks = np.rint(np.multiply.outer(shares, last)).astype(np.int64)
    return np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)


def spread(values: Floats, least_width: Floats | float) -> Spread:
    low, middle, high = np.nan_to_num(quantiles(values, [_WILD, 0.5, 1 - _WILD]))
    reach = _FENCE * np.maximum(high - low, least_width)
    kept = (values >= low - reach) & (values <= high + reach)
    counts = kept.sum(axis=0)
    # Offsets from the median are exactly 0 in a constant column, however large the constant.
    offsets = np.where(kept, values - middle, 0.0)
    shift = offsets.sum(axis=0) / np.maximum(counts, 1)
    variance = np.einsum("ij,ij->j", offsets, offsets) / np.maximum(counts, 1) - shift**2
    deviation = np.where(counts > 0, np.sqrt(np.maximum(variance, 0.0)), 1.0)
    return Spread(middle + shift, deviation, np.where(kept, values, np.nan))
