"""A stream that takes single records, as river gives them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from outlane.arrays import Codes, Floats
from outlane.fields.row import RowReader
from outlane.fields.times import in_seconds, to_time
from outlane.fields.values import to_text
from outlane.model import Model
from outlane.stream.memory import Memory
from outlane.stream.settings import StreamSettings

Record = Mapping[Any, Any]


class OneByOne:
    """Takes the steps of `Memory.weigh` for one record, without what a batch of one would cost."""

    def __init__(self, model: Model, settings: StreamSettings) -> None:
        self._model, self._memory = model, Memory(model, settings, None)
        self._reader = RowReader(model.schema)
        self._score_row = model.scorer.row_scorer()
        self._plain = not (model.context or model.faults or model.schema.log_units)
        # Records that adaptation has yet to see, since it only changes at the end of a block.
        self._waiting: list[tuple[Floats, Codes, tuple[float, float]]] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_score_row": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._score_row = self._model.scorer.row_scorer()

    def score(self, record: Record) -> float:
        reader = self._reader
        reader.read(record)
        if self._plain:
            score = self._score_row(reader.numbers, reader.codes)
            return (
                self._adapt(reader.numbers, score)[0]
                if score > self._model.baseline.median
                else score
            )
        score, features, codes = self._judge(record, learn=False)
        if self._model.faults:
            scores = self._model.score(features[None], codes[None])._replace(
                score=np.array([score])
            )
            return float(self._model.weigh(features[None], codes[None], scores).score[0])
        return score

    def learn(self, record: Record) -> None:
        self._reader.read(record)
        self._judge(record, learn=True)

    def _judge(self, record: Record, learn: bool) -> tuple[float, Floats, Codes]:
        """The one-class score, with the features and codes that it is of."""
        memory, numbers, joined = self._memory, self._reader.numbers, None
        if not self._plain:
            key, times = self._key_and_time(record, learn)
            slots = memory.keys.assign_one(key, learn)
            rows, joined = memory.features(numbers[None], times, slots, learn)
            numbers = rows[0]
        trained = self._one_class(numbers, self._reader.codes)
        score, features, codes = self._adapt(numbers, trained)
        if learn and memory.adaptation:
            self._waiting.append((numbers.copy(), self._reader.codes.copy(), (trained, score)))
            if len(self._waiting) == memory.adaptation.until_update:
                memory.adaptation.learn(*map(np.array, zip(*self._waiting, strict=True)))
                self._waiting.clear()
        if joined is not None:
            score = float(memory.lift(np.array([score]), slots, joined)[0])
        return score, features, codes

    def _one_class(self, features: Floats, codes: Codes) -> float:
        score, cold = self._score_row(features, codes), self._model.baseline.cold
        return cold.apply_one(score, features) if cold else score

    def _adapt(self, features: Floats, score: float) -> tuple[float, Floats, Codes]:
        adaptation, codes = self._memory.adaptation, self._reader.codes
        if adaptation and adaptation.transport and score > self._model.baseline.median:
            carried = adaptation.transport.carry(features, codes)
            lower = self._one_class(*carried) - adaptation.transport.relief
            if lower < score:
                return lower, *carried
        return score, features, codes

    def _key_and_time(self, record: Record, learn: bool) -> tuple[str | None, Floats | None]:
        """Time only decides whether a record joins its key, so only learning needs it."""
        schema = self._model.schema
        with suppress(KeyError, ValueError):
            key = to_text(record[schema.key]) if schema.key else None
            if not (learn and schema.time):
                return key, None
            return key, in_seconds(np.array([to_time(record[schema.time], schema.date_order)]))
        batch = self._reader.batch(record, 0)  # They are nested, absent or odd.
        return batch.keys.tolist()[0] if batch.keys else None, batch.times
