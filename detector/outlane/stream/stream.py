"""A model at work on one sequence of records."""

from dataclasses import replace
from typing import Any

import numpy as np

from outlane.bayes.evidence import Evidence
from outlane.bayes.policy import Policy
from outlane.fields.batch import Batch
from outlane.fields.reader import Reader
from outlane.model import Model
from outlane.stream import snapshot
from outlane.stream.adaptation import Adaptation
from outlane.stream.drift import Drift, DriftWindow
from outlane.stream.incidents import Incident, Incidents
from outlane.stream.keys import KeyTable, Slots, with_room
from outlane.stream.settings import StreamSettings
from outlane.stream.snapshot import Snapshot
from outlane.stream.transport import View
from outlane.verdict_frames import verdict_frame
from outlane.verdicts import Verdicts


class Stream:
    """Holds all that changes as records pass, for files, river and the daemon alike.

    Verdicts and incidents depend on the model and on the records in order: never on how they are
    cut into batches, on the wall clock, or on a snapshot and restore along the way. Where several
    streams serve one topic, `share` is this one's part of the budget of false incidents.
    """

    def __init__(
        self, model: Model, policy: Policy, settings: StreamSettings, share: float = 1.0
    ) -> None:
        self.settings = settings
        self._budget = settings.false_incidents_per_day * share
        #: The incident messages of the last `step`.
        self.incidents: list[Incident] = []
        self._start(model, policy, None)

    def step(self, frame: Any) -> Any:
        """Judge the next rows, and return their verdicts as the caller's kind of frame."""
        batches = list(Reader(self.model.schema).read_frame(frame))  # A bad row changes nothing.
        parts = [self.advance(replace(b, positions=b.positions + self._rows)) for b in batches]
        verdicts = verdict_frame(parts, frame, first=self._rows)
        self.incidents = [incident for part in parts for incident in part.incidents]
        self._rows += len(frame)
        return verdicts

    def advance(self, batch: Batch) -> Verdicts:
        """Judge the next records."""
        slots = self._keys.assign(batch.keys, len(batch))
        view, evidence = self._weigh(batch, slots, learn=True)
        action = self.policy.act(evidence)
        verdicts = Verdicts(
            batch,
            view.features,
            view.scores,
            evidence,
            action,
            self.model,
            self.model.id,
            self.policy,
        )
        if self._incidents:
            verdicts.incidents = self._incidents.advance(verdicts, slots)
        if len(batch):
            self._window.add(batch.numbers, batch.codes, verdicts.cluster, len(verdicts.alerts))
        return verdicts

    def scores(self, batch: Batch) -> Evidence:
        """Advance without deciding, and so without incidents."""
        return self._weigh(batch, self._keys.assign(batch.keys, len(batch)), learn=True)[1]

    def peek(self, batch: Batch) -> Evidence:
        """What each record would score if it came next. Nothing changes."""
        slots = self._keys.assign(batch.keys, len(batch), admit=False)
        return self._weigh(batch, slots, learn=False)[1]

    @property
    def stateful(self) -> bool:
        """Whether anything would be lost without a snapshot."""
        return self.settings.incidents or self.settings.adapt or self.model.context is not None

    @property
    def open_incidents(self) -> list[Incident]:
        return self._incidents.open(self.model.id) if self._incidents else []

    @property
    def drift(self) -> Drift:
        """Of the latest records. It is not in a snapshot, and fills again within 2,000."""
        return self._window.measure()

    @property
    def keys_held(self) -> int:
        return len(self._keys)

    @property
    def evictions(self) -> int:
        return self._keys.evictions

    def snapshot(self) -> bytes:
        return snapshot.encode(self._save())

    def restore(self, data: bytes) -> None:
        """Continue from a snapshot, of this model or another. A refused one changes nothing."""
        self._start(self.model, self.policy, snapshot.decode(data))

    def swap(self, model: Model, policy: Policy) -> None:
        """Continue with another model or other costs, keeping context and open incidents."""
        self._start(model, policy, self._save())

    def _weigh(self, batch: Batch, slots: Slots, learn: bool) -> tuple[View, Evidence]:
        model, features = self.model, self.model.schema.to_model_units(batch.numbers)
        if self._history:
            keyed = model.schema.key is not None
            features, joined = self._history.advance(features, batch.times, slots, keyed, learn)
        view = View(features, batch.codes, model.score(features, batch.codes))
        if self.adaptation:
            view = self.adaptation.advance(view, learn)
        scores = view.scores
        if echo := model.baseline.echo:
            self._echoes = with_room(self._echoes, slots.end)
            scores = scores._replace(score=echo.apply(scores.score, slots, joined, self._echoes))
        return view, model.weigh(view.features, view.codes, scores)

    def _save(self) -> Snapshot:
        schema, end = self.model.schema, len(self._keys) + 1
        return Snapshot(
            rows=self._rows,
            key=schema.key,
            keys=self._keys.save(),
            history=self._history and self._history.save(schema.numbers, end),
            incidents=self._incidents and self._incidents.save(),
            model=self.model.id,
            echoes=self._echoes[:end],
            adaptation=self.adaptation and self.adaptation.save(),
        )

    def _start(self, model: Model, policy: Policy, saved: Snapshot | None) -> None:
        """Incidents on keys that are dropped here go stale in the usual way."""
        self.model, self.policy = model, policy
        self._rows: int = saved.rows if saved else 0
        kept = saved if saved and saved.key == model.schema.key else None
        self._keys = KeyTable(self.settings.max_keys, kept and kept.keys)
        self._history = model.context and model.context.history()
        if self._history and kept and kept.history:
            self._history.load(kept.history, model.schema.numbers)
        same = saved if saved and saved.model == model.id else None
        self._echoes = same.echoes.copy() if same else np.zeros(1)
        self.adaptation = None
        if self.settings.adapt:
            self.adaptation = Adaptation(model, self.settings.pace, same and same.adaptation)
        self._incidents = None
        if self.settings.incidents:
            persistence = model.baseline.persistence
            self._incidents = Incidents(
                policy, persistence, self._budget, saved and saved.incidents
            )
        self._window = DriftWindow(model, policy.rate)
