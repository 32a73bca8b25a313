"""Beside each number's z, the mean of its key's last few, so that a slight shift adds up.

The mean falls with the latest values, and starts again when a key comes back from far out.
A recovery would otherwise go on alerting.

>>> rows = Rows(np.c_[[1.0, 1, *[9] * 7, 0]], np.zeros((10, 0), np.int32), None, np.zeros(10))
>>> rows.joins[:], out = True, np.empty((10, 1))
>>> Means(span=3).advance(rows, {"means": np.zeros((1, 1), MEAN)}, out)
>>> out.ravel().round(1).tolist()
[0.5, 0.8, 1.9, 2.4, 2.7, 2.9, 2.9, 3.0, 3.0, 0.0]
"""

from typing import Any, ClassVar, Self

import numpy as np

from outlane.arrays import Flags, Floats, Ints
from outlane.baselines.expecting import MOST_COURSES
from outlane.baselines.levels import WILD, clip
from outlane.features.feature import Feature
from outlane.fields.schema import Schema
from outlane.native.compiled import bind, kernel
from outlane.native.layout import CStructs
from outlane.rows import Call, Rows
from outlane.state.state import Kept, Keyed

SPAN = 64
# In spreads: the most that one z counts for, and how far inside the recent ones it is a recovery.
_MOST, _BACK = 3.0, 3.5
# The weight in a faster mean, and how far the slow one may lie past it: twice its deviation.
_FAST, _LEAD = 0.25, 0.75
MEAN = np.dtype([("slow", "<f4"), ("fast", "<f4")])


class Means(Feature, frozen=True):
    span: int

    kept: ClassVar = {"means": Kept(MEAN, portable=True, by_field=True, cells=MOST_COURSES)}

    def __post_init__(self) -> None:
        if not 1 < self.span <= SPAN:
            raise ValueError(f"the means' span is {self.span}")

    @classmethod
    def fit(cls, schema: Schema, rows: Rows, normal: Flags) -> Self | None:
        """The span is what half of the rows have behind them, so that training sees full means."""
        lengths = np.bincount(rows.slots)[int(rows.keys is not None) :]
        span = sum(
            2 * np.maximum(lengths - age, 0).sum() >= len(rows) for age in range(1, SPAN + 1)
        )
        return cls(int(span)) if span > 1 else None

    def columns(self, schema: Schema) -> dict[str, str]:
        return {f"mean of {field.name}": field.name for field in schema.numbers}

    def advance(self, rows: Rows, kept: Keyed, out: Floats) -> None:
        _advance(*self._arguments(rows, kept, out))

    def shortcut(self, row: Rows, kept: Keyed, out: Floats) -> list[Call]:
        return [bind(_advance, *self._arguments(row, kept, out))]

    def _arguments(self, rows: Rows, kept: Keyed, out: Floats) -> tuple[Any, ...]:
        given = rows.values, rows.slots, rows.new, rows.joins
        return *given, 2 / (self.span + 1), kept["means"], out


@kernel
def _advance(
    values: Floats,
    slots: Ints,
    new: Flags,
    joins: Flags,
    weight: float,
    kept: CStructs,
    out: Floats,
) -> None:
    for i, slot in enumerate(slots):
        held = slot < len(kept)
        for j in range(out.shape[1]):
            z, mean, recent = values[i, j], 0.0, 0.0
            if held and not new[i]:
                mean, recent = kept[slot, j].slow, kept[slot, j].fast
            if z == z:
                if abs(z) < abs(recent) - _BACK:
                    mean = recent = 0.0
                recent += _FAST * (clip(z, WILD) - recent)
                mean += weight * (clip(z, _MOST) - mean)
                mean = min(max(mean, min(recent - _LEAD, 0.0)), max(recent + _LEAD, 0.0))
            out[i, j] = mean if z == z else np.nan
            if held and joins[i]:
                kept[slot, j].slow, kept[slot, j].fast = mean, recent
