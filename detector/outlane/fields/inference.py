"""Working out a schema from the training rows."""

from collections import Counter
from typing import Any

import numpy as np

from outlane.arrays import Flags, Floats, Ints
from outlane.errors import InputError
from outlane.fields.choices import Choices
from outlane.fields.codes import are_known_codes, are_named_codes, are_ports, is_named_as_port
from outlane.fields.columns import Cells, Column, as_texts, convert
from outlane.fields.names import option
from outlane.fields.ports import pool_ports, port_number
from outlane.fields.recognition import (
    GUESSES,
    are_codes,
    is_placeholder,
    is_total,
    why_not_category,
    why_not_number,
    words,
)
from outlane.fields.schema import (
    MAX_DECIMALS,
    MAX_FIELDS,
    MAX_VALUES,
    Category,
    Number,
    Pool,
    Schema,
)
from outlane.fields.table import Table
from outlane.fields.times import infer_order, looks_like_days, looks_like_time, some_cells
from outlane.fields.values import fold, to_number, to_text

_SECONDS_A_YEAR = 365 * 86_400


def infer_schema(
    table: Table, choices: Choices, normal: Flags | None = None, before: Schema | None = None
) -> Schema:
    """What each column is, given resolved choices.

    Its kind is judged on all rows, but only the `normal` ones say which values are usual. A field
    of the schema that it had `before` stays a number or a category, whatever these rows suggest.
    """
    earlier = {field.name: field for field in before.fields} if before else {}
    normal = np.ones(len(table), np.bool_) if normal is None else normal
    keys = as_texts(table.column(choices.key)) if choices.key else None
    columns = list(dict.fromkeys([*table.own_header, *choices.category]))
    left_out, fields = choices.roles(), list[Number | Category]()
    for name in columns:
        if name not in left_out:
            field = _infer(name, table.column(name), choices, normal, keys, earlier.get(name))
            if isinstance(field, str):
                left_out[name] = field
            else:
                fields.append(field)
        if len(fields) > MAX_FIELDS:
            raise InputError(f"A model takes at most {MAX_FIELDS:,} fields; --ignore some.")
    if not fields:
        raise _nothing_left(table, left_out)
    times = table.column(choices.time or "")
    return Schema(
        tuple(field for field in fields if isinstance(field, Number)),
        tuple(field for field in fields if isinstance(field, Category)),
        columns=tuple(columns),
        left_out={name: left_out[name] for name in columns if name in left_out},
        key=choices.key,
        time=choices.time,
        date_order=choices.date_order or infer_order(times),
        elapsed=_is_elapsed(times),
        where=dict(choices.where),
        explode=choices.explode,
    )


def _nothing_left(table: Table, left_out: dict[str, str]) -> InputError:
    why = "; ".join(f"{name!r} is {reason}" for name, reason in list(left_out.items())[:10])
    remedy = "give data with a column of numbers or categories"
    if guessed := [name for name, reason in left_out.items() if reason in GUESSES]:
        column = table.column(guessed[0])
        flag = "--category" if isinstance(column, Cells) and not _is_numeric(column) else "--number"
        remedy = f"to model one all the same, give {option(flag, guessed[0])}"
    return InputError(f"No column is left to train on ({why or 'the data has none'}); {remedy}.")


