"""How the search for labelled faults and the search for unknown ones share a false-alarm rate."""

import numpy as np
from msgspec.structs import replace

from outlane.arrays import Floats
from outlane.calibration import Calibration, calibrate
from outlane.stored import Stored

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

    def score(self, log_odds: Floats, p_value: Floats) -> Floats:
        known_p = self.known.p_value(_lean(log_odds, p_value))
        return -np.log(np.minimum(known_p, _known_rate(p_value)))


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


def _lean(log_odds: Floats, p_value: Floats) -> Floats:
    return log_odds - _SURPRISE_WEIGHT * np.log(p_value + _SURPRISING_ENOUGH)


def _known_rate(unknown_rate: Floats) -> Floats:
    """The rate that the search for labelled faults gets beside the other's."""
    return unknown_rate / _UNKNOWN_ODDS * (1 + np.square(np.square(unknown_rate / _UNKNOWN_RATE)))
