"""Context for one record at a time, in one call of the kernels that serve batches."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from outlane.arrays import Floats, Ints
from outlane.compiled import kernel
from outlane.fields.columns import Cells
from outlane.model import Model
from outlane.stream.baseline import is_cold
from outlane.stream.echo import lift
from outlane.stream.history import Arrays, History, add_context
from outlane.stream.keys import digests_of, place, with_room
from outlane.stream.memory import Memory

# Room is made for this many new keys at a time.
_AHEAD = 1024


class RowContext:
    """`look` fills `features`, which it reuses, and `lift` then serves the same record."""

    def __init__(self, model: Model, memory: Memory, history: History) -> None:
        self.features = np.zeros(len(model.field_of))
        self._memory, self._history = memory, history
        self._keyed, self._echo = model.schema.key is not None, model.baseline.echo
        self._place = 0, False, False
        self._make_room()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_look": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _room=0)

    def look(self, numbers: Floats, key: str | None, time: float, learn: bool) -> bool:
        """Return whether the record is cold."""
        if not self._room:
            self._make_room()
        self._room -= learn
        self._place, cold = self._look(numbers, _digest(key), time, learn)
        return cold

    def lift(self, score: float) -> float:
        echo = self._echo
        if echo is None:
            return score
        return lift(score, *self._place, self._memory.echoes, echo.median, echo.unit)

    def _make_room(self) -> None:
        memory, self._room = self._memory, _AHEAD
        end = len(memory.keys) + _AHEAD + 1
        memory.echoes = with_room(memory.echoes, end)
        state = *memory.keys.arrays(_AHEAD), memory.keys.limit, self._history.arrays(end)
        self._look = partial(_look, self.features, *state, self._history.span, self._keyed)


@lru_cache(16_384)
def _digest(key: str | None) -> int:
    return int(digests_of(Cells.repeat(key, 1))[0])


@kernel
def _look(
    features: Floats,
    slots: Ints,
    buckets: Ints,
    totals: Ints,
    limit: int,
    history: Arrays,
    span: int,
    keyed: bool,
    numbers: Floats,
    digest: int,
    time: float,
    learn: bool,
) -> tuple[tuple[int, bool, bool], bool]:
    """The record's slot, whether its key is new, and whether it joined; and whether it is cold."""
    slot, new, joined = np.zeros(1, np.int64), np.zeros(1, np.bool_), np.zeros(1, np.bool_)
    place(np.full(1, digest), slots, buckets, totals, limit * learn, slot, new)
    for j, x in enumerate(numbers):
        features[j] = x
    row, times = features.reshape(1, -1), np.full(1, time)
    add_context(row, times, slot, new, history, span, keyed, learn, joined)
    return (slot[0], new[0], joined[0]), is_cold(row)[0]
