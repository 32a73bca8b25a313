"""What stands in for a missing value."""

import numpy as np

from outlane.arrays import MISSING, UNSEEN, Codes, Floats, Singles, check_shapes
from outlane.oneclass.cells import Points, affordable, cell_means, fit_metric, k_means, spread_seeds
from outlane.oneclass.tables import MOST_ANCHORS, Tables, in_blocks, put
from outlane.stored import Stored

_ROWS_AN_ANCHOR = 16
_DONORS = 256


class Completion(Stored, frozen=True):
    """A missing field takes the value that makes the row least unusual.

    The row goes to the anchor `a` that is nearest in the fields it has. A missing category takes
    the anchor's commonest value. Missing numbers start at the anchor's and move, one at a time, to
    the minimum of `‖(y − a) whitener‖² + residual_gain · residual`. That is their mean given the
    other fields. The overall mean would put the row between clusters, or off a correlation.
    """

    anchors: Singles
    whitener: Singles
    residual_gain: float

    def __post_init__(self) -> None:
        lengths = check_shapes(anchors=(self.anchors, "ar"), whitener=(self.whitener, "rr"))
        if not 0 < lengths["a"] <= MOST_ANCHORS:
            raise ValueError("the number of anchors is out of range")

    def write(self, tables: Tables) -> None:
        rank = self.anchors.shape[1]
        blocks = in_blocks(self.anchors.T)
        anchors = np.hstack(list(blocks))
        put(tables.models[0]["anchors"], blocks)
        put(tables.models[0]["anchor_rows"], anchors.T)
        tables.models[0]["anchor_blocks"] = len(blocks)

        # These products avoid BLAS, whose last bits may depend on its number of threads.
        numbers, categories = np.split(tables.fields, [tables.models[0]["numbers"]])
        vectors = numbers["vector"][:, :rank].astype(float)
        put(numbers["anchor_values"], np.einsum("dr,ra->da", vectors, anchors))
        numbers["anchor_squares"] = numbers["anchor_values"] ** 2
        white = np.einsum("dr,rs->ds", vectors, self.whitener)
        slopes = np.einsum("ds,rs->dr", white, self.whitener) - self.residual_gain * vectors
        curvatures = np.einsum("dr,dr->d", slopes, vectors) + self.residual_gain
        put(numbers["pull"], -slopes / curvatures[:, None])
        numbers["restraint"] = self.residual_gain / curvatures
        for field in categories:
            values = tables.values[field["first_value"] + UNSEEN :][: field["values"] - UNSEEN]
            shares = np.einsum("vr,ra->va", values["vector"][:, :rank], anchors)
            put(field["anchor_values"], shares.argmax(axis=0) + UNSEEN)
            put(field["anchor_squares"], (shares**2).sum(axis=0))


def fit_completion(points: Points, rng: np.random.Generator) -> Completion:
    rows = points.coordinates
    count = min(affordable(MOST_ANCHORS, rows), max(len(rows) // _ROWS_AN_ANCHOR, 1))
    # Some seeds are spread out, so that a small cluster gets an anchor too.
    spread = spread_seeds(rows, count // 4 + 1, rng)
    seeds = np.vstack([spread, rows[rng.permutation(len(rows))[: count - len(spread)]]])
    cells = k_means(rows, seeds, steps=3)
    return Completion(cell_means(rows, cells), *fit_metric(points, cells))


def borrow_missing(
    numbers: Floats, z: Singles, codes: Codes, rng: np.random.Generator
) -> tuple[Floats, Codes]:
    """A first filling of training rows: each gap from the most alike of some rows that have the field."""
    known = ~np.isnan(z)
    donors = rng.permutation(len(z))[:_DONORS]
    z, counted = np.nan_to_num(z), known.astype(np.float32)
    squares = z**2 @ counted[donors].T - 2 * z @ z[donors].T + counted @ (z[donors] ** 2).T
    # As if each pair shared one more field, at the usual distance: sharing none is no likeness.
    distances = (squares + 2) / (counted @ counted[donors].T + 1)
    numbers, codes = numbers.copy(), codes.copy()
    for columns, present in (numbers.T, known.T), (codes.T, codes.T != MISSING):
        for column, has in zip(columns, present, strict=True):
            if (able := has[donors]).any():
                column[~has] = column[donors[able]][distances[~has][:, able].argmin(axis=1)]
    return numbers, codes
