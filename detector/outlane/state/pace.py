"""How much time each record stands for, in seconds and as a share of the pace."""

from typing import Any

import numpy as np

from outlane.arrays import Flags, Floats, Ints
from outlane.durations import Pace
from outlane.native.compiled import bind, kernel
from outlane.rows import Call, Rows, Stage
from outlane.state.clock import ELAPSED
from outlane.state.state import Kept, State
from outlane.storage.plain import Stored

# The columns of `rows.pace`: the seconds and the paces since the last record of its key, and the
# paces since the stream's.
GAP, KEY_PACES, STREAM_PACES = range(3)
# Nothing is known of the time between two records, so a change must show in at least this many.
FEWEST = 6
_LONGEST_GAP = 86_400.0


class SavedPacing(Stored, frozen=True):
    elapsed: float = 0.0
    records: float = 0.0


class Pacing(Stage):
    """A key's time is what both its own clock and the stream's agree has passed.

    So neither a key whose clock jumps nor a backfill of other keys can hurry it.
    """

    def __init__(self, state: State, pace: Pace) -> None:
        saved = state.unkeyed("pace", SavedPacing, self._save) or SavedPacing()
        self._latest = np.array([saved.elapsed, saved.records])
        self._kept = state.keyed("pace", {"latest": Kept(shape=(2,), portable=True)})
        self._pace = pace.length, pace.in_records

    def advance(self, rows: Rows) -> None:
        if rows.learn:
            _measure(*self._arguments(rows))

    def shortcut(self, row: Rows) -> list[Call]:
        return [bind(_measure, *self._arguments(row))] if row.learn else []

    def _arguments(self, rows: Rows) -> tuple[Any, ...]:
        given = rows.clock, rows.slots, rows.new, rows.joins
        return *given, self._kept["latest"], self._latest, *self._pace, rows.pace

    def _save(self) -> SavedPacing:
        return SavedPacing(*self._latest.tolist())


@kernel
def _measure(
    clock: Floats,
    slots: Ints,
    new: Flags,
    joins: Flags,
    of_keys: Floats,
    of_stream: Floats,
    length: float,
    in_records: bool,
    pace: Floats,
) -> None:
    """`pace` comes with the gaps that the keys' own times show, or 0."""
    for i, slot in enumerate(slots):
        elapsed, records = clock[i, ELAPSED], of_stream[1] + 1
        passed = 1.0 if in_records else elapsed - of_stream[0]
        pace[i, STREAM_PACES] = min(passed / length, 1 / FEWEST) if of_stream[1] else 0.0
        of_stream[0], of_stream[1] = elapsed, records

        gap, own = elapsed - of_keys[slot, 0], pace[i, GAP]
        gap = min(own if 0 < own < gap else gap, _LONGEST_GAP)
        passed = records - of_keys[slot, 1] if in_records else gap
        if new[i] or not of_keys[slot, 1]:
            gap = passed = 0.0
        pace[i, GAP], pace[i, KEY_PACES] = gap, min(passed / length, 1 / FEWEST)
        if joins[i]:
            of_keys[slot, 0], of_keys[slot, 1] = elapsed, records
