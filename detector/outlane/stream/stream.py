"""A model at work on one sequence of records."""

from dataclasses import replace
from typing import Any

from outlane.bayes.evidence import Evidence
from outlane.bayes.policy import Policy
from outlane.fields.batch import Batch
from outlane.fields.reader import Reader
from outlane.model import Model
from outlane.stream.settings import StreamSettings
from outlane.verdict_frames import verdict_frame
from outlane.verdicts import Verdicts


class Stream:
    """Holds all that changes as records pass, for files, river and the daemon alike."""

    def __init__(self, model: Model, policy: Policy, settings: StreamSettings) -> None:
        self.model, self.policy, self.settings = model, policy, settings
        self._trained = model
        self._rows = 0
        #: The incident messages of the last `step`.
        self.incidents: list[Any] = []

    def step(self, frame: Any) -> Any:
        """Judge the next rows, and return their verdicts as the caller's kind of frame."""
        batches = list(Reader(self.model.schema).read_frame(frame))  # A bad row changes nothing.
        parts = [self.advance(replace(b, positions=b.positions + self._rows)) for b in batches]
        verdicts = verdict_frame(parts, frame, first=self._rows)
        self.incidents = [incident for part in parts for incident in part.incidents]
        self._rows += len(frame)
        return verdicts

    def advance(self, batch: Batch) -> Verdicts:
        features = self.model.schema.to_model_units(batch.numbers)
        scores, evidence = self.model.weigh(features, batch.codes)
        action = self.policy.act(evidence)
        return Verdicts(
            batch, features, scores, evidence, action, self.model, self._trained.id, self.policy
        )

    def scores(self, batch: Batch) -> Evidence:
        """Advance without deciding."""
        features = self.model.schema.to_model_units(batch.numbers)
        return self.model.weigh(features, batch.codes)[1]
