"""The record's path, which training, files, river and the daemon all take:

batch → baselines → features → cluster, margin → p-value → posterior → action → incidents
"""

from outlane.baselines.baselines import Baselines
from outlane.baselines.expecting import Expecting
from outlane.baselines.new_values import NewValues
from outlane.calibration.live import LiveCalibration
from outlane.decision.policy import Policy
from outlane.durations import Pace
from outlane.faults.weighing import Weighing
from outlane.features.features import AddFeatures
from outlane.features.rates import Rates
from outlane.features.units import ModelUnits
from outlane.fields.batch import Batch
from outlane.fields.schema import Schema
from outlane.incidents.incidents import Incidents
from outlane.incidents.messages import Incident
from outlane.model import Model
from outlane.oneclass.scoring import Scoring
from outlane.rows import Rows, Stage
from outlane.state.clock import Clock
from outlane.state.keys import KeyTable
from outlane.state.order import Order
from outlane.state.pace import Pacing
from outlane.state.state import State
from outlane.verdicts.verdicts import Verdicts


class Placing:
    """The start of the path, which needs no model: whose record it is, when, and what it reads."""

    def __init__(
        self,
        schema: Schema,
        state: State,
        max_keys: int,
        context: bool,
        pace: Pace | None,
        interval: float | None,
    ) -> None:
        self.keys = KeyTable(state, max_keys) if schema.key else None
        self.clock = Clock(state, interval)
        self.stages: list[Stage] = [self.keys, self.clock] if self.keys else [self.clock]
        if context:
            self.stages.append(Order(state, schema))
        if pace:
            self.stages.append(Pacing(state, pace))
        if schema.counters:
            self.stages.append(Rates(state, schema))
        self.stages.append(ModelUnits(schema))

    def run(self, batch: Batch, learn: bool = True) -> Rows:
        rows = Rows.of(batch, learn)
        for stage in self.stages:
            stage.advance(rows)
        return rows


class Pipeline(Placing):
    """All of the path. With a `pace` it adapts, and with a `budget` it follows incidents."""

    def __init__(
        self,
        model: Model,
        policy: Policy,
        state: State,
        max_keys: int,
        pace: Pace | None,
        budget: float | None,
    ) -> None:
        schema, adapt = model.schema, pace is not None
        super().__init__(schema, state, max_keys, model.context, pace, model.usual.interval)
        self._model, self._policy, stages = model, policy, self.stages
        self.expects = model.baselines is not None or (adapt and bool(schema.numbers))
        if self.expects:
            baselines = model.baselines or Baselines.of_whole_stream(model.usual.scaling)
            stages.append(Expecting(state, baselines, model.baselines is not None, adapt))
        if adapt and schema.categories:
            stages.append(NewValues(state, len(schema.categories)))
        stages.append(AddFeatures(state, model.columns))
        stages.append(Scoring(model.scorer, model.columns, model.cold, model.distance))
        stages.append(Weighing(model.calibration, model.faults))
        if adapt:
            stages.append(LiveCalibration(state, (model.faults or model).calibration))
        self.incidents = Incidents(state, model, policy, budget) if budget else None

    def judge(self, batch: Batch) -> Verdicts:
        rows = self.run(batch)
        verdicts = Verdicts(batch, rows, self._policy.act(rows.evidence), self._model, self._policy)
        if self.incidents:
            verdicts.incidents = self.incidents.advance(verdicts)
        return verdicts

    def wait(self, until: float) -> list[Incident]:
        """Time has passed with no record."""
        now = self.clock.wait(until)
        return self.incidents.wait(now) if self.incidents else []
