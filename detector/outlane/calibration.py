"""From a score to the share of normal records that score at least as high."""

import numpy as np

from outlane.arrays import Floats, check_shapes
from outlane.stored import Stored

_SMALLEST = 1e-300
_TAIL_ROWS = 10


class Calibration(Stored):
    """The log p-value is linear between knots, and falls by `decay` a unit past the last."""

    knots: Floats
    log_p: Floats
    decay: float
    rows: int

    def __post_init__(self) -> None:
        check_shapes(knots=(self.knots, "k"), log_p=(self.log_p, "k"))

    @property
    def lowest_rate(self) -> float:
        """The lowest false-alarm rate that the held-out rows support without extrapolation."""
        return 1 / (self.rows + 1)

    def p_value(self, scores: Floats) -> Floats:
        beyond = np.maximum(scores - self.knots[-1], 0)
        log_p = np.interp(scores, self.knots, self.log_p) - self.decay * beyond
        return np.maximum(np.exp(log_p), _SMALLEST)


def calibrate(scores: Floats, contamination: float | None = None) -> Calibration:
    """Fit to the scores of rows that the model was not trained on."""
    scores = np.sort(scores)[: len(scores) - round((contamination or 0) * len(scores))]
    knots, first = np.unique(scores, return_index=True)
    log_p = np.log((len(scores) - first + 1) / (len(scores) + 1))
    tail = scores[-_TAIL_ROWS - 1 :]
    spread = max(float(np.mean(tail - tail[0])), 0.01)
    return Calibration(knots, log_p, 1 / spread, len(scores))
