"""A stream that takes single records, as river gives them."""

from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np

from outlane.arrays import Codes, Floats
from outlane.fields.row import RowReader
from outlane.fields.times import in_seconds, to_time
from outlane.fields.values import to_text
from outlane.model import Model
from outlane.stream.memory import Memory
from outlane.stream.row_context import RowContext
from outlane.stream.settings import StreamSettings

Record = Mapping[Any, Any]
Judged = tuple[float, Floats, Codes]  # a one-class score, with the features and codes that it is of


class OneByOne:
    """Takes the steps of `Memory.weigh` for one record, without what a batch of one would cost."""

    def __init__(self, model: Model, settings: StreamSettings) -> None:
        memory = Memory(model, settings, None)
        self._model, self._adaptation, history = model, memory.adaptation, memory.history
        self._context = RowContext(model, memory, history) if history and history.span else None
        self._reader = RowReader(model.schema)
        self._bind()
        self._plain = not (self._context or model.faults or model.schema.log_units)
        # The last row scored and its score, since a record is usually learned just after.
        self._last = b"", 0.0
        # Records that adaptation has yet to see, since it only changes at the end of a block.
        self._waiting: list[tuple[Floats, Codes, tuple[float, float]]] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_score_row": None, "_weigh_row": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    def _bind(self) -> None:
        model = self._model
        self._score_row = model.scorer.row_scorer()
        self._weigh_row = model.faults.row_scorer(model.calibration) if model.faults else None

    def score(self, record: Record) -> float:
        reader, adaptation = self._reader, self._adaptation
        reader.read(record)
        if self._plain and not (adaptation and adaptation.transport):
            return self._score_row(reader.numbers, reader.codes)
        score, features, codes = self._judge(record, learn=False)
        return self._weigh_row(features, codes, score) if self._weigh_row else score

    def learn(self, record: Record) -> None:
        self._reader.read(record)
        self._judge(record, learn=True)

    def _judge(self, record: Record, learn: bool) -> Judged:
        context, adaptation, codes = self._context, self._adaptation, self._reader.codes
        features, cold = self._reader.numbers, False
        if self._model.schema.log_units:
            features = self._model.schema.to_model_units(features[None])[0]
        if context:
            cold = context.look(features, *self._key_and_time(record, learn), learn)
            features = context.features
        row = features.tobytes() + codes.tobytes()
        if not (learn and row == self._last[0]):
            self._last = row, self._one_class(features, codes, cold)
        trained = self._last[1]
        score, carried, excused = self._adapt((trained, features, codes), cold)
        if learn and adaptation:
            self._waiting.append((features.copy(), codes.copy(), (trained, score)))
            if len(self._waiting) == adaptation.until_update:
                adaptation.learn(*map(np.array, zip(*self._waiting, strict=True)))
                self._waiting.clear()
        return context.lift(score) if context else score, carried, excused

    def _one_class(self, features: Floats, codes: Codes, cold: bool) -> float:
        score, scale = self._score_row(features, codes), self._model.baseline.cold
        return float(scale.level(score)) if cold and scale else score

    def _adapt(self, given: Judged, cold: bool) -> Judged:
        transport = self._adaptation and self._adaptation.transport
        if transport and given[0] > self._model.baseline.median:
            features, codes = transport.carry(*given[1:])
            score = float(transport.relieve(self._one_class(features, codes, cold)))
            if score < given[0]:
                return score, features, codes
        return given

    def _key_and_time(self, record: Record, learn: bool) -> tuple[str | None, float]:
        """Time only decides whether a record joins its key, so only learning needs it."""
        schema = self._model.schema
        try:
            key = to_text(record[schema.key]) if schema.key else None
            time = to_time(record[schema.time], schema.date_order) if learn and schema.time else nan
        except (KeyError, ValueError):  # They are nested, absent or odd.
            batch = self._reader.batch(record, 0)
            time = nan if batch.times is None or not schema.time else batch.times[0]
            return batch.keys.tolist()[0] if batch.keys else None, time
        # From 1970 to 2286 in seconds needs no conversion.
        return key, in_seconds(np.array([time]))[0] if time < 0 or time > 1e10 else time
