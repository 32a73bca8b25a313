"""A stream that takes single records, as river gives them."""

from collections.abc import Mapping
from typing import Any

from outlane.bayes.policy import Policy
from outlane.fields.row import RowReader
from outlane.model import Model
from outlane.stream.settings import StreamSettings
from outlane.stream.stream import Stream


class OneByOne:
    def __init__(self, model: Model, policy: Policy, settings: StreamSettings) -> None:
        self._stream = Stream(model, policy, settings)
        self._reader = RowReader(model.schema)
        self._plain = not (model.context or model.faults or model.schema.log_units)
        self._score_row = model.scorer.row_scorer()
        self._learned = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_score_row": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._score_row = self._stream.model.scorer.row_scorer()

    def score(self, record: Mapping[Any, Any]) -> float:
        reader = self._reader
        if self._plain:
            reader.read(record)
            return self._score_row(reader.numbers, reader.codes)
        return float(self._stream.peek(reader.batch(record, self._learned)).score[0])

    def learn(self, record: Mapping[Any, Any]) -> None:
        self._stream.scores(self._reader.batch(record, self._learned))
        self._learned += 1
