"""Columns that would only mislead a model: IDs, counters, timestamps and free text.

Each is known by its name and behaviour. Size alone proves nothing: 1.7e9 may be a count of bytes.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from outlane.arrays import Floats, Ints
from outlane.fields.columns import Cells
from outlane.fields.schema import MAX_VALUES
from outlane.fields.times import in_seconds, is_recent
from outlane.fields.values import to_text

# The reasons for leaving a column out that are guesses, which --number or --category overrules.
GUESSES = ("an ID", "a counter", "free text")

_ID_WORDS = {"id", "uid", "udi", "uuid", "guid", "pid", "key", "idx", "serial", "hash", "session"}
_ID_NAME = re.compile(r"(user|customer|account|order|session|device|request|item) ?(id|no|number)")
_TOTAL_WORDS = {"count", "counter", "total", "cumulative", "odometer"}
# These number the rows or tell the time, so their rate would say nothing of what is measured.
_NUMBERING_WORDS = {
    *("uptime", "offset", "index", "unnamed", "row"),
    *("seq", "sequence", "no", "number", "step", "tick", "elapsed"),
}
_DATE_WORDS = {"timestamp", "ts", "date", "datetime", "epoch", "at", "created", "updated"}
_TIME_WORDS = {"time", "t"}  # These name durations too.
_WITH_UNIT = re.compile(r"[$€£¥] ?-?[\d.,]+|-?[\d.,]+ ?([%$€£¥]|°?[a-zA-Zµ/]{1,4})")
# Letters among digits (1b, 0x1f, V30.0, K1A 0B1), pure hexadecimal, or groups (10001-1234).
_CODE = re.compile(r"(?=\S*\d)(?=.*[a-z])[a-z\d.]+( \d\w+)?|[a-f]+|\d+(-\d+)+", re.IGNORECASE)
_AMOUNT = re.compile(r"[\d.]+([kmgt]i?b?|[nuµm]?s|h|min)", re.IGNORECASE)
_PADDED = re.compile(r"0\d+")
# What people and tools write for a value that they do not have: a mark, or one of these words.
_PLACEHOLDER = re.compile(
    r"\W+|n\.?[ad]\.?|\\n|nil|missing|unknown|undefined|\(\w+\)|#\S+", re.IGNORECASE
)
# With up to this many different numbers, a column loses little by being read as categories.
_FEW = 20
_YEAR = 365 * 86_400
# Behaviour alone counts only over this many rows, where chance cannot imitate it.
_CONVINCING_ROWS = 50


def words(name: str) -> list[str]:
    """The words of a name in any style: `user_id`, `userID` and `User Id` give the same."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def why_not_number(
    name: str, values: Floats, keys: Cells | None, timed: bool = False
) -> str | None:
    """The reason to leave out a numeric column, if there is one. With times, a trend is none."""
    known = np.isfinite(values)
    named, values = words(name), values[known].clip(-1e150, 1e150)
    if not named or len(values) < 3:
        return None  # The columns of a bare array are all meant as measurements.
    steps = np.diff(values) if keys is None else _steps_within(values, keys.index[known])
    climbs = _keeps_rising(steps) or trends_up(values)
    if _is_timestamp(named, values, climbs):
        return "a timestamp"
    numbers_rows = bool(_NUMBERING_WORDS.intersection(named))
    climbs = climbs and (numbers_rows or _keeps_rising(steps) or not timed)
    if climbs and (numbers_rows or _TOTAL_WORDS.intersection(named)):
        return "a counter"
    if not (values == np.rint(values)).all():
        return None

    distinct = len(np.unique(values))
    if _is_named_as_id(named) and distinct > min(len(values) / 2, 100):
        return "an ID"
    if distinct < _CONVINCING_ROWS:
        return None
    # Measurements that were sorted would not rise at an even pace.
    if climbs and (steps.min(initial=1) > 0 or _is_straight(values)):
        return "a counter"
    # Measurements would collide in so narrow a range.
    return "an ID" if len(values) == distinct > np.ptp(values) / 2 else None