def _infer(
    name: str,
    column: Column,
    choices: Choices,
    normal: Flags,
    keys: Cells | None,
    earlier: Number | Category | None,
) -> Number | Category | str:
    """The field, or the reason to leave the column out."""
    if name in choices.category or isinstance(earlier, Category):
        return _category(name, column, normal, certain=True)
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return "a timestamp"
    asked = name in choices.amounts
    if not asked and isinstance(column, Cells):
        sample = [value for value in column.values[:200] if value is not None]
        if sum(map(looks_like_time, sample)) > len(sample) / 2:
            return "a timestamp"
        if not earlier and not _is_numeric(column):
            return _category(name, column, normal, certain=False)
    values, odd = convert(column, to_number)
    if odd and np.isin(values[~np.isnan(values)], (0, 1)).all():  # A flag may be false and true.
        values, _ = convert(column, Number(name, flag=True).read)
    if asked and np.isnan(values).all():
        raise InputError(
            f"{name!r} holds no plain numbers; remove their units, or the option for it."
        )
    if choices.time and name not in choices.number:
        known = earlier.counter if isinstance(earlier, Number) else None
        if name in choices.counter or known or (known is None and is_total(name, values, keys)):
            number = _number(name, values[normal], log=False)
            return number if isinstance(number, str) else _as_counter(number)
    codes = not asked and not earlier and _are_codes(name, values[~np.isnan(values)])
    if codes and is_named_as_port(name):  # Ports may seldom repeat, or rise, and yet be no IDs.
        return _category(name, column, normal, certain=True)
    if not asked and (reason := why_not_number(name, values, keys, timed=bool(choices.time))):
        return reason
    if codes:
        return _category(name, column, normal, certain=False)
    return _number(name, values[normal], log=name in choices.log)


def _are_codes(name: str, values: Floats) -> bool:
    """A flag reads as well as a number, and the columns of a bare array are all measurements."""
    if not words(name) or np.isin(values, (0, 1)).all() or (values != np.rint(values)).any():
        return False
    return are_named_codes(name, values) or are_known_codes(values)


def _is_numeric(cells: Cells) -> bool:
    """Mostly numbers, and not codes that happen to look like them."""
    kinds = np.fromiter(map(_kind, cells.values), np.int64, len(cells.values))
    if not (kinds == 1).any():
        return False
    counts, others = cells.counts(), Counter[str]()
    for i in np.flatnonzero(kinds == 2).tolist():
        if not is_placeholder(text := to_text(cells.values[i]) or ""):
            others[text] += counts[i]
    numerals = [cells.values[i] for i in np.flatnonzero(kinds == 1).tolist()]
    return bool(counts[kinds == 1].sum() > others.total()) and not are_codes(numerals, others)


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
    return Number(
        name,
        required=len(known) == len(values),
        flag=flag,
        log_unit=unit,
        decimals=_decimals(known),
    )


def _as_counter(field: Number) -> Number:
    """Its rate is no whole number, whatever the totals are."""
    return Number(field.name, required=field.required, counter=True)


def _decimals(values: Floats) -> int | None:
    """They may have passed through single precision. The first few rule most counts out."""
    values = values[np.abs(values) < 2**53]
    for count in range(MAX_DECIMALS + 1):
        pairs = ((part, part.round(count)) for part in (values[:100], values))
        if all(((part == near) | (part == near.astype(np.float32))).all() for part, near in pairs):
            return count
    return None


def _category(name: str, column: Column, normal: Flags, certain: bool) -> Category | str:
    texts, pools = as_texts(column)[normal], tuple[Pool, ...]()
    if is_named_as_port(name) or are_ports(texts.array(port_number, np.float64)):
        texts, pools = pool_ports(texts)
    values, counts = tally(texts)
    if not values:
        return "empty"
    reason = None if certain else why_not_category(name, values, counts)
    required = bool(counts.sum() == len(texts))
    return reason or Category(name, tuple(values[:MAX_VALUES]), required, pools)


def tally(texts: Cells) -> tuple[list[str], Ints]:
    """Distinct texts, the commonest first, each in its commonest letter case, and their counts."""
    pairs = zip(texts.counts().tolist(), texts.values, strict=True)
    spelling, totals = dict[str, str](), Counter[str]()
    for count, text in sorted((-count, text) for count, text in pairs if count and text):
        spelling.setdefault(fold(text), text)
        totals[fold(text)] -= count
    ranked = sorted(totals, key=lambda folded: (-totals[folded], folded))
    return [spelling[folded] for folded in ranked], np.array([totals[f] for f in ranked], np.int64)


def _is_elapsed(column: Column) -> bool:
    times, _ = convert(some_cells(column), to_number)
    return bool(((times < _SECONDS_A_YEAR) & ~looks_like_days(times)).mean() > 0.05)
