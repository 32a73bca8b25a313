"""A running total is judged by its rate: how much it has risen in a second, for its own key."""

from typing import Any

import numpy as np

from outlane.arrays import Flags, Floats, Ints
from outlane.fields.schema import Schema
from outlane.native.compiled import bind, kernel
from outlane.rows import Call, Rows, Stage
from outlane.state.state import Kept, State

_TOTAL, _TIME, _KNOWN = range(3)


class Rates(Stage):
    """The rate is missing for a key's first record, for a late one, and at a restart."""

    def __init__(self, state: State, schema: Schema) -> None:
        self._places = np.array(schema.counters, np.int64)
        self._kept = state.keyed("rates", {"last": Kept(shape=(len(self._places), 3))})

    def advance(self, rows: Rows) -> None:
        rows.values = rows.seen = rows.numbers = np.array(rows.numbers, order="C")
        _to_rates(*self._arguments(rows))

    def shortcut(self, row: Rows) -> list[Call]:
        return [bind(_to_rates, *self._arguments(row))]

    def _arguments(self, rows: Rows) -> tuple[Any, ...]:
        given = rows.numbers, rows.times, rows.slots, rows.new, rows.joins
        return *given, self._places, self._kept["last"]


@kernel
def _to_rates(
    numbers: Floats,
    times: Floats,
    slots: Ints,
    new: Flags,
    joins: Flags,
    places: Ints,
    kept: Floats,
) -> None:
    for i, slot in enumerate(slots):
        for k, j in enumerate(places):
            total, last = numbers[i, j], kept[slot, k]
            known, seconds = last[_KNOWN] and not new[i], times[i] - last[_TIME]
            # A counter restarts from 0. A smaller fall is no restart, and shows as a rate below 0.
            restarted = total < last[_TOTAL] / 2
            rated = known and seconds > 0 and not restarted
            numbers[i, j] = (total - last[_TOTAL]) / seconds if rated else np.nan
            if joins[i] and np.isfinite(total + times[i]):
                last[_TOTAL], last[_TIME], last[_KNOWN] = total, times[i], 1.0
            elif joins[i] and new[i]:
                last[_KNOWN] = 0.0
