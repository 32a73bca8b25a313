"""A stream that takes single records, as river gives them."""

from collections.abc import Mapping
from copy import copy
from functools import lru_cache
from math import nan
from threading import Lock
from typing import Any

import numpy as np

from outlane.fields.columns import Cells
from outlane.fields.row import RowReader
from outlane.fields.times import in_seconds, to_time
from outlane.fields.values import MAX_TEXT, to_text
from outlane.rows import Call, Rows, items_of
from outlane.state.keys import RESERVE
from outlane.stream.stream import Stream

Record = Mapping[Any, Any]


class OneByOne:
    """Reads each record into the same arrays, and calls the stages' shortcuts on them.

    Threads take turns, since they would otherwise write over each other's record.
    """

    def __init__(self, stream: Stream) -> None:
        self._stream, self._lock = stream, Lock()
        self._schema, columns = stream.model.schema, stream.model.columns
        self._reader = reader = RowReader(self._schema, len(columns.sources))
        # A baseline writes its values in place of the numbers, which a feature may still read.
        values = reader.numbers.copy() if stream.pipeline.expects else reader.numbers
        self._row = row = Rows.single(reader.numbers[: columns.numbers], reader.codes, values)
        self._key: list[str | None] = [None]
        row.keys = Cells(self._key, row.slots.copy())
        self._read = reader.read
        self._time, self._score = items_of(row.times), items_of(row.scores.score)
        self._keyed = self._schema.key is not None
        self._placed = self._keyed or self._schema.time is not None
        self._room = self._full = 0
        self._bind()

    def __reduce__(self) -> tuple[Any, ...]:
        return OneByOne, (self._stream,)

    def score(self, record: Record) -> float:
        """What the record would score if it came next. Nothing changes."""
        self._lock.acquire()  # `with` would add a twentieth to the time.
        try:
            if self._looking is None:
                batch = self._reader.batch(record, 0)
                return float(self._stream.pipeline.run(batch, learn=False).evidence.score[0])
            self._read(record)
            if self._placed:
                self._place(record)
            for call in self._looking:
                call()
            return self._score[0]
        finally:
            self._lock.release()

    def learn(self, record: Record) -> None:
        self._lock.acquire()
        try:
            if self._learning is None:
                self._stream.pipeline.run(self._reader.batch(record, 0))
                return
            self._read(record)
            if self._placed:
                self._place(record)
            for call in self._learning:
                call()
            self._room -= self._keyed
            if not self._room:
                self._make_room()
        finally:
            self._lock.release()

    def _place(self, record: Record) -> None:
        """Read the record's key and time into the row."""
        schema, time_field = self._schema, self._schema.time
        try:
            key = record[schema.key] if schema.key else None
            time = to_time(record[time_field], schema.date_order) if time_field else nan
        except (KeyError, ValueError):  # They are nested, absent or odd.
            batch = self._reader.batch(record, 0)
            key = batch.keys.tolist()[0] if batch.keys else None
            time = nan if batch.times is None else batch.times[0]
        # Short texts are cached as they come. Other keys may be vast, or collide as 1 and True do.
        short = type(key) is str and len(key) <= MAX_TEXT
        self._key[0] = _as_text(key) if short else to_text(key)
        if time_field:  # From 1970 to 2286 in seconds needs no conversion.
            self._time[0] = in_seconds(np.array([time]))[0] if time < 0 or time > 1e10 else time

    def _make_room(self) -> None:
        """So many records have come that their keys may have used up what was reserved."""
        self._room = self._full - self._stream.keys_held
        if self._room < RESERVE // 2:
            self._bind()

    def _bind(self) -> None:
        self._room, self._full = RESERVE, self._stream.keys_held + RESERVE
        self._looking, self._learning = self._shortcuts(False), self._shortcuts(True)

    def _shortcuts(self, learn: bool) -> list[Call] | None:
        row, calls = copy(self._row), []
        row.learn, row.joins = learn, np.zeros(1, np.bool_)
        for stage in self._stream.pipeline.stages:
            if (own := stage.shortcut(row)) is None:
                return None
            calls += own
        return calls


_as_text = lru_cache(16_384)(to_text)
