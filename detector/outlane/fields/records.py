"""Tables from records that are Python mappings, however they were decoded."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from outlane.errors import InputError
from outlane.fields.columns import as_floats, column_of
from outlane.fields.source import Reason, Reject, Source
from outlane.fields.table import Kind, Table, Wanted
from outlane.fields.values import printable, show

MAX_DEPTH = 64
# Each field of an object repeats its dotted name, so objects with longer ones are passed over.
MAX_PREFIX = 500
# Far past the limit on modelled fields: objects keyed by an ID have a new name in each record.
MAX_NAMES = 10_000

_SCALARS = frozenset({float, int, str, bool, type(None)})
_ARRAYS = (list, tuple, set, np.ndarray)


def table_from_records(
    records: Iterable[object], source: Source, positions: Iterable[int], wanted: Wanted = None
) -> Table:
    flats, kept, rejects = [], [], []
    for position, record in zip(positions, records, strict=True):
        if not isinstance(record, dict | Mapping):
            detail = f"{show(record)} is not an object"
            rejects.append(Reject(position, Reason.NOT_AN_OBJECT, detail))
            continue
        try:
            flats.append(flatten(record))
            kept.append(position)
        except RecursionError:
            detail = f"it is nested more than {MAX_DEPTH} levels deep"
            rejects.append(Reject(position, Reason.TOO_DEEP, detail))

    table = Table(source, np.array(kept, np.int64), rejects=rejects)
    if wanted is None:
        for name in _all_names(flats):
            values = [flat.get(name) for flat in flats]
            table.columns[printable(name)] = column_of(values, exact=any(map(_is_long, values)))
        return table
    table.held = dict(zip(kept, flats, strict=True))
    numbers = tuple(name for name, kind in wanted.items() if kind is Kind.NUMBER)
    cells = list(chain.from_iterable(map(flat.get, numbers) for flat in flats))
    if (matrix := as_floats(cells)) is not None:
        table.names, table.matrix = numbers, matrix.reshape(len(flats), len(numbers))
    for name in wanted.keys() - table.names:
        table.columns[name] = column_of(
            [flat.get(name) for flat in flats], wanted[name] is Kind.TEXT
        )
    return table


def flatten(record: Mapping[Any, Any]) -> Mapping[str, Any]:
    """Give nested fields dotted names, and arrays their length.

    Raise RecursionError past MAX_DEPTH levels.
    """
    if _SCALARS.issuperset(map(type, record.values())) and {str}.issuperset(map(type, record)):
        return record
    flat: dict[str, Any] = {}
    _flatten_into(flat, record, "", 1)
    return flat


def _flatten_into(flat: dict[str, Any], record: Mapping[Any, Any], prefix: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    for name, value in record.items():
        if type(value) in _SCALARS:
            flat[f"{prefix}{name}"] = value
        elif isinstance(value, dict | Mapping):
            if len(inner := f"{prefix}{name}.") <= MAX_PREFIX:
                _flatten_into(flat, value, inner, depth + 1)
        elif isinstance(value, _ARRAYS):
            flat[f"{prefix}{name}"] = len(value)
        else:
            flat[f"{prefix}{name}"] = value.item() if isinstance(value, np.generic) else value


def _all_names(flats: Iterable[Mapping[str, Any]]) -> Iterable[str]:
    names: dict[str, Any] = {}
    for flat in flats:
        names.update(flat)
        check_width(len(names))
    return names


def check_width(names: int) -> None:
    if names > MAX_NAMES:
        raise InputError(
            f"The records have more than {MAX_NAMES:,} different fields, and a model takes at "
            "most 2,000; remove the ones that it does not need."
        )


def _is_long(value: object) -> bool:
    return type(value) is int and abs(value) > 2**53
