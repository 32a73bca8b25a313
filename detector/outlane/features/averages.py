"""The context of a model of format 1. Beside each number, it says where its key has lately been.

    column = average − slope · x

That is the part of the key's past which x itself does not tell. The average is the plain mean of
the key's first `span` values, and from then on exponential with weight 2 / (span + 1), which keeps
its variance exactly the same. Until then the column is missing, so a new key is judged on its
fields alone and not on a guess. Wild values stay out of the average.
"""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Flags, Floats, Ints, check_shapes
from outlane.features.feature import Feature
from outlane.fields.schema import Schema
from outlane.native.compiled import bind, kernel, step
from outlane.rows import Call, Rows
from outlane.state.order import PATIENCE
from outlane.state.state import Kept, Keyed

Counts = NDArray[np.uint8]

SPAN = 16
# An average of fewer values cannot tell that another is wild.
_SURE = 4
_HUGE = 1e150

_CENTRE, _BOUND, _REACH, _SLOPE = range(4)


class Averages(Feature, frozen=True):
    span: int
    centre: Floats
    bound: Floats  # how far from the centre an average may lie, and still be trusted
    reach: Floats  # how far from the average a value is wild
    slope: Floats

    kept: ClassVar = {
        "average": Kept(portable=True, by_field=True),
        "age": Kept(np.uint8, portable=True, by_field=True),  # values in it, up to the span
        "wild": Kept(np.uint8, portable=True, by_field=True),  # values in a row left out of it
    }

    def __post_init__(self) -> None:
        check_shapes(**{name: (getattr(self, name), "d") for name in self.__struct_fields__[1:]})
        if not 0 < self.span <= SPAN:
            raise ValueError(f"the averages' span is {self.span}")

    def columns(self, schema: Schema) -> dict[str, str]:
        pairs = zip(schema.numbers, self.centre, strict=True)
        return {f"average of {field.name}": field.name for field, _ in pairs}

    def advance(self, rows: Rows, kept: Keyed, out: Floats) -> None:
        _advance(*self._arguments(rows, kept, out))

    def shortcut(self, row: Rows, kept: Keyed, out: Floats) -> list[Call]:
        return [bind(_advance, *self._arguments(row, kept, out))]

    def for_reasons(self, numbers: Floats, columns: Floats) -> Floats:
        """The plain averages. Beside a vast value, the average has been rounded away."""
        return columns + self.slope * np.where(np.abs(numbers) < 1e15, numbers, np.nan)

    @cached_property
    def _settings(self) -> Floats:
        return np.array([self.centre, self.bound, self.reach, self.slope])

    def _arguments(self, rows: Rows, kept: Keyed, out: Floats) -> tuple[Any, ...]:
        given = rows.values[:, : out.shape[1]], rows.slots, rows.new, rows.joins
        return *given, self._settings, self.span, *kept.values(), out


@kernel
def _advance(
    numbers: Floats,
    slots: Ints,
    new: Flags,
    joins: Flags,
    settings: Floats,
    span: int,
    averages: Floats,
    ages: Counts,
    wilds: Counts,
    out: Floats,
) -> None:
    for i, slot in enumerate(slots):
        past = averages[slot], ages[slot], wilds[slot]
        _advance_row(numbers[i], new[i], joins[i], settings, span, past, out[i])


@step
def _advance_row(
    numbers: Floats,
    new: bool,
    joins: bool,
    settings: Floats,
    span: int,
    past: tuple[Floats, Counts, Counts],
    out: Floats,
) -> None:
    averages, ages, wilds = past
    for j in range(len(numbers)):
        out[j] = np.nan
        if new:
            ages[j] = 0
        if np.isnan(numbers[j]):
            continue
        x = max(-_HUGE, min(numbers[j], _HUGE))
        average, age = averages[j], ages[j]
        wild = age == 0 or abs(x - average) > settings[_REACH, j]
        # An average is not trusted over a value if it is young, or is itself out of bounds.
        afresh = wild and (
            age < min(_SURE, span) or abs(average - settings[_CENTRE, j]) > settings[_BOUND, j]
        )
        if not afresh and (wild or age >= span):
            out[j] = average - settings[_SLOPE, j] * x
        if not joins:
            continue
        if not wild:
            weight = 1 / (age + 1) if age < span else 2 / (span + 1)
            averages[j] = average + weight * (x - average)
            ages[j], wilds[j] = min(age + 1, span), 0
        elif afresh or wilds[j] == PATIENCE - 1:
            averages[j], ages[j], wilds[j] = x, 1, 0
        else:
            wilds[j] += 1
