"""Whose days and weeks a rhythm follows.

>>> zone = Zone.named("Europe/Paris")
>>> winter, summer = 1_768_000_000, 1_783_000_000
>>> [(local_time(time, zone.changes, zone.offsets) - time) / 3600 for time in (winter, summer)]
[np.float64(1.0), np.float64(2.0)]
"""

from bisect import bisect
from datetime import datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from outlane.arrays import Floats, check_shapes
from outlane.errors import InputError
from outlane.native.compiled import step
from outlane.storage.plain import Stored

_WEEK, _YEAR_2100 = 7 * 86_400, 4_102_444_800


class Zone(Stored, frozen=True):
    """The model holds the zone's rules, so that a machine's own copy cannot change a verdict."""

    changes: Floats  # when the clocks change, in seconds since 1970
    offsets: Floats  # from UTC: before the first change, and after each

    def __post_init__(self) -> None:
        check_shapes(changes=(self.changes, "c"), offsets=(self.offsets[1:], "c"))
        if not (len(self.offsets) and np.isfinite(self.offsets).all()):
            raise ValueError("the time zone has no offset")

    @classmethod
    def named(cls, name: str | None) -> Self:
        if name is None:
            return cls(np.zeros(0), np.zeros(1))
        try:
            zone = ZoneInfo(name)
        except (LookupError, ValueError, OSError):
            raise InputError(
                f"There is no time zone {name!r}; give a name such as Europe/Paris or UTC."
            ) from None

        def offset(time: int) -> float:
            return (datetime.fromtimestamp(time, zone).utcoffset() or timedelta()).total_seconds()

        changes = [
            start + bisect(range(start, start + _WEEK), False, key=lambda t: offset(t) != before)
            for start in range(0, _YEAR_2100, _WEEK)
            if (before := offset(start)) != offset(start + _WEEK)
        ]
        return cls(np.array(changes, float), np.array([offset(time) for time in (0, *changes)]))


@step
def local_time(time: float, changes: Floats, offsets: Floats) -> float:
    low, high = 0, len(changes)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if changes[middle] <= time else (low, middle)
    return time + offsets[low]
