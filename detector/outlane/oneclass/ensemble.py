"""The default one-class model."""

from collections.abc import Callable

import numpy as np

from outlane.arrays import Codes, Floats, Ints, Singles
from outlane.compiled import kernel
from outlane.oneclass.distances import add_distances, add_lookups
from outlane.oneclass.scaling import Scaling
from outlane.oneclass.scores import Scores
from outlane.stored import Stored


class Ensemble(Stored, tag="ensemble"):
    """Landmarks, each owned by a cluster: `score = log(¼ + min_k D_k)`."""

    scaling: Scaling
    points: Singles
    starts: Ints
    table: Singles
    owners: Ints
    shares: Floats

    def score(self, numbers: Floats, codes: Codes) -> Scores:
        rows = self.scaling.apply(numbers)
        distances, nearest = _nearest(rows, codes, self.points, self.starts, self.table)
        return Scores(np.log(0.25 + distances), self.owners[nearest], 2 * np.exp(-distances) - 1)

    def row_scorer(self) -> Callable[[Floats, Codes], float]:
        return lambda numbers, codes: float(self.score(numbers[None], codes[None]).score[0])


@kernel
def _nearest(
    rows: Singles, codes: Codes, points: Singles, starts: Ints, table: Singles
) -> tuple[Floats, Ints]:
    least, nearest = np.empty(len(rows)), np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        distances = np.zeros(points.shape[1], np.float32)
        add_distances(rows[i], points, distances)
        add_lookups(codes[i], starts, table, distances)
        nearest[i] = distances.argmin()
        least[i] = distances[nearest[i]]
    return least, nearest