def is_total(name: str, values: Floats, keys: Cells | None) -> bool:
    """Whether a column, in the order of time, is a running total of something."""
    known = np.isfinite(values)
    named, values = words(name), values[known].clip(-1e150, 1e150)
    if len(values) < 3 or values.min() < 0 or _is_timestamp(named, values, climbs=True):
        return False
    if _NUMBERING_WORDS.intersection(named) or _is_named_as_id(named):
        return False
    steps = np.diff(values) if keys is None else _steps_within(values, keys.index[known])
    if _TOTAL_WORDS.intersection(named):  # A total of errors may seldom rise.
        return _keeps_rising(steps) or bool(steps.any() and steps.min() >= 0)
    # Steps that are all alike number the rows.
    rising = len(steps) >= _CONVINCING_ROWS and _keeps_rising(steps)
    return rising and bool(np.ptp(steps[steps >= 0]))


def trends_up(values: Floats) -> bool:
    """Each tenth of the rows has a higher top and a higher bottom than the one before."""
    if len(values) < _CONVINCING_ROWS:
        return False
    tenths = values[: len(values) // 10 * 10].reshape(10, -1)
    return bool(all((ends[1:] > ends[:-1]).all() for ends in (tenths.min(1), tenths.max(1))))


def why_not_category(name: str, values: list[str], counts: Ints) -> str | None:
    """The reason to leave out a text column, given its values with the commonest first."""
    # The share of values seen once is the chance that the next is new (Good and Turing).
    novel = (counts[:MAX_VALUES] == 1).sum() + counts[MAX_VALUES:].sum()
    share = novel / counts.sum()
    named_id = _is_named_as_id(words(name))
    if len(values) > 20 and all(map(_WITH_UNIT.fullmatch, values[:100])):
        return "numbers with a unit, which must be removed first"
    if (share > 0.2 and novel >= 10) or (named_id and share > 0.02 and novel >= 10):
        spaced = sum(value.count(" ") >= 2 for value in values[:100]) > len(values[:100]) / 2
        return "free text" if spaced else "an ID"
    return None


def are_codes(numerals: Sequence[object], others: Mapping[str, int]) -> bool:
    """Whether a column that is mostly numbers holds codes, and not amounts with some odd cells.

    `numerals` are its distinct numbers as written. `others` counts the rows of each other text,
    but for marks of a gap.
    """
    rows = {text: count for text, count in others.items() if not _AMOUNT.fullmatch(text)}
    codes = [count for text, count in rows.items() if _CODE.fullmatch(text)]
    few = len(numerals) <= _FEW
    # Slips of the hand would be a smaller share of the values.
    if len(codes) * _FEW >= len(numerals):
        return True
    # A word that keeps coming, such as "timeout" among 200 and 404, is one more code.
    if few and sum(rows.values()) > 2:
        return True
    # Nor does a slip repeat itself, and amounts seldom have one width.
    if max(codes, default=0) > 1 and len({len(to_text(each) or "") for each in numerals}) == 1:
        return True
    padded = (isinstance(text, str) and _PADDED.fullmatch(text) for text in numerals)
    return (few or bool(codes)) and any(padded)


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text))


def _keeps_rising(steps: Floats) -> bool:
    """A counter may stand still, and may restart now and then."""
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return bool(rises >= 10 and falls <= rises / 50)


def _steps_within(values: Floats, keys: Ints) -> Floats:
    order = np.argsort(keys, kind="stable")
    return np.diff(values[order])[np.diff(keys[order]) == 0]


def _is_straight(values: Floats) -> bool:
    return bool(np.corrcoef(values, np.arange(len(values)))[0, 1] > 0.995)


def _is_named_as_id(named: list[str]) -> bool:
    last_says_so = bool(_ID_WORDS.intersection(named[-1:]))
    return last_says_so or named[:1] == ["id"] or bool(_ID_NAME.fullmatch(" ".join(named)))


def _is_timestamp(named: list[str], values: Floats, climbs: bool) -> bool:
    low, high = in_seconds(np.quantile(values, [0.05, 0.95], method="nearest"))
    epoch = bool(is_recent(np.array([low, high])).all())
    if _DATE_WORDS.intersection(named):
        return climbs or epoch
    if _TIME_WORDS.intersection(named):
        return climbs or (epoch and high - low < 2 * _YEAR)
    return climbs and epoch
