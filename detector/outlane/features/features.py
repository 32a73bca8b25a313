"""A model's features together. Nothing else knows which columns there are, or in what order."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from outlane.arrays import Floats, Ints
from outlane.errors import InputError
from outlane.features import averages  # noqa: F401 (a stored model names it)
from outlane.features.feature import Feature, feature_named
from outlane.features.means import Means
from outlane.fields.schema import Schema
from outlane.rows import Call, Rows, Stage
from outlane.state.state import State
from outlane.storage.plain import convert

# What a model with a key, a time or an order is fitted with. A new feature goes here.
CONTEXT: tuple[type[Feature], ...] = (Means,)


class Features:
    """The numeric fields come first among a row's values, and then each feature's columns."""

    def __init__(self, features: Iterable[Feature] = ()) -> None:
        self._features = {type(feature).__name__: feature for feature in features}

    def __iter__(self) -> Iterator[Feature]:
        return iter(self._features.values())

    def __len__(self) -> int:
        return len(self._features)

    def to_plain(self) -> dict[str, Feature]:
        return self._features

    @classmethod
    def from_plain(cls, plain: object) -> Self:
        named = convert(plain, dict[str, Any])
        return cls(convert(fields, feature_named(name)) for name, fields in named.items())


class Columns:
    """Where each feature's columns lie among the values."""

    def __init__(self, schema: Schema, features: Features | tuple[()] = ()) -> None:
        self.numbers = len(schema.numbers)
        each = [feature.columns(schema) for feature in features]
        bounds = accumulate(map(len, each), initial=self.numbers)
        self.spans = [(f, slice(*span)) for f, span in zip(features, pairwise(bounds), strict=True)]
        places = {field.name: j for j, field in enumerate(schema.numbers)}
        for name in {field for columns in each for field in columns.values()} - places.keys():
            raise InputError(f"A feature's column is about {name!r}, which is no numeric field.")
        #: The numeric field that each of the features' columns is about, and each value.
        self.sources: Ints = np.array([places[f] for c in each for f in c.values()], np.int64)
        self.field_of: Ints = np.append(np.arange(self.numbers), self.sources)

    def __len__(self) -> int:
        return len(self.field_of)

    def for_reasons(self, values: Floats) -> Floats:
        numbers = values[:, : self.numbers]
        parts = [feature.for_reasons(numbers, values[:, span]) for feature, span in self.spans]
        return np.hstack([numbers, *parts]) if parts else values


class AddFeatures(Stage):
    def __init__(self, state: State, columns: Columns) -> None:
        self._width = len(columns)
        self._parts = [
            (feature, state.keyed(type(feature).__name__, feature.kept, feature.version), span)
            for feature, span in columns.spans
        ]

    def advance(self, rows: Rows) -> None:
        if self._parts:
            numbers, rows.values = rows.values, np.empty((len(rows), self._width))
            rows.values[:, : numbers.shape[1]] = numbers
        for feature, kept, span in self._parts:
            if feature.advance(rows, kept, rows.values[:, span]) is not None:  # type: ignore[func-returns-value]
                raise TypeError("a feature must write its columns into `out`, not return them")

    def shortcut(self, row: Rows) -> list[Call] | None:
        calls = []
        for feature, kept, span in self._parts:
            if (own := feature.shortcut(row, kept, row.values[:, span])) is None:
                return None
            calls += own
        return calls
