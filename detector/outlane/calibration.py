"""From a score to the share of normal records that score at least as high.

The k-th highest of n held-out scores is passed by k / (n + 1) of new normal records, on average.
That fails in two ways: it stops at 1 / (n + 1), and anomalies that hide among the held-out rows
fill its tail, so that nothing else alerts. This module extends the tail and discounts the excess.
"""

import numpy as np

from outlane.arrays import Floats, check_shapes
from outlane.stored import Stored

# Scores in excess of an exponential tail count for this much. Normal data has heavy tails too, so
# this is also the most by which the false-alarm rate is put at risk.
DISCOUNT = 0.55

# The exponential is fitted between the scores that these shares of the rows pass.
_SHOULDER = (0.2, 0.05)
# A gap cuts off the scores above it if it is this many times the scale of those just below.
_GAP = 6.0
_BELOW_GAP = 20
_MOST_CUT_OFF = 0.1
# The extension's scale comes from this many of the highest scores, with a margin for heavy tails.
_TAIL_ROWS = 10
_TAIL_MARGIN = 1.25
# A score's unit is about one standard deviation. Ties would otherwise give a tail no scale.
_LEAST_SCALE = 0.2
# A score is suspect where this many times more rows reach it than the exponential allows.
_SUSPECT_EXCESS = 20.0
_KNOTS = 128


class Calibration(Stored, frozen=True):
    """The log of the p-value is linear between knots, so it is continuous and never rises."""

    knots: Floats
    log_p: Floats
    rows: int  # that were held out
    suspect_score: float  # training rows above it look anomalous

    def __post_init__(self) -> None:
        check_shapes(knots=(self.knots, "k"), log_p=(self.log_p, "k"))
        rising = len(self.knots) > 1 and (np.diff(self.knots) > 0).all()
        falling = (np.diff(self.log_p, prepend=0, append=-700) <= 0).all()
        if not (rising and falling and np.isfinite(self.knots).all() and self.rows > 0):
            raise ValueError("the calibration is not a falling curve")

    @property
    def lowest_rate(self) -> float:
        """The lowest false-alarm rate that the held-out rows support without extrapolation."""
        return 1 / (self.rows + 1)

    def p_value(self, scores: Floats) -> Floats:
        return np.exp(np.interp(scores, self.knots, self.log_p))


def calibrate(scores: Floats, contamination: float | None = None) -> Calibration:
    """Fit to the scores of rows that the model was not trained on.

    `contamination` is the share of those rows that are anomalies, if it is known. Up to that many
    are then discounted in full.
    """
    scores = np.sort(scores)
    if contamination != 0:
        scores = scores[: len(scores) - _cut_off(scores)]
    count = len(scores)
    ranks = np.r_[np.geomspace(1, count, _KNOTS), np.linspace(1, count, _KNOTS // 4)]
    knots = np.unique(scores[-ranks.round().astype(int)])
    passing = count - np.searchsorted(scores, knots)
    expected = np.minimum(_exponential_counts(scores, knots), passing)
    if contamination is None:
        normal = np.maximum(expected, DISCOUNT * passing)
    else:
        normal = np.maximum(expected, passing - contamination * count)
    log_p = np.log(np.maximum(normal, 1e-100) / (count + 1))
    log_p[0] = 0

    beyond, fall = _extension(scores)
    suspect = knots[(passing > _SUSPECT_EXCESS * expected)]
    suspect_score = knots[knots < suspect[0]].max() if len(suspect) else knots[-1]
    return Calibration(
        np.r_[knots, knots[-1] + beyond],
        np.r_[log_p, log_p[-1] - fall],
        count,
        float(suspect_score),
    )


def _cut_off(scores: Floats) -> int:
    """How many of the highest scores lie beyond a gap that no tail of the others explains."""
    most = min(max(int(_MOST_CUT_OFF * len(scores)), 1), len(scores) - 2)
    below = min(_BELOW_GAP, len(scores) - most - 1)
    for cut in range(most, 0, -1):
        if scores[-cut] - scores[-cut - 1] > _GAP * _LEAST_SCALE:
            top = scores[-cut - below - 1 : -cut]
            if _untied(top) and scores[-cut] - top[-1] > _GAP * np.mean(top[1:] - top[0]):
                return cut
    return 0


def _exponential_counts(scores: Floats, knots: Floats) -> Floats:
    """How many rows would pass each knot if the tail went on as it starts; infinite if unknown."""
    first, last = (int((1 - share) * len(scores)) for share in _SHOULDER)
    shoulder = scores[first : last + 1]
    if len(shoulder) < _TAIL_ROWS or not _untied(shoulder):
        return np.full(len(knots), np.inf)
    scale = (shoulder[-1] - shoulder[0]) / np.log(_SHOULDER[0] / _SHOULDER[1])
    excess = (knots - shoulder[-1]) / max(scale, _LEAST_SCALE)
    return np.where(excess > 0, (len(scores) - last) * np.exp(-np.abs(excess)), np.inf)


def _extension(scores: Floats) -> tuple[Floats, Floats]:
    """Distances past the highest score, and the fall of the log p-value at each.

    An exponential whose scale is estimated from m rows predicts `(1 + x / (m · scale))^−m`.
    """
    top = scores[-_TAIL_ROWS - 1 :]
    scale = max(_TAIL_MARGIN * float(np.mean(top[1:] - top[0])), _LEAST_SCALE)
    steps = np.geomspace(0.05, 1e4, _KNOTS // 4)
    return _TAIL_ROWS * scale * steps, _TAIL_ROWS * np.log1p(steps)


def _untied(scores: Floats) -> bool:
    """Discrete data gives steps and gaps of any size, which say nothing of anomalies."""
    return np.count_nonzero(np.diff(scores)) > len(scores) / 2
