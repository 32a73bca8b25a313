"""All that a stream remembers for scoring, and the way of a batch through it."""

import numpy as np

from outlane.arrays import Flags, Floats
from outlane.bayes.evidence import Evidence
from outlane.fields.batch import Batch
from outlane.model import Model
from outlane.stored import Stored
from outlane.stream.adaptation import Adaptation, SavedAdaptation
from outlane.stream.history import SavedHistory
from outlane.stream.keys import KeyTable, SavedKeys, Slots, with_room
from outlane.stream.settings import StreamSettings
from outlane.stream.view import View


class SavedMemory(Stored, frozen=True):
    key: str | None  # the field that the keys came from
    keys: SavedKeys
    history: SavedHistory | None
    model: str  # The rest is in this model's terms, and means nothing to another.
    echoes: Floats
    adaptation: SavedAdaptation | None


class Memory:
    """record → slot → context → score → adaptation → echo → p-value

    With `learn` off, each step reads its state and leaves it as it was.
    """

    def __init__(self, model: Model, settings: StreamSettings, saved: SavedMemory | None) -> None:
        self._model = model
        saved = saved if saved and saved.key == model.schema.key else None
        self.keys = KeyTable(settings.max_keys, saved.keys if saved else None)
        self._history = model.context.history() if model.context else None
        if self._history and saved and saved.history:
            self._history.load(saved.history, model.schema.numbers)
        saved = saved if saved and saved.model == model.id else None
        self._echoes = saved.echoes.flatten() if saved else np.zeros(1)
        self.adaptation = None
        if settings.adapt:
            self.adaptation = Adaptation(model, settings.pace, saved.adaptation if saved else None)

    def weigh(self, batch: Batch, learn: bool) -> tuple[Slots, View, Evidence]:
        slots = self.keys.assign(batch.keys, len(batch), learn)
        features, joined = self.features(batch.numbers, batch.times, slots, learn)
        view = View(features, batch.codes, self._model.score(features, batch.codes))
        if self.adaptation:
            view = self.adaptation.advance(view, learn)
        scores = view.scores
        if joined is not None:
            scores = scores._replace(score=self.lift(scores.score, slots, joined))
        return slots, view, self._model.weigh(view.features, view.codes, scores)

    def features(
        self, numbers: Floats, times: Floats | None, slots: Slots, learn: bool
    ) -> tuple[Floats, Flags | None]:
        """And, where there is context, which records joined their keys."""
        schema = self._model.schema
        numbers = schema.to_model_units(numbers)
        if self._history is None:
            return numbers, None
        # A message's timestamp must not count, or a file of the same records would score otherwise.
        times = times if schema.time else None
        return self._history.advance(numbers, times, slots, schema.key is not None, learn)

    def lift(self, scores: Floats, slots: Slots, joined: Flags) -> Floats:
        echo = self._model.baseline.echo
        if echo is None:
            return scores
        self._echoes = with_room(self._echoes, slots.end)
        return echo.apply(scores, slots, joined, self._echoes)

    def save(self) -> SavedMemory:
        schema, end = self._model.schema, len(self.keys) + 1
        return SavedMemory(
            key=schema.key,
            keys=self.keys.save(),
            history=self._history.save(schema.numbers, end) if self._history else None,
            model=self._model.id,
            echoes=self._echoes[:end],
            adaptation=self.adaptation.save() if self.adaptation else None,
        )
