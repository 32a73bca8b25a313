"""A model's fields and clusters, in plain words and the user's units."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from outlane.arrays import Floats
from outlane.fields.schema import Category, Number
from outlane.model import Model
from outlane_connectors.report.wording import number, percent

_MOST_TRAITS = 3
_MOST_VALUES = 5
# A field that tells a cluster from the rest less well than this is not worth a mention.
_LEAST_CONTRAST = 0.2


class Cluster(NamedTuple):
    share: float  # of the training rows
    traits: list[str]  # the most telling first


def describe_fields(model: Model) -> Iterator[tuple[str, str]]:
    """Each field's name, and what it holds."""
    ranges = _in_user_units(model, model.explainer.profiles.ranges)
    for field, (low, middle, high) in zip(model.schema.numbers, ranges.T, strict=True):
        if low == high:
            usual = f"nearly always {number(middle)}"
        else:
            usual = f"mostly {number(low)} to {number(high)}, median {number(middle)}"
        kind = "number on a log scale" if field.log_unit else "number"
        kind = "counter, as its rate in a second" if field.counter else kind
        yield field.name, f"{kind}, {usual}{_gaps(field)}"
    for category in model.schema.categories:
        values = ", ".join(category.values[:_MOST_VALUES])
        others = len(category.values) - _MOST_VALUES
        more = f" and {others:,} more" if others > 0 else ""
        yield category.name, f"category: {values}{more}{_gaps(category)}"


def describe_clusters(model: Model) -> list[Cluster]:
    """In the order of the verdicts' `cluster`."""
    shares = model.scorer.shares.tolist()
    return [Cluster(share, _traits(model, index)) for index, share in enumerate(shares)]


def _traits(model: Model, cluster: int) -> list[str]:
    profiles, schema = model.explainer.profiles, model.schema
    if cluster >= len(profiles.contrast):
        return []
    columns = np.delete(
        np.arange(profiles.contrast.shape[1]), np.s_[len(schema.numbers) : len(model.columns)]
    )
    traits = np.stack([profiles.typical[cluster], profiles.elsewhere[cluster]])[:, columns]
    traits[:, : len(schema.numbers)] = _in_user_units(model, traits)
    contrast = profiles.contrast[cluster, columns]
    return [
        _trait(schema.fields[j], contrast[j], *traits[:, j])
        for j in np.argsort(-np.abs(contrast), kind="stable")[:_MOST_TRAITS]
        if abs(contrast[j]) >= _LEAST_CONTRAST
    ]


def _trait(field: Number | Category, contrast: float, typical: float, elsewhere: float) -> str:
    if isinstance(field, Category):
        shares = f"{percent(elsewhere + contrast)}, against {percent(elsewhere)}"
        return f"{field.name} is {field.values[int(typical)]} ({shares})"
    level = "high" if contrast > 0 else "low"
    return f"{field.name} is {level} ({number(typical)}, against {number(elsewhere)})"


def _in_user_units(model: Model, rows: Floats) -> Floats:
    """The leading columns, which are the numeric fields."""
    numbers = rows[:, : len(model.schema.numbers)]
    return model.schema.to_user_units(numbers, np.indices(numbers.shape)[1])


def _gaps(field: Number | Category) -> str:
    return "" if field.required else "; sometimes missing"
