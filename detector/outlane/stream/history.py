"""Each key's recent past: a moving average of every number, kept clear of wild values."""

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Flags, Floats, Ints
from outlane.compiled import kernel
from outlane.stream.keys import NO_KEY, Slots, with_room

Bytes = NDArray[np.uint8]

# After this many wild values or late records in a row, it is the past that is out of date.
PATIENCE = 32
# An average of fewer values cannot tell that another is wild.
_SURE = 4
_HUGE = 1e150

_CENTRE, _BOUND, _REACH, _SLOPE = range(4)
_LAST, _BEFORE, _CHECKSUM, _LATE = range(4)
_AGE, _WILD = range(2)


class History:
    """The rows of `marks`, `averages` and `counts` are the keys' slots."""

    def __init__(self, span: int, settings: Floats) -> None:
        self._span, self._settings = span, settings
        d = settings.shape[1] if span else 0
        self.marks = np.zeros((1, 4))
        self.averages = np.zeros((1, d))
        self.counts = np.zeros((1, d, 2), np.uint8)

    def advance(
        self, numbers: Floats, times: Floats | None, slots: Slots, keyed: bool, learn: bool = True
    ) -> Floats:
        """The numbers with their context columns. With `learn`, each record then joins its key."""
        if not self._span:
            return numbers
        self.marks = with_room(self.marks, slots.end)
        self.averages = with_room(self.averages, slots.end)
        self.counts = with_room(self.counts, slots.end)
        features = np.empty((len(numbers), 2 * numbers.shape[1]))
        features[:, : numbers.shape[1]] = numbers
        times = np.full(len(numbers), np.nan) if times is None else times
        state = self.marks, self.averages, self.counts
        options = self._span, keyed, learn
        _advance(features, times, slots.slot, slots.new, self._settings, *state, *options)
        return features


@kernel
def _advance(
    features: Floats,
    times: Floats,
    slots: Ints,
    new: Flags,
    settings: Floats,
    marks: Floats,
    averages: Floats,
    counts: Bytes,
    span: int,
    keyed: bool,
    learn: bool,
) -> None:
    d = averages.shape[1]
    for i, slot in enumerate(slots):
        if new[i]:
            for j in range(d):
                counts[slot, j, _AGE] = 0
            marks[slot, _LAST] = marks[slot, _BEFORE] = np.nan
        joins = learn and not (keyed and slot == NO_KEY)
        if joins and times[i] == times[i]:
            joins = _in_order(features[i, :d], times[i], marks[slot])
        for j in range(d):
            x, average, age = features[i, j], averages[slot, j], counts[slot, j, _AGE]
            wild = abs(x - average) > settings[_REACH, j]
            known = age >= span or (wild and age >= _SURE)
            rest = average - settings[_SLOPE, j] * max(-_HUGE, min(x, _HUGE))
            features[i, d + j] = rest if known and x == x else np.nan
            if not joins or x != x:
                continue
            if age and not wild:
                weight = 1 / (age + 1) if age < span else 2 / (span + 1)
                averages[slot, j] = average + weight * (x - average)
                counts[slot, j, _AGE], counts[slot, j, _WILD] = min(age + 1, span), 0
            elif age >= min(_SURE, span) and counts[slot, j, _WILD] < PATIENCE - 1:
                counts[slot, j, _WILD] += 1
            else:
                averages[slot, j], counts[slot, j, _WILD] = x, 0
                counts[slot, j, _AGE] = abs(x - settings[_CENTRE, j]) <= settings[_BOUND, j]


@kernel
def _in_order(numbers: Floats, time: float, marks: Floats) -> bool:
    """Whether a record is neither late nor a repeat. If so, it becomes its key's last."""
    checksum = 0.0
    for x in numbers:
        checksum = 0.9 * checksum + (x if abs(x) < _HUGE else 0.5)
    if time == marks[_LAST] and checksum == marks[_CHECKSUM]:
        return False
    # Late means older than both of the last two, so that one wild timestamp shuts nothing out.
    if time < marks[_LAST] and time < marks[_BEFORE] and marks[_LATE] < PATIENCE:
        marks[_LATE] += 1
        return False
    marks[_BEFORE], marks[_LAST], marks[_CHECKSUM], marks[_LATE] = marks[_LAST], time, checksum, 0
    return True
