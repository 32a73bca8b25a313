"""From raw training rows to a schema and a batch, unless no useful model could follow."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from outlane.arrays import Flags, Ints
from outlane.errors import InputError
from outlane.fields.batch import Batch
from outlane.fields.choices import Choices
from outlane.fields.columns import convert
from outlane.fields.frames import as_frame, table_from_frame, with_index
from outlane.fields.inference import infer_schema
from outlane.fields.names import listing, option
from outlane.fields.nesting import TOP, InnerList
from outlane.fields.reader import Reader, select
from outlane.fields.recognition import is_placeholder
from outlane.fields.schema import Number, Schema
from outlane.fields.source import Reason, Reject, Source
from outlane.fields.table import Table
from outlane.fields.times import count_orders, with_gaps_filled
from outlane.fields.values import show, to_text

# If more of the rows than this cannot be read, the rest are no fair picture of the input.
MOST_UNREADABLE = 0.2
# Times order the rows, so fewer of them may fail.
_MOST_ODD_TIMES = 0.05
_MOST_GAP_WORDS = 1000
# No model can be trained on fewer rows than this.
_FEWEST_ROWS = 10


class Prepared(NamedTuple):
    """The batch is in time order. Its positions, and the odd cells', are rows of the table."""

    schema: Schema
    batch: Batch
    odd_cells: list[Reject]  # cells that could not be read, and were taken as missing


def training_table(data: Any, explode: str | None) -> Table:
    """A Python caller's data. Such a caller has no dead letters, so a bad record is an error."""
    table = table_from_frame(with_index(as_frame(data)), Source(), explode=explode)
    if explode and len(table) and not table.has_elements:
        raise no_such_list(explode, table.lists)
    table = select(table, {})
    for reject in table.rejects:
        raise InputError(f"Cannot read {reject.describe(table.source)}.")
    return table


def no_such_list(path: str, lists: dict[str, InnerList]) -> InputError:
    paths = [inner.path for inner in lists.values()]
    remedy = f"give one of its lists: {listing(paths)}" if paths else "leave it out"
    what = "a list of records" if path == TOP else f"a list {path!r} with anything in it"
    return InputError(f"--explode needs {what}, and the data has none; {remedy}.")


def prepare(
    table: Table, choices: Choices, normal: Flags, before: Schema | None = None
) -> Prepared:
    """`choices` are resolved. Only the `normal` rows say which values are usual."""
    schema, batch, odd_cells = _read(table, choices, normal, before)
    _check_times(table, choices, batch, odd_cells)
    rows = _time_order(batch) if schema.time else None
    if rows is not None:  # A counter is known by its rising, so the columns are judged again.
        schema, batch, odd_cells = _read(table.take(rows), choices, normal[rows], before)
        batch.positions = rows
        odd_cells = sorted(cell._replace(position=int(rows[cell.position])) for cell in odd_cells)
    _check_lists(table, choices, schema, batch)
    _check_variety(schema, choices)
    if odd_cells:
        schema = replace(schema, numbers=tuple(_with_gap_words(table, n) for n in schema.numbers))
    return Prepared(schema, batch, odd_cells)


def advise_on_lists(table: Table, schema: Schema) -> Iterator[str]:
    for name, inner in table.lists.items():
        if inner.fields and name in schema.names:
            yield (
                f"{name!r} is a list of records with {listing(inner.fields, 5)}, and only its "
                f"length is modelled; for the records, give {option('--explode', inner.path)}."
            )


def _read(table: Table, choices: Choices, normal: Flags, before: Schema | None) -> Prepared:
    schema = infer_schema(table, choices, normal, before)
    return Prepared(schema, *Reader(schema).read_leniently(table))


def _time_order(batch: Batch) -> Ints | None:
    """None if the rows are in order already. Exports often come newest first."""
    times = np.empty(0) if batch.times is None else with_gaps_filled(batch.times)
    return np.argsort(times, kind="stable") if (np.diff(times) < 0).any() else None


def _check_times(table: Table, choices: Choices, batch: Batch, odd_cells: list[Reject]) -> None:
    if choices.time in table.lists:
        raise InputError(f"{choices.time!r} is a list; give --time a field that each record has.")
    odd = [cell for cell in odd_cells if cell.reason is Reason.NOT_A_TIME]
    if choices.time and not odd and batch.times is not None and np.isnan(batch.times).all():
        raise InputError(f"{choices.time!r} holds no times; give --time another column, or none.")
    if len(odd) <= _MOST_ODD_TIMES * len(table):
        return
    detail = odd[0].detail
    if {("dmy",), ("mdy",)} <= count_orders(table.column(choices.time or "")).keys():
        detail = f"in {choices.time!r}, some put the day first and some the month; write all alike"
    raise InputError(f"Cannot read {len(odd):,} times: {detail}.")


def _check_lists(table: Table, choices: Choices, schema: Schema, batch: Batch) -> None:
    """Refuse a model in which only the lengths of lists vary, unless those were asked for."""
    lengths = table.lists.keys() & set(schema.names) - {*choices.amounts}
    if not lengths:
        return
    columns = dict(zip(schema.names, [*batch.numbers.T, *batch.codes.T], strict=True))
    varied = {name for name, values in columns.items() if len(np.unique(values)) > 1}
    if len(batch) < _FEWEST_ROWS and any(table.lists[name].fields for name in lengths):
        varied = set()  # A few pages of records: they would be refused as too few rows anyway.
    if varied - lengths:
        return
    # Most likely, the records are in the longest list of objects.
    name = max(sorted(lengths), key=lambda n: (any(table.lists[n].fields), np.nansum(columns[n])))
    remedy = f"to model its elements, give {option('--explode', table.lists[name].path)}"
    if name in varied:
        remedy += f", or to model its length, {option('--number', name)}"
    raise InputError(
        f"The model would learn nothing but the length of the list {name!r}; {remedy}."
    )


def _check_variety(schema: Schema, choices: Choices) -> None:
    """Refuse a model of constant text alone, where all that varies had to be left out."""
    lost = {name: why for name, why in schema.left_out.items() if name not in choices.roles()}
    lost = {name: why for name, why in lost.items() if why not in ("a timestamp", "empty")}
    if lost and not schema.numbers and max(schema.sizes) == 1:
        why = "; ".join(f"{show(name)} is {reason}" for name, reason in list(lost.items())[:5])
        raise InputError(
            f"Nothing that is left to train on varies ({why}); give data with a column of plain "
            "numbers or of categories."
        )


def _with_gap_words(table: Table, field: Number) -> Number:
    """Have the model take as missing what training did, so that it can read the same rows."""
    _, odd = convert(table.column(field.name), field.read)
    texts = Counter((to_text(value) or "").lower() for value, _ in odd.values())
    garbled = Counter({text: rows for text, rows in texts.items() if not is_placeholder(text)})
    if garbled.total() > MOST_UNREADABLE * len(table):
        raise InputError(
            f"In {garbled.total():,} of {len(table):,} rows, {field.name!r} is not a number, such "
            f"as {show(garbled.most_common(1)[0][0])}; mend those cells, or leave the column out "
            f"with {option('--ignore', field.name)}."
        )
    words = sorted(text for text, _ in texts.most_common(_MOST_GAP_WORDS))
    return replace(field, gap_words=tuple(words))
