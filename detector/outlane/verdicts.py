"""What was decided for a batch, and the messages that say so."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from outlane.arrays import UNSEEN, Floats, Ints
from outlane.bayes.evidence import Evidence
from outlane.bayes.policy import Policy
from outlane.explanation.explainer import Reasons
from outlane.fields.batch import Batch
from outlane.fields.columns import as_cells
from outlane.fields.times import format_times
from outlane.fields.values import to_text
from outlane.model import Model
from outlane.oneclass.scores import Scores


class Cause(msgspec.Struct, gc=False):
    """A field that drove an alert, in the user's units."""

    field: str
    value: float | str | None
    expected: float | str | None
    share: float


class Alert(msgspec.Struct, gc=False, rename={"state": "class"}):
    """One record's verdict, as it is published."""

    id: str
    group: str | msgspec.UnsetType
    source: dict[str, str | int]
    time: str | None
    key: str | None
    model: str
    score: float
    p_value: float
    cluster: int
    margin: float
    action: str
    state: str
    probability: float
    expected_cost: dict[str, float]
    because: list[Cause]
    fields: dict[str, Any] | msgspec.UnsetType = msgspec.UNSET


@dataclass
class Verdicts:
    """A verdict for each row of a batch. Classes and reasons are worked out only when asked for."""

    batch: Batch
    features: Floats
    scores: Scores
    evidence: Evidence
    action: Ints  # index into policy.actions; 0 is `ignore`
    model: Model
    policy: Policy
    incidents: list[Any] = field(default_factory=list)

    @property
    def score(self) -> Floats:
        return self.evidence.score

    @property
    def p_value(self) -> Floats:
        return self.evidence.p_value

    @property
    def cluster(self) -> Ints:
        return self.scores.cluster

    @property
    def margin(self) -> Floats:
        return self.scores.margin

    @cached_property
    def alerts(self) -> Ints:
        """The rows whose action publishes an alert."""
        return self.action.nonzero()[0]

    def messages(self, rows: Ints | None = None, group: str | None = None) -> list[Alert]:
        """The verdicts of some rows; by default, of the alerts."""
        rows = self.alerts if rows is None else rows
        if not len(rows):
            return []
        source, positions = self.batch.source, self.batch.positions[rows].tolist()
        columns = [
            c.tolist() if isinstance(c, np.ndarray) else c for c in self.columns(rows).values()
        ]
        name = source.name
        ids = [f"{name}:{position}" for position in positions]
        groups = repeat(msgspec.UNSET if group is None else group)
        return list(map(Alert, ids, groups, map(source.locate, positions), *columns))

    def columns(self, rows: Ints) -> dict[str, Any]:
        """The verdicts of some rows as lists and arrays, in the order of `Alert`'s fields."""
        batch, actions, nothing = self.batch, self.policy.actions, [None] * len(rows)
        assessment = self.policy.assess(self.evidence, rows)
        columns = {
            "time": nothing if batch.times is None else format_times(batch.times[rows]),
            "key": nothing if batch.keys is None else batch.keys[rows].tolist(),
            "model": [self.model.id] * len(rows),
            "score": self.score[rows],
            "p_value": self.p_value[rows],
            "cluster": self.cluster[rows],
            "margin": self.margin[rows],
            "action": _look_up(actions, self.action[rows]),
            "class": _look_up(self.policy.states, assessment.state),
            "probability": assessment.probability,
            "expected_cost": list(
                map(dict, map(zip, repeat(actions), assessment.expected_cost.tolist()))
            ),
            "because": self._because(rows),
        }
        if batch.included:
            values = zip(*(_plain(column[rows]) for column in batch.included.values()), strict=True)
            columns["fields"] = [dict(zip(batch.included, row, strict=True)) for row in values]
        return columns

    def _because(self, rows: Ints) -> list[list[Cause]]:
        alerted = self.action[rows] > 0
        if alerted.all():
            return self.causes(rows)
        causes = iter(self.causes(rows[alerted]))
        return [next(causes) if alert else [] for alert in alerted.tolist()]

    def reasons(self, rows: Ints) -> Reasons:
        return self.model.explain(self.features[rows], self.batch.codes[rows])

    def causes(self, rows: Ints) -> list[list[Cause]]:
        """For each row, the fields that drove its score, the largest share first."""
        if not len(rows):
            return []
        schema, batch = self.model.schema, self.batch
        reasons = self.reasons(rows)
        at, place = (reasons.field >= 0).nonzero()
        fields, owners = reasons.field[at, place], rows[at]
        expected = schema.to_user_units(reasons.expected[at, place], fields)

        numeric = fields < len(schema.numbers)
        seen = np.zeros(len(fields))
        seen[numeric] = batch.numbers[owners[numeric], fields[numeric]]
        values: list[Any] = seen.clip(-sys.float_info.max, sys.float_info.max).tolist()  # for JSON
        usual: list[Any] = _significant(expected).tolist()
        for i in (~numeric).nonzero()[0].tolist():
            j, row = fields[i] - len(schema.numbers), owners[i]
            known, code, cells = (
                schema.categories[j].values,
                batch.codes[row, j],
                batch.spellings[j],
            )
            values[i] = to_text(cells.values[cells.index[row]]) if code == UNSEEN else known[code]
            usual[i] = known[int(expected[i])]

        shares = reasons.share[at, place].astype(np.float64).round(3).tolist()
        causes = list(map(Cause, _look_up(schema.names, fields), values, usual, shares))
        ends = np.bincount(at, minlength=len(rows)).cumsum().tolist()
        return [causes[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _look_up(names: Sequence[str], index: Ints) -> list[str]:
    return list(map(names.__getitem__, index.tolist()))


def _significant(values: Floats) -> Floats:
    """Six significant digits: an expected value is an estimate, and reads better as one."""
    places = 5 - np.floor(np.log10(np.abs(values).clip(1e-15, 1e5)))
    return np.rint(values * 10.0**places) / 10.0**places


def _plain(column: Any) -> list[Any]:
    """Values that JSON can hold: numbers and booleans as they are, and all else as text."""
    cells = as_cells(column).compact()
    kept = (float, int, bool)
    values = [value if type(value) in kept else to_text(value) for value in cells.values]
    return [values[i] for i in cells.index.tolist()]
