"""Records on their way through the pipeline, and what a stage of it must do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Codes, Flags, Floats, Ints
from outlane.decision.evidence import Evidence
from outlane.fields.batch import Batch
from outlane.fields.columns import Cells
from outlane.scores import Scores

Call: TypeAlias = Callable[[], object]

# The slot of records that have no key, and so of every record of an unkeyed stream.
NO_KEY = 0
# In `accepted`: with this record, a change became the normal of its key, or of the whole stream.
FOR_KEY, FOR_ALL = 1, 2


@dataclass(slots=True)
class Rows:
    """Each stage reads what those before it have filled in, and adds its own part."""

    numbers: Floats  # the numeric fields; NaN is missing
    codes: Codes  # the categories
    keys: Cells | None
    times: Floats  # in seconds since 1970; NaN is unknown
    learn: bool = True  # If not, the stages read their state and leave it as it was.

    slots: Ints = field(init=False)  # where the state of each row's key is kept
    digests: Ints = field(init=False)  # of the keys; 0 for none
    new: Flags = field(init=False)  # Its key has just taken the slot, so that state is another's.
    joins: Flags = field(init=False)  # Its key's state should learn from it.
    clock: Floats = field(init=False)  # with the columns that state/clock.py names
    pace: Floats = field(init=False)  # and those of state/pace.py
    seen: Floats = field(init=False)  # the numbers in the user's units, with counters as rates
    values: Floats = field(init=False)  # the numbers as they are scored, and the features' columns
    # A number is `origin + scale · value`. These have no columns unless a baseline has set them.
    origins: Floats = field(init=False)
    scales: Floats = field(init=False)
    swings: Floats = field(init=False)  # what rhythms added to each origin, in those scales
    accepted: Codes = field(init=False)
    scores: Scores = field(init=False)
    evidence: Evidence = field(init=False)

    def __post_init__(self) -> None:
        count, self.values, self.seen = len(self), self.numbers, self.numbers
        self.slots, self.digests = np.zeros((2, count), np.int64)
        self.new, self.joins = np.zeros((2, count), np.bool_)
        self.clock, self.pace = np.zeros((2, count, 3))
        self.origins = self.scales = self.swings = np.zeros((count, 0))
        self.accepted = np.zeros(count, np.int32)

    def __len__(self) -> int:
        return len(self.codes)

    @classmethod
    def of(cls, batch: Batch, learn: bool = True) -> "Rows":
        times = np.full(len(batch), np.nan) if batch.times is None else batch.times
        return cls(batch.numbers, batch.codes, batch.keys, np.ascontiguousarray(times), learn)

    def take(self, which: Flags | slice) -> "Rows":
        """What training needs of some rows."""
        rows = Rows(self.numbers[which], self.codes[which], None, self.times[which])
        rows.slots, rows.values = self.slots[which], self.values[which]
        rows.swings = self.swings[which]
        return rows

    @classmethod
    def single(cls, numbers: Floats, codes: Codes, values: Floats) -> "Rows":
        """One row in these arrays, for shortcuts."""
        row = cls(numbers[None], codes[None], None, np.full(1, np.nan), learn=False)
        row.values, row.scores = values[None], Scores(np.zeros(1), np.zeros(1, int), np.zeros(1))
        return row


def items_of(array: NDArray[Any]) -> Any:
    """A view whose items are read and written several times faster than an array's."""
    return array.data


class Stage:
    """One step of the record's path."""

    def advance(self, rows: Rows) -> None:
        raise NotImplementedError

    def shortcut(self, row: Rows) -> list[Call] | None:
        """Calls that do the same in place, for whichever record has been read into `row`.

        They spare river the arrays that a batch of one would cost. With None, it pays for those.
        """
        return None
