"""Lengths of time, as people write them.

>>> seconds_in("1h 30m"), seconds_in("500ms"), Pace.of("3000")
(5400.0, 0.5, Pace(length=3000.0, in_records=True))
"""

import re
from datetime import timedelta
from math import inf
from typing import NamedTuple, Self

from outlane.errors import InputError

DEFAULT_PACE = "6h"
FEWEST_RECORDS = 64  # in a pace

_UNITS = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86_400.0),
    **dict.fromkeys(("w", "week", "weeks"), 604_800.0),
}
_PART = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+) *", re.ASCII)


def seconds_in(duration: str | timedelta) -> float:
    """Raise ValueError for a text that is not numbers with units."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    parts = _PART.findall(text := duration.strip().lower())
    if not parts or _PART.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(duration)
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


class Pace(NamedTuple):
    """How long a gross change must last before it is the new normal."""

    length: float  # in seconds, or else
    in_records: bool

    @classmethod
    def of(cls, given: str | float | timedelta) -> Self:
        """A bare number counts records."""
        try:
            if isinstance(given, timedelta) or (
                isinstance(given, str) and given.strip()[-1:].isalpha()
            ):
                pace = cls(seconds_in(given), in_records=False)
            else:
                pace = cls(float(given), in_records=True)
            if 0 < pace.length < inf and not (pace.in_records and pace.length < FEWEST_RECORDS):
                return pace
        except (ValueError, TypeError):
            pass
        raise InputError(
            f"The pace is {given}; give a duration such as 30m, 6h or 2d, or {FEWEST_RECORDS} "
            "records or more."
        )
