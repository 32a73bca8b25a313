"""Columns that would only mislead a model: IDs, counters, timestamps and free text.

Each is known by its name and behaviour. Size alone proves nothing: 1.7e9 may be a count of bytes.
"""

import re

import numpy as np

from outlane.arrays import Floats, Ints
from outlane.fields.columns import Cells
from outlane.fields.times import in_seconds

MAX_VALUES = 1000  # of one category

_ID_WORDS = {"id", "uid", "udi", "uuid", "guid", "pid", "key", "idx", "serial", "hash"}
_COUNTER_WORDS = {
    *("count", "counter", "total", "cumulative", "uptime", "offset", "index", "unnamed", "row"),
    *("seq", "sequence", "no", "number", "step", "tick", "elapsed", "odometer"),
}
_TIME_WORDS = {
    "time",
    "timestamp",
    "ts",
    "t",
    "date",
    "datetime",
    "epoch",
    "at",
    "created",
    "updated",
}
_YEARS_2000_TO_2100 = (946_684_800, 4_102_444_800)
# Behaviour alone counts only over this many rows, where chance cannot imitate it.
_CONVINCING_ROWS = 50


def words(name: str) -> list[str]:
    """The words of a name in any style: `user_id`, `userID` and `User Id` give the same."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def why_not_number(name: str, values: Floats, keys: Cells | None) -> str | None:
    """The reason to leave out a numeric column, if there is one."""
    known = np.isfinite(values)
    named, values = words(name), values[known]
    if not named or len(values) < 3:
        return None  # The columns of a bare array are all meant as measurements.
    with np.errstate(over="ignore"):
        rising = _keeps_rising(np.diff(values))
        steps = np.diff(values) if keys is None else _steps_within(values, keys.index[known])
    climbs = rising or _keeps_rising(steps)

    if _TIME_WORDS.intersection(named) and (climbs or _is_epoch(values)):
        return "a timestamp"
    if climbs and _is_epoch(values):
        return "a timestamp"
    if climbs and _COUNTER_WORDS.intersection(named):
        return "a counter"
    if not (values == np.rint(values)).all():
        return None
    distinct = len(np.unique(values))
    if named[-1] in _ID_WORDS and distinct > min(len(values) / 2, 100):
        return "an ID"
    if distinct == len(values) >= _CONVINCING_ROWS:
        # Measurements would collide in so narrow a range, and would not come in order.
        if (steps > 0).all() and (rising or len(steps) >= _CONVINCING_ROWS):
            return "a counter"
        if values.max() < values.min() + 2 * distinct:
            return "an ID"
    return None


def why_not_category(name: str, values: list[str], counts: Ints) -> str | None:
    """The reason to leave out a text column, given its values with the commonest first."""
    # The share of values seen once is the chance that the next is new (Good and Turing).
    novel = (counts[:MAX_VALUES] == 1).sum() + counts[MAX_VALUES:].sum()
    share = novel / counts.sum()
    named_id = bool(_ID_WORDS.intersection(words(name)[-1:]))
    if (share > 0.2 and novel >= 10) or (named_id and share > 0.02 and novel >= 10):
        spaced = sum(value.count(" ") >= 2 for value in values[:100]) > len(values[:100]) / 2
        return "free text" if spaced else "an ID"
    return None


def _keeps_rising(steps: Floats) -> bool:
    """A counter may stand still, and may restart now and then."""
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return bool(rises >= 10 and falls <= rises / 50)


def _steps_within(values: Floats, keys: Ints) -> Floats:
    order = np.argsort(keys, kind="stable")
    return np.diff(values[order])[np.diff(keys[order]) == 0]


def _is_epoch(values: Floats) -> bool:
    low, high = in_seconds(np.quantile(values, [0.05, 0.95], method="nearest"))
    return bool(_YEARS_2000_TO_2100[0] < low <= high < _YEARS_2000_TO_2100[1])
