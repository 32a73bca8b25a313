"""How the search for labelled faults and the search for unknown ones share a false-alarm rate."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace
from numba.extending import register_jitable

from outlane.arrays import Codes, Floats, Ints
from outlane.bayes.forest import Forest, Links, forest_log_odds
from outlane.calibration import Calibration, calibrate
from outlane.compiled import kernel
from outlane.stored import Stored

# From one row's numbers, codes and one-class score to its score.
RowScorer: TypeAlias = Callable[[Floats, Codes, float], float]

# How much the one-class surprise, −log p, counts beside the forest's log-odds. It levels off
# at this p-value, or the few false alarms of the first search would all go to mere outliers.
_SURPRISE_WEIGHT = 0.5
_SURPRISING_ENOUGH = 0.01
# The search for unknown faults gets this many times the other's false alarms, up to about this
# rate. Past it nobody alerts, and the labelled faults decide how records rank.
_UNKNOWN_ODDS = 6.0
_UNKNOWN_RATE = 0.02
_GRID = np.append(np.geomspace(1, 1e-6, 200), [1e-12, 1e-250])


class Sharing(Stored, frozen=True):
    """The score is the greater surprise of two searches.

    One adds the one-class surprise to a forest's log-odds. The other is the one-class p-value
    alone, and it keeps at least 5/6 of any rate up to 1%, so that labels cost new faults little.
    """

    known: Calibration  # of the search for labelled faults
    calibration: Calibration  # of the score

    def score(self, log_odds: Floats, scores: Floats, one_class: Calibration) -> Floats:
        """From the forest's log-odds and the one-class scores."""
        return _share(log_odds, scores, _curve(one_class), _curve(self.known))

    def row_scorer(self, forest: Forest, one_class: Calibration) -> RowScorer:
        return partial(_share_row, *forest.packed, _curve(one_class), _curve(self.known))


def fit_sharing(log_odds: Floats, p_value: Floats, contamination: float | None) -> Sharing:
    """From normal rows that neither the forest nor the one-class model was fitted to.

    A score's p-value is the one-class p-value that would give it, plus the false alarms that only
    the forest adds. Ranking the scores afresh would undo what the one-class calibration knows.
    """
    lean = _lean(log_odds, p_value)
    known = calibrate(lean, contamination)
    known_p, known_rates = known.p_value(lean), _known_rate(_GRID)
    total = []
    for rate, known_rate in zip(_GRID, known_rates, strict=True):
        flagged = p_value[known_p <= known_rate]
        added = (np.sum(flagged > rate) + 1) / (len(flagged) + 1)
        total.append(min(rate + added * known_rate, 1))
    log_p = np.log(np.maximum.accumulate(total[::-1])[::-1])
    return Sharing(known, replace(known, knots=-np.log(known_rates), log_p=log_p))


def _curve(calibration: Calibration) -> Floats:
    return np.array([calibration.knots, calibration.log_p])


@register_jitable  # type: ignore[untyped-decorator]
def _lean(log_odds: Floats, p_value: Floats) -> Floats:
    return log_odds - _SURPRISE_WEIGHT * np.log(p_value + _SURPRISING_ENOUGH)


@register_jitable  # type: ignore[untyped-decorator]
def _known_rate(unknown_rate: Floats) -> Floats:
    """The rate that the search for labelled faults gets beside the other's."""
    return unknown_rate / _UNKNOWN_ODDS * (1 + np.square(np.square(unknown_rate / _UNKNOWN_RATE)))


@kernel
def _log_p(curve: Floats, score: float) -> float:
    """`np.interp` for one score."""
    knots, log_p = curve[0], curve[1]
    low, high = 0, len(knots) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if knots[middle] <= score else (low, middle)
    share = min(max((score - knots[low]) / (knots[high] - knots[low]), 0.0), 1.0)
    return log_p[low] + share * (log_p[high] - log_p[low])


@kernel
def _share(log_odds: Floats, scores: Floats, one_class: Floats, known: Floats) -> Floats:
    shared = np.empty(len(scores))
    for i in range(len(scores)):
        p_value = np.exp(_log_p(one_class, scores[i]))
        shared[i] = -min(_log_p(known, _lean(log_odds[i], p_value)), np.log(_known_rate(p_value)))
    return shared


@kernel
def _share_row(
    fills: Floats,
    starts: Ints,
    links: Links,
    values: Floats,
    one_class: Floats,
    known: Floats,
    numbers: Floats,
    codes: Codes,
    score: float,
) -> float:
    """The two kernels of a batch, in one call."""
    row = numbers.reshape(1, len(numbers)), codes.reshape(1, len(codes))
    log_odds = forest_log_odds(*row, fills, starts, links, values)
    return _share(log_odds, np.full(1, score), one_class, known)[0]
