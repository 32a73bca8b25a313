"""Everything that training learns. It never changes, and it is what a model file holds."""

from functools import cached_property
from typing import Any

from outlane.arrays import UNSEEN, Codes, Floats
from outlane.baselines.baselines import Baselines
from outlane.calibration.cold import ColdScale
from outlane.calibration.curve import Calibration
from outlane.decision.costs import Costs
from outlane.decision.factor import BayesFactor
from outlane.decision.policy import Policy
from outlane.explanation.explainer import Explainer, Reasons
from outlane.faults.faults import Faults
from outlane.features.features import Columns, Features
from outlane.fields.schema import Schema
from outlane.oneclass.blend.blend import Blend
from outlane.oneclass.distance import Distance
from outlane.oneclass.model.ensemble import Ensemble
from outlane.oneclass.paper.pooled import PooledEnsemble
from outlane.options import TrainingOptions
from outlane.storage.envelope import MODEL, short_checksum
from outlane.storage.plain import Stored
from outlane.usual import Usual


class Model(Stored, frozen=True, kw_only=True):
    """The parts are in the order in which a record meets them."""

    options: TrainingOptions
    rows: int  # that it was trained on
    schema: Schema
    baselines: Baselines | None  # None if it reads plain values
    features: Features
    scorer: Ensemble | PooledEnsemble | Blend
    cold: ColdScale | None
    distance: Distance | None
    calibration: Calibration
    factor: BayesFactor
    faults: Faults | None
    explainer: Explainer
    usual: Usual

    def __post_init__(self) -> None:
        parts, numbers = (
            (self.scorer, self.explainer, self.faults or self.scorer),
            self.schema.numbers,
        )
        reads = {part.reads for part in parts}
        columns = len(self.distance.gains) - len(numbers) if self.distance else len(self.columns)
        reads.add((columns, tuple(len(each) + UNSEEN for each in self.usual.frequencies)))
        fields = {
            len(self.usual.scaling.gain),
            len(self.baselines.sizes if self.baselines else numbers),
        }
        fields.add(len(self.distance.reaches if self.distance else numbers))
        if reads != {(len(self.columns), self.schema.sizes)} or fields != {len(numbers)}:
            raise ValueError("the parts of the model do not fit each other")
        self.policy()  # Refuses costs that do not fit the classes.

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"file": self.file}

    @cached_property
    def file(self) -> bytes:
        """A loaded model keeps the bytes that it came from, whatever their format."""
        return MODEL.seal(self)

    @property
    def id(self) -> str:
        return short_checksum(self.file)

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.schema, self.features)

    @property
    def context(self) -> bool:
        """Whether a record's verdict may depend on those before it."""
        return self.options.has_context or bool(self.features)

    def policy(self, false_alarm_rate: float | None = None, costs: Costs | None = None) -> Policy:
        """How to act on this model's evidence. What is not given is as training stored it."""
        rate = self.options.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        return Policy(self.faults, costs or self.options.costs, rate, self.factor)

    def explain(self, values: Floats, codes: Codes) -> Reasons:
        columns = self.columns
        numbers = columns.for_reasons(values)
        return self.explainer.explain(numbers, codes, columns.field_of, self._units_for_reasons)

    @cached_property
    def _units_for_reasons(self) -> Floats:
        return self.explainer.units.table(() if self.baselines else self.schema.numbers)
