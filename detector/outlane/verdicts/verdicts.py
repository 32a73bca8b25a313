"""What was decided for a batch, and the messages that say so."""

import sys
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from outlane.arrays import UNSEEN, Floats, Ints
from outlane.decision.policy import Policy
from outlane.explanation.explainer import NO_REASONS, Reasons
from outlane.fields.batch import Batch
from outlane.fields.columns import Cells, as_cells
from outlane.fields.times import format_times
from outlane.fields.values import to_text
from outlane.model import Model
from outlane.rows import Rows
from outlane.verdicts.columns import Dicts, Lists, Nested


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
    rows: Rows
    action: Ints  # index into policy.actions; 0 is `ignore`
    model: Model
    policy: Policy
    incidents: list[Any] = field(default_factory=list)

    @property
    def score(self) -> Floats:
        return self.rows.evidence.score

    @property
    def p_value(self) -> Floats:
        return self.rows.evidence.p_value

    @property
    def cluster(self) -> Ints:
        return self.rows.scores.cluster

    @property
    def margin(self) -> Floats:
        return self.rows.scores.margin

    @cached_property
    def alerts(self) -> Ints:
        """The rows whose action publishes an alert."""
        return self.action.nonzero()[0]

    def messages(self, rows: Ints | None = None, group: str | None = None) -> list[Alert]:
        """The verdicts of some rows; by default, of the alerts."""
        rows = self.alerts if rows is None else rows
        if not len(rows):
            return []
        columns = [
            _causes(column) if isinstance(column, Lists) else column.tolist()
            for column in self.columns(rows).columns.values()
        ]
        groups = repeat(msgspec.UNSET if group is None else group)
        return list(map(Alert, self.batch.ids(rows), groups, self.batch.locations(rows), *columns))

    def columns(self, rows: Ints) -> Dicts:
        """The verdicts of some rows, in the order of `Alert`'s fields."""
        batch, actions, action = self.batch, self.policy.actions, self.action[rows]
        assessment, nothing = (
            self.policy.assess(self.rows.evidence, rows),
            Cells.repeat(None, len(rows)),
        )
        because, counts = self._because(rows[action > 0]), np.zeros(len(rows), np.int64)
        counts[action > 0] = because.counts
        times = None if batch.times is None else np.array(format_times(batch.times[rows]), object)
        columns: dict[str, Nested] = {
            "time": nothing if times is None else times,
            "key": nothing if batch.keys is None else batch.keys[rows],
            "model": Cells.repeat(self.model.id, len(rows)),
            "score": self.score[rows],
            "p_value": self.p_value[rows],
            "cluster": self.cluster[rows],
            "margin": self.margin[rows],
            "action": Cells(actions, action),
            "class": Cells(self.policy.states, assessment.state),
            "probability": assessment.probability,
            "expected_cost": Dicts(dict(zip(actions, assessment.expected_cost.T, strict=True))),
            "because": Lists(because.items, counts),
        }
        if batch.included:
            columns["fields"] = Dicts({k: _plain(v[rows]) for k, v in batch.included.items()})
        return Dicts(columns)

    def reasons(self, rows: Ints) -> Reasons:
        """A number's expected value is in the model's units, for the row's key and time."""
        reasons, model = (
            self.model.explain(self.rows.values[rows], self.rows.codes[rows]),
            self.model,
        )
        if self.rows.origins.size:
            at = ((reasons.field >= 0) & (reasons.field < len(model.schema.numbers))).nonzero()
            cells = rows[at[0]], reasons.field[at]
            expected = self.rows.origins[cells] + self.rows.scales[cells] * reasons.expected[at]
            positive = model.baselines.positive[cells[1]] if model.baselines else False
            positive = positive & (self.rows.numbers[cells] > 0)  # or it would expect what it saw
            reasons.expected[at] = np.where(positive, expected.clip(0), expected)
        return reasons

    def causes(self, rows: Ints) -> list[list[Cause]]:
        """For each row, the fields that drove its score, the largest share first."""
        return _causes(self._because(rows)) if len(rows) else []

    def _because(self, rows: Ints) -> Lists:
        schema = self.model.schema
        reasons = self.reasons(rows) if len(rows) else NO_REASONS
        found = reasons.field >= 0
        at, fields = found.nonzero()[0], reasons.field[found]
        expected = schema.to_user_units(reasons.expected[found], fields)

        owners, numeric = rows[at], fields < len(schema.numbers)
        seen, steps = np.zeros((2, len(fields)))
        steps[numeric] = schema.steps[fields[numeric]]
        seen[numeric] = self.rows.seen[owners[numeric], fields[numeric]]
        kind = object if schema.categories else float
        values = seen.clip(-sys.float_info.max, sys.float_info.max).astype(kind)  # for JSON
        usual = _rounded(expected, steps, seen).astype(kind)
        for index in set(fields[~numeric].tolist()):
            (places,) = (fields == index).nonzero()
            j = index - len(schema.numbers)
            values[places] = self._categories(j, owners[places])
            known = np.array(schema.categories[j].values, object)
            usual[places] = known[expected[places].astype(int)]

        items: dict[str, Nested] = {
            "field": Cells(schema.names, fields),
            "value": values,
            "expected": usual,
            "share": reasons.share[found].round(3),
        }
        return Lists(Dicts(items), np.bincount(at, minlength=len(rows)))

    def _categories(self, j: int, rows: Ints) -> list[str | None]:
        """A category's values, spelled as in training if it has a name for them alone."""
        category, codes = self.model.schema.categories[j], self.batch.codes[rows, j].tolist()
        known, unnamed = category.values, {UNSEEN, *(category.code(p.name) for p in category.pools)}
        pairs = zip(codes, self.batch.spellings[j][rows].tolist(), strict=True)
        return [to_text(given) if code in unnamed else known[code] for code, given in pairs]


def _causes(because: Lists) -> list[list[Cause]]:
    return because.split(list(map(Cause, *because.items.lists())))


def _rounded(expected: Floats, steps: Floats, seen: Floats) -> Floats:
    """An estimate reads better with six significant digits, and no more decimals than its field.

    It stays as it is where that would make it the value seen.
    """
    six = 10.0 ** (5 - np.floor(np.log10(np.abs(expected).clip(1e-15, 1e5))))
    steps = np.where((steps > 0) & (steps < six), steps, six)
    rounded = np.rint(expected * steps) / steps + 0.0  # Never -0.
    return np.where(rounded == seen, expected, rounded)


def _plain(column: Any) -> Cells:
    """Values that JSON can hold: numbers and booleans as they are, and all else as text."""
    cells = as_cells(column).compact()
    kept = (float, int, bool)
    values = [value if type(value) in kept else to_text(value) for value in cells.values]
    return Cells(values, cells.index)
