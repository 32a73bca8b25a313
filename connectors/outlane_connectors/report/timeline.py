"""A stream's course in a bounded number of bins, whatever its length and order."""

from typing import NamedTuple

import numpy as np

from outlane.arrays import Flags, Floats

_MOST_BINS = 8192
_FINEST = 2.0**-10
# Up to this share of the records, on either side, may have a time that is plainly wrong.
_STRAY = 0.01


class Course(NamedTuple):
    """Equal slices of the axis from `start` to `end`. Only slices that hold records are listed."""

    start: float
    end: float
    width: float
    left: Floats
    records: Floats
    alerts: Floats
    faults: Floats
    mean_depth: Floats  # depth is −log10 of the p-value
    peak_depth: Floats


class Timeline:
    """Sums for each occupied bin of an axis. When there are too many, the bins double in width."""

    def __init__(self) -> None:
        self._width = _FINEST
        self._bins = np.zeros(0)
        self._sums = np.zeros((4, 0))
        self._peaks = np.zeros(0)

    @property
    def records(self) -> int:
        return int(self._sums[0].sum())

    def add(self, places: Floats, depth: Floats, alert: Flags, fault: Flags) -> None:
        """Records whose place is NaN are left out."""
        known = ~np.isnan(places)
        sums = np.array([known, alert, fault, depth])[:, known]
        self._bins, self._sums, self._peaks = _merge(
            np.concatenate([self._bins, np.floor(places[known] / self._width)]),
            np.hstack([self._sums, sums]),
            np.concatenate([self._peaks, depth[known]]),
        )
        while len(self._bins) > _MOST_BINS:
            self._width *= 2
            self._bins, self._sums, self._peaks = _merge(self._bins // 2, self._sums, self._peaks)

    def course(self, slices: int) -> Course | None:
        """At most about this many slices; None if the records do not spread along the axis."""
        kept = self._bulk()
        bins = self._bins[kept]
        if len(bins) < 2:
            return None
        # The last record lasts as long as the usual one, and no slice falls between two records.
        step = float(np.median(np.diff(bins)))
        span = bins[-1] - bins[0] + step
        width = max(span / slices, step)
        index, sums, peaks = _merge(
            (bins - bins[0]) // width, self._sums[:, kept], self._peaks[kept]
        )
        records, alerts, faults, depths = sums
        start, end, width = np.array([bins[0], bins[0] + span, width]) * self._width
        left = start + index * width
        return Course(start, end, width, left, records, alerts, faults, depths / records, peaks)

    def _bulk(self) -> Flags:
        """The bins near the others: one record dated 1970 must not stretch a week to decades."""
        if not len(self._bins):
            return np.zeros(0, np.bool_)
        reached = np.cumsum(self._sums[0])
        strays = round(_STRAY * reached[-1])
        first, last = self._bins[np.searchsorted(reached, [strays + 1, reached[-1] - strays])]
        return np.abs(self._bins - (first + last) / 2) <= 1.5 * (last - first)


def _merge(bins: Floats, sums: Floats, peaks: Floats) -> tuple[Floats, Floats, Floats]:
    order = np.argsort(bins, kind="stable")
    starts = np.flatnonzero(np.diff(bins[order], prepend=-np.inf))
    return (
        bins[order[starts]],
        np.add.reduceat(sums[:, order], starts, axis=1),
        np.maximum.reduceat(peaks[order], starts),
    )
