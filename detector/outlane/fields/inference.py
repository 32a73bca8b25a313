"""Working out a schema from the training rows."""

from collections import Counter
from typing import Any

import numpy as np

from outlane.arrays import Flags, Floats, Ints
from outlane.errors import InputError
from outlane.fields.choices import Choices
from outlane.fields.columns import Cells, Column, as_cells, as_texts
from outlane.fields.names import ADDED
from outlane.fields.reader import convert
from outlane.fields.recognition import MAX_VALUES, why_not_category, why_not_number
from outlane.fields.schema import MAX_FIELDS, Category, Number, Schema
from outlane.fields.table import Table
from outlane.fields.times import DateOrder, date_order, looks_like_days, looks_like_time
from outlane.fields.values import fold, to_number

_SECONDS_A_YEAR = 365 * 86_400


def infer_schema(table: Table, choices: Choices, normal: Flags | None = None) -> Schema:
    """What each column is, given resolved choices.

    Its kind is judged on all rows, but only the `normal` ones say which values are usual.
    """
    normal = np.ones(len(table), np.bool_) if normal is None else normal
    keys = as_texts(table.column(choices.key)) if choices.key else None
    columns = [name for name in table.header if name not in ADDED or name in choices.category]
    left_out, fields = choices.roles(), list[Number | Category]()
    for name in columns:
        if name not in left_out:
            field = _infer(name, table.column(name), choices, normal, keys)
            if isinstance(field, str):
                left_out[name] = field
            else:
                fields.append(field)
        if len(fields) > MAX_FIELDS:
            raise InputError(f"A model takes at most {MAX_FIELDS:,} fields; leave some out.")
    if not fields:
        why = "; ".join(f"{name!r} is {reason}" for name, reason in list(left_out.items())[:10])
        raise InputError(
            f"No column is left to train on ({why or 'the data has none'}); "
            "keep one with --number or --category."
        )
    times = table.column(choices.time or "")
    return Schema(
        tuple(field for field in fields if isinstance(field, Number)),
        tuple(field for field in fields if isinstance(field, Category)),
        columns=tuple(columns),
        left_out={name: left_out[name] for name in columns if name in left_out},
        key=choices.key,
        time=choices.time,
        date_order=choices.date_order or _date_order(times),
        elapsed=_is_elapsed(times),
        where=dict(choices.where),
    )


def _infer(
    name: str, column: Column, choices: Choices, normal: Flags, keys: Cells | None
) -> Number | Category | str:
    """The field, or the reason to leave the column out."""
    if name in choices.category:
        return _category(name, column, normal, asked=True)
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return "a timestamp"
    asked = name in choices.number or name in choices.log
    if not asked and isinstance(column, Cells):
        sample = [value for value in column.values[:200] if value is not None]
        if sum(map(looks_like_time, sample)) > len(sample) / 2:
            return "a timestamp"
        if not _is_numeric(column):
            return _category(name, column, normal, asked=False)
    values, _ = convert(column, to_number)
    if asked and np.isnan(values).all():
        raise InputError(
            f"{name!r} holds no plain numbers; remove their units, or the option for it."
        )
    reason = None if asked else why_not_number(name, values, keys)
    return reason or _number(name, values[normal], log=name in choices.log)


def _is_numeric(cells: Cells) -> bool:
    """Nearly all numbers, or mostly numbers and too varied for a category."""
    kinds = np.fromiter(map(_kind, cells.values), np.int64, len(cells.values))
    _, numbers, texts = np.bincount(kinds, cells.counts(), 3)
    varied = (kinds == 1).sum() > 20
    return bool(numbers > texts and (texts <= max(numbers / 9, 2) or varied))


def _kind(value: Any) -> int:
    """0 for missing, 1 for a number and 2 for anything else."""
    try:
        return int(not np.isnan(to_number(value)))
    except ValueError:
        return 2


def _number(name: str, values: Floats, log: bool) -> Number | str:
    known = values[~np.isnan(values)]
    if not len(known):
        return "empty"
    unit = None
    if log:
        sizes = np.abs(known[np.isfinite(known) & (known != 0)])
        unit = float(np.quantile(sizes, 0.01)) if len(sizes) else 1.0
    flag = bool(((known == 0) | (known == 1)).all())
    return Number(name, required=len(known) == len(values), flag=flag, log_unit=unit)


def _category(name: str, column: Column, normal: Flags, asked: bool) -> Category | str:
    texts = as_texts(column)[normal]
    values, counts = tally(texts)
    if not values:
        return "empty"
    reason = None if asked else why_not_category(name, values, counts)
    return reason or Category(name, tuple(values[:MAX_VALUES]), bool(counts.sum() == len(texts)))


def tally(texts: Cells) -> tuple[list[str], Ints]:
    """Distinct texts, the commonest first, each in its commonest letter case, and their counts."""
    pairs = zip(texts.counts().tolist(), texts.values, strict=True)
    spelling, totals = dict[str, str](), Counter[str]()
    for count, text in sorted((-count, text) for count, text in pairs if count and text):
        spelling.setdefault(fold(text), text)
        totals[fold(text)] -= count
    ranked = sorted(totals, key=lambda folded: (-totals[folded], folded))
    return [spelling[folded] for folded in ranked], np.array([totals[f] for f in ranked], np.int64)


def _date_order(column: Column) -> DateOrder | None:
    texts = as_cells(column).values if isinstance(column, Cells) else ()
    orders = Counter(date_order(text) for text in texts if isinstance(text, str))
    return next((order for order, _ in orders.most_common() if order), None)


def _is_elapsed(column: Column) -> bool:
    some = as_cells(column[:: len(column) // 1000 + 1]).compact()
    times, _ = convert(some, to_number)
    return bool(((times < _SECONDS_A_YEAR) & ~looks_like_days(times)).mean() > 0.05)
