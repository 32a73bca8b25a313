"""Which records join their key's past. A late or repeated one is judged, but teaches nothing."""

from typing import Any

import numpy as np

from outlane.arrays import Flags, Floats, Ints
from outlane.fields.schema import Schema
from outlane.native.compiled import bind, kernel
from outlane.rows import NO_KEY, Call, Rows, Stage
from outlane.state.pace import GAP
from outlane.state.state import Kept, State

# After this many late records in a row, it is the key's past that is out of date.
PATIENCE = 32
_HUGE = 1e150
# The times of a key's last two records, a checksum of the last, and how many were late since.
_COLUMNS = dict.fromkeys(("last", "before", "checksum", "late"), Kept(portable=True))


class Order(Stage):
    """Only the model's time field counts, or a file would score otherwise than its topic."""

    def __init__(self, state: State, schema: Schema) -> None:
        self._kept = state.keyed("order", _COLUMNS)
        self._settings = schema.key is not None, schema.time is not None

    def advance(self, rows: Rows) -> None:
        if rows.learn:
            _join(*self._arguments(rows))

    def shortcut(self, row: Rows) -> list[Call]:
        return [bind(_join, *self._arguments(row))] if row.learn else []

    def _arguments(self, rows: Rows) -> tuple[Any, ...]:
        given = rows.numbers, rows.times, rows.slots, rows.new
        return *given, *self._kept.values(), *self._settings, rows.joins, rows.pace


@kernel
def _join(
    numbers: Floats,
    times: Floats,
    slots: Ints,
    new: Flags,
    last: Floats,
    before: Floats,
    checksums: Floats,
    late: Floats,
    keyed: bool,
    timed: bool,
    joins: Flags,
    pace: Floats,
) -> None:
    for i, slot in enumerate(slots):
        time, pace[i, GAP] = times[i], 0.0
        if new[i]:
            last[slot] = before[slot] = np.nan
        joins[i] = not (keyed and slot == NO_KEY)
        if not (joins[i] and timed and time == time):
            continue
        checksum = 0.0
        for j in range(numbers.shape[1]):
            checksum = 0.9 * checksum + (numbers[i, j] if abs(numbers[i, j]) < _HUGE else 0.5)
        if time == last[slot] and checksum == checksums[slot]:
            joins[i] = False
        # Late means older than both of the last two, so that one wild timestamp shuts nothing out.
        elif time < last[slot] and time < before[slot] and late[slot] < PATIENCE:
            joins[i], late[slot] = False, late[slot] + 1
        else:
            pace[i, GAP] = time - last[slot] if time > last[slot] else 0.0
            before[slot], last[slot], checksums[slot], late[slot] = last[slot], time, checksum, 0
