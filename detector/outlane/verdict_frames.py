"""Verdicts as the caller's kind of frame."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from outlane.fields.frames import library_of
from outlane.verdicts import Verdicts


def verdict_frame(parts: Iterable[Verdicts], like: Any, first: int = 0) -> Any:
    """A row for each record read. An array gives a structured array, and a list a list of dicts.

    `first` is the position of the first row of `like`.
    """
    pieces, positions = [], []
    for part in parts:
        pieces.append(part.columns(np.arange(len(part.batch))))
        positions.append(part.batch.positions - first)
    columns = {name: _join([piece[name] for piece in pieces]) for name in pieces[0]}
    columns["because"] = msgspec.to_builtins(columns["because"])

    match library_of(like):
        case "pandas":
            import pandas

            return pandas.DataFrame(columns, like.index[np.concatenate(positions)])
        case "polars":
            return _polars_frame(columns, part)
        case "pyarrow":
            return _polars_frame(columns, part).to_arrow()
        case "numpy":
            arrays = [_array(column) for column in columns.values()]
            return np.rec.fromarrays(
                arrays, [(n, a.dtype) for n, a in zip(columns, arrays, strict=True)]
            )
    lists = [c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _join(pieces: list[Any]) -> Any:
    is_array = isinstance(pieces[0], np.ndarray)
    return np.concatenate(pieces) if is_array else list(chain.from_iterable(pieces))


def _array(column: Any) -> Any:
    return column if isinstance(column, np.ndarray) else np.fromiter(column, object, len(column))


def _polars_frame(columns: dict[str, Any], verdicts: Verdicts) -> Any:
    """A typed column cannot mix numbers and text, so with categories each cause holds text."""
    import polars as pl

    value = pl.String if verdicts.model.schema.categories else pl.Float64
    cause = pl.Struct({"field": pl.String, "value": value, "expected": value, "share": pl.Float64})
    types: dict[str, Any] = dict.fromkeys(("time", "key", "model", "action", "class"), pl.String)
    types["expected_cost"] = pl.Struct(dict.fromkeys(verdicts.policy.actions, pl.Float64))
    # Polars is slow to convert each list, so all empty ones are copies of one.
    filled = np.fromiter(map(bool, columns["because"]), np.bool_)
    lists = pl.Series([[], *filter(None, columns["because"])], dtype=pl.List(cause), strict=False)
    because = lists.gather(filled.cumsum() * filled)
    return pl.DataFrame(columns | {"because": because}, schema_overrides=types, strict=False)
