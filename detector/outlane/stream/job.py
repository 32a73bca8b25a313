"""A model, its policy and its settings: all that decides what a stream says of its records."""

import os
from dataclasses import dataclass
from typing import Self

from outlane import model_file
from outlane.decision.costs import Costs
from outlane.decision.policy import Policy
from outlane.model import Model
from outlane.stream.settings import StreamSettings
from outlane.stream.stream import Stream


@dataclass(frozen=True)
class Job:
    """`run`, `score` and `evaluate` all get their streams from one, so they cannot disagree."""

    model: Model
    policy: Policy
    settings: StreamSettings

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        settings: StreamSettings,
        false_alarm_rate: float | None = None,
        costs: str | os.PathLike[str] | None = None,
    ) -> Self:
        """From a model file. A rate or a cost file given here replaces the stored one."""
        model = model_file.load(path)
        policy = model.policy(false_alarm_rate, Costs.load(costs) if costs else None)
        return cls(model, policy, settings)

    @property
    def stateful(self) -> bool:
        """Whether a stream would lose anything without a snapshot."""
        return self.settings.incidents or bool(self.settings.adapt) or self.model.context

    def stream(self, partitions: int = 1) -> Stream:
        """For one of a topic's partitions, which share the budget of false incidents."""
        return Stream(self.model, self.policy, self.settings, 1 / partitions)
