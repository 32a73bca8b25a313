"""How far the latest records are from those that the model was trained on."""

from collections import deque
from math import exp
from typing import NamedTuple

import numpy as np

from outlane.arrays import UNSEEN, Codes, Floats, Ints
from outlane.model import Model
from outlane.usual import frequencies

_WINDOW, _CELLS, _FEWEST = 2000, 200_000, 100
_CLIP = 10.0
_MOVED, _MOST_MOVED = 0.25, 5


class Drift(NamedTuple):
    """A shift in shares is the part of the records that would have to move to undo it, 0 to 1."""

    alert_rate: float
    cluster_shift: float
    # The fields that moved most: a number's mean in standard deviations, a category's shares.
    moved: dict[str, float]


class DriftWindow:
    """Keeps the latest records as they are, and measures them only when asked."""

    def __init__(self, model: Model, rate: float) -> None:
        self._model = model
        self._size = min(max(_CELLS // len(model.schema.names), 2 * _FEWEST), _WINDOW)
        self._parts: deque[tuple[Floats, Codes, Ints]] = deque()
        self._held = 0
        # The alert rate's memory is long enough to expect ten alerts.
        self._span = min(max(10 / max(rate, 1e-12), _WINDOW), 1e6)
        self._alerts = self._records = 0.0

    def add(self, numbers: Floats, codes: Codes, cluster: Ints, alerts: int) -> None:
        kept = exp(-len(cluster) / self._span)
        self._alerts = kept * self._alerts + alerts
        self._records = kept * self._records + len(cluster)
        last = slice(-self._size, None)
        self._parts.append((numbers[last].copy(), codes[last].copy(), cluster[last].copy()))
        self._held += min(len(cluster), self._size)
        while self._held - len(self._parts[0][2]) >= self._size:
            self._held -= len(self._parts.popleft()[2])

    def measure(self) -> Drift:
        alert_rate = self._alerts / max(self._records, 1)
        if self._held < _FEWEST:
            return Drift(alert_rate, 0.0, {})
        schema, usual, shares = self._model.schema, self._model.usual, self._model.scorer.shares
        numbers, codes, cluster = (
            np.concatenate(parts)[-self._size :] for parts in zip(*self._parts, strict=True)
        )
        z = usual.scaling.apply(numbers).clip(-_CLIP, _CLIP)
        counts = np.maximum((z == z).sum(axis=0), 1)
        shifts = (np.abs(np.nansum(z, axis=0)) / counts - counts**-0.5).tolist()
        shifts += map(_shift, codes.T, usual.frequencies)
        moved = sorted(zip(schema.names, shifts, strict=True), key=lambda pair: -pair[1])
        return Drift(
            alert_rate,
            _shift(cluster, np.append(np.zeros(-UNSEEN), shares)),
            {name: round(shift, 2) for name, shift in moved[:_MOST_MOVED] if shift >= _MOVED},
        )


def _shift(codes: Codes | Ints, usual: Floats) -> float:
    """The total variation distance, less what so few records would show by chance."""
    distance = np.abs(frequencies(codes, len(usual) + UNSEEN) - usual).sum() / 2
    chance = np.sqrt(usual * (1 - usual) / (2 * np.pi * len(codes))).sum()
    return max(0.0, float(distance - chance))
