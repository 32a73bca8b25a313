"""The training rows that serve as the kernel's landmarks, and distances to them."""

import numpy as np

from outlane.arrays import MISSING, UNSEEN, Codes, Floats, Ints, Singles, check_shapes
from outlane.compiled import kernel
from outlane.oneclass.distances import add_distances, add_lookups, table_starts
from outlane.stored import Stored

# The squared distance between two one-hot codes. A value never seen lies twice as far.
_MISMATCH = 2.0


class Landmarks(Stored):
    """Z-scored rows with no gaps: numbers as `points`, categories as a `table` of distances."""

    points: Singles  # (d, k)
    sizes: Ints  # (m,)
    table: Singles  # (t, k), laid out by `table_starts`

    def __post_init__(self) -> None:
        lengths = check_shapes(
            points=(self.points, "dk"), sizes=(self.sizes, "m"), table=(self.table, "tk")
        )
        if not lengths["k"] or (self.sizes < 0).any() or lengths["t"] != table_rows(self.sizes):
            raise ValueError("the landmarks do not match their categories")

    def distances(self, rows: Singles, codes: Codes) -> Floats:
        """Squared distances (n, k) from z-scored `rows`, exactly as scoring measures them."""
        out = np.empty((len(rows), self.points.shape[1]), np.float32)
        starts = table_starts(self.sizes)
        for row, row_codes, row_out in zip(rows, codes, out, strict=True):
            measure(row, row_codes, self.points, starts, self.table, row_out)
        return out.astype(np.float64)


@kernel
def measure(
    row: Singles, codes: Codes, points: Singles, starts: Ints, table: Singles, out: Singles
) -> None:
    """Set `out` to one row's squared distances, scaled up to make good its missing numbers."""
    out[:] = 0.0
    add_distances(row, points, out)
    present = 0
    for value in row:
        present += value == value
    if 0 < present < len(row):
        for k in range(len(out)):
            out[k] *= len(row) / present
    add_lookups(codes, starts, table, out)


def table_rows(sizes: Ints) -> int:
    return int(np.sum(sizes - UNSEEN))


def place_landmarks(
    rows: Singles, codes: Codes, sizes: Ints, chosen: Ints
) -> tuple[Landmarks, Singles]:
    """Make landmarks of the `chosen` rows. Also returns all the rows, with their gaps filled.

    A gap takes its value from the nearest landmark that has one, since the field's mean may lie
    between clusters.
    """
    table = _category_table(codes, sizes, chosen)
    gaps = np.isnan(rows)
    filled = np.nan_to_num(rows)
    distances = Landmarks(filled[chosen].T.copy(), sizes, table).distances(rows, codes)
    for field in np.flatnonzero(gaps.any(axis=0) & ~gaps[chosen].all(axis=0)):
        nearest = np.where(gaps[chosen, field], np.inf, distances[gaps[:, field]]).argmin(axis=1)
        filled[gaps[:, field], field] = rows[chosen[nearest], field]
    return Landmarks(filled[chosen].T.copy(), sizes, table), filled


def _category_table(codes: Codes, sizes: Ints, chosen: Ints) -> Singles:
    """A missing value, on either side, counts as the mismatch to be expected of a training row."""
    table = np.empty((table_rows(sizes), len(chosen)), np.float32)
    for column, size, start in zip(codes.T, sizes, table_starts(sizes), strict=True):
        known = column[column >= 0]
        shares = np.bincount(known, minlength=size) / max(len(known), 1)
        own = column[chosen]
        matches = np.where(own >= 0, np.arange(size)[:, None] == own, shares[:, None])
        table[start : start + size] = _MISMATCH * (1.0 - matches)
        table[start + MISSING] = shares @ table[start : start + size]
        table[start + UNSEEN] = 2 * _MISMATCH
    return table
