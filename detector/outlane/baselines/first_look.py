"""What the baselines start from in training: the typical key, and each key that has many rows."""

import numpy as np

from outlane.arrays import Flags, Floats, Ints
from outlane.baselines.baselines import TYPICAL, Bank, Baselines
from outlane.baselines.levels import DEVIATION, SETTLED, SIZES, SMALLEST, VAST, YOUNG, unit_at
from outlane.scaling import constant_unit

DAY = 86_400.0
_MOST_PRIOR = 100  # The typical key is worth at most this many of a new key's own values.


def size_of(deviations: Floats) -> float:
    """Like a standard deviation, but of those that are not 0, and with the wildest pulled in."""
    sizes = np.abs(deviations[np.abs(deviations) > 0])
    if not len(sizes):
        return 0.0
    return DEVIATION * float(np.minimum(sizes, 3 * np.quantile(sizes, 0.9)).mean())


def typical_key(numbers: Floats, slots: Ints, regular: int) -> Baselines:
    """From rows that are sorted by key. It leaves room for so many regular keys."""
    fields = numbers.shape[1]
    bank, sizes = Bank.empty(fields, 1 + regular), np.zeros(fields, SIZES)
    positive = np.sum(numbers < 0, axis=0) == 0
    for j, column in enumerate(numbers.T):
        known = ~np.isnan(column)
        if not known.any():
            column, known = np.zeros(len(column)), ~known
        bank.levels[TYPICAL, j], sizes[j] = _typical_field(column[known], slots[known], positive[j])
    bank.courses["longest"] = _longest_runs(numbers, np.diff(slots) != 0)
    shared, digests = np.zeros((fields, 0), np.float32), np.zeros(regular, np.int64)
    return Baselines(
        digests=digests, bank=bank, sizes=sizes, shared=shared, positive=positive, zone=None
    )


def _typical_field(
    values: Floats, slots: Ints, positive: bool
) -> tuple[tuple[float, float, int], tuple[float, float, float]]:
    """A new key's level, and the sizes. The more alike the keys, the older that level counts."""
    _, key, counts = np.unique(slots, return_inverse=True, return_counts=True)
    means = np.bincount(key, values) / counts
    middle, level = float(np.median(means)), _level_of(values)
    whole = size_of(values - np.median(values)) or float(constant_unit(level))
    within = (values - means[key]) * np.sqrt(counts / np.maximum(counts - 1, 1))[key]
    within[np.abs(within) < 1e-12 * np.abs(values)] = 0  # The mean of a constant is rounded.

    power, spreads = float(positive and middle > 0), np.bincount(key, np.abs(within)) / counts
    telling = (counts >= 8) & (spreads > 0) & (means > 0)
    if power and telling.sum() > 1 and np.ptp(np.log(means[telling])) > np.log(2):
        power = float(np.polyfit(np.log(means[telling]), np.log(spreads[telling]), 1)[0].clip(0, 1))
    typical = middle if power else 1.0
    unit = size_of(within / np.maximum(means[key] / typical, SMALLEST) ** power) or whole
    unit, whole = np.clip([unit, whole], 1 / VAST, VAST)
    age = int(unit**2 / max(whole**2 - unit**2, unit**2 / _MOST_PRIOR))
    return (level, unit if age else whole, age), (typical, unit, power)


def _level_of(values: Floats) -> float:
    """The mean, with the wildest values pulled in."""
    offsets = values - (median := float(np.median(values)))
    return median + float(offsets.clip(-(bound := 4 * size_of(offsets)), bound).mean())


def _longest_runs(numbers: Floats, new_key: Flags) -> Floats:
    """For each field, the most repeats in a row."""
    moved = (numbers[1:] != numbers[:-1]) | new_key[:, None]
    return np.array([np.diff(np.flatnonzero(np.r_[1, each, 1])).max() - 1.0 for each in moved.T])


def start_key(numbers: Floats, times: Floats | None, start: Baselines, place: int) -> None:
    """The level is that of its first day or quarter. That of all its rows would flatter them."""
    levels, courses = start.bank.levels[place], start.bank.courses[place]
    levels[:] = start.bank.levels[TYPICAL]
    courses["longest"] = _longest_runs(numbers, np.zeros(len(numbers) - 1, bool))
    seconds = np.zeros(len(numbers)) if times is None else since_first(times)
    for j, column in enumerate(numbers.T):
        if (known := ~np.isnan(column)).any():
            slope = _trend(column[known], seconds[known])
            values = column[known] - slope * seconds[known]
            count = min(np.searchsorted(seconds[known], DAY), len(values) // 4)
            first = values[: max(count, YOUNG)]
            level, unit = _level_of(first), size_of(values - np.median(values))
            unit = unit or unit_at(level, start.sizes.view(np.recarray)[j])
            levels[j] = level, np.clip(unit, 1 / VAST, VAST), SETTLED
            courses[["count", "spread", "slope"]][j] = len(first), levels[j]["unit"], slope


def since_first(times: Floats) -> Floats:
    """In seconds. A gap counts for a day at most, as in a stream."""
    return np.r_[0, np.nan_to_num(np.diff(times)).clip(0, DAY).cumsum()]


def _trend(values: Floats, seconds: Floats, parts: int = 8) -> float:
    """The slope, if each part lies beyond the last. By chance, that is so once in 20,000."""
    if len(values) < 4 * parts or seconds[-1] < DAY / 4:
        return 0.0
    rises, spans = (
        np.diff([np.median(part) for part in np.array_split(each, parts)])
        for each in (values, seconds)
    )
    steady = abs(np.sign(rises).sum()) == len(rises) and spans.all()
    return float(np.median(rises / spans)) if steady else 0.0
