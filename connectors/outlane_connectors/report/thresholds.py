"""How many records would alert at each false-alarm rate."""

import numpy as np

from outlane.arrays import Floats, Ints
from outlane_connectors.report.wording import ratio

ROUND_RATES = (0.05, 0.01, 0.001, 0.0001, 0.00001)


class Thresholds:
    """A fine grid of rates. A tally over it stands in for the p-values, in constant memory.

    Counts are exact at each rate of the grid, which holds the round ones and the one in force.
    """

    def __init__(self, rate: float) -> None:
        self.listed = sorted({*ROUND_RATES, rate}, reverse=True)
        tail = 10.0 ** -np.geomspace(1, 300, 2000)
        self.rates = np.unique(np.concatenate([tail, np.linspace(0.1, 1, 901), self.listed]))

    def tally(self, p_value: Floats) -> Ints:
        """The records for which each rate is the lowest that alerts."""
        return np.bincount(np.searchsorted(self.rates, p_value), minlength=len(self.rates))

    def alerts(self, tally: Ints) -> list[int]:
        """The alerts at each listed rate."""
        return np.cumsum(tally)[np.searchsorted(self.rates, self.listed)].tolist()

    def shares(self, tally: Ints) -> list[float]:
        """The share of the tallied records that alert at each listed rate."""
        return [ratio(count, tally.sum()) for count in self.alerts(tally)]
