"""The training rows that serve as the kernel's landmarks, and distances to them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import MISSING, UNSEEN, Codes, Flags, Floats, Ints, Singles, check_shapes
from outlane.compiled import kernel
from outlane.oneclass.distances import add_distances, add_lookups, table_starts
from outlane.stored import Stored

# The squared distance between two one-hot codes. A value never seen lies twice as far.
_MISMATCH = 2.0


class Landmarks(Stored, frozen=True):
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
    return sum(size - UNSEEN for size in sizes.tolist())


def place_landmarks(
    rows: Singles, codes: Codes, sizes: Ints, count: int
) -> tuple[Landmarks, Singles]:
    """Make landmarks of the first `count` rows. Also returns all the rows, their gaps filled."""
    distances = _landmarks(rows[:count], codes[:count], sizes).distances(rows, codes)
    rows = np.nan_to_num(_fill(rows, np.isnan(rows), distances))
    codes = _fill(codes[:count], codes[:count] == MISSING, distances[:count])
    return _landmarks(rows[:count], codes, sizes), rows


def _fill(values: NDArray[Any], gaps: Flags, distances: Floats) -> NDArray[Any]:
    """Fill each gap from the nearest landmark that has the field: the mean may be in no cluster."""
    filled = values.copy()
    for field, gap in enumerate(gaps.T):
        to_donors = np.where(gap[: distances.shape[1]], np.inf, distances[gap])
        filled[gap, field] = values[to_donors.argmin(axis=1), field]
    return filled


def _landmarks(rows: Singles, codes: Codes, sizes: Ints) -> Landmarks:
    table = np.empty((table_rows(sizes), len(rows)), np.float32)
    for own, size, start in zip(codes.T, sizes, table_starts(sizes), strict=True):
        values = np.arange(UNSEEN, size)
        table[start + values] = _MISMATCH * ((values[:, None] != own) & (own != MISSING))
        table[start + MISSING] = 0.0
        table[start + UNSEEN] *= 2.0
    return Landmarks(np.nan_to_num(rows).T.copy(), sizes, table)
