"""Training columns that deserve a second look, each with the option to use."""

from collections.abc import Collection, Iterator

import numpy as np

from outlane.arrays import MISSING, Flags, Floats
from outlane.fields.batch import Batch
from outlane.fields.codes import may_be_codes
from outlane.fields.names import option
from outlane.fields.recognition import trends_up, words
from outlane.fields.schema import Schema

_LABEL_NAMES = {"label", "class", "target", "anomaly", "is anomaly", "outlier", "fault", "failure"}
_MOST_ROWS = 20_000


def advise(
    schema: Schema, batch: Batch, faulty: Flags, amounts: Collection[str] = ()
) -> Iterator[str]:
    """`amounts` are the columns that the user has said are numbers."""
    stamps = [name for name, reason in schema.left_out.items() if reason == "a timestamp"]
    if stamps and not schema.time:
        yield (
            f"{stamps[0]!r} looks like the records' time; give {option('--time', stamps[0])} for a "
            "model that follows levels and rhythms, and keeps its rate as the stream moves."
        )
    rows = slice(None, None, len(batch) // _MOST_ROWS + 1)
    columns = np.hstack([batch.numbers[rows], batch.codes[rows]]).T
    for j, (name, values) in enumerate(zip(schema.names, columns, strict=True)):
        is_number = j < len(schema.numbers)
        if _gives_away(values, faulty[rows], is_number):
            yield (
                f"{name!r} alone gives the label away; if it is not known in time, "
                f"give {option('--ignore', name)}."
            )
        elif not faulty.any() and " ".join(words(name)) in _LABEL_NAMES:
            yield f"{name!r} looks like a label; if it is, give {option('--label', name)}."
        elif is_number and name not in amounts and may_be_codes(name, values[np.isfinite(values)]):
            yield (
                f"{name!r} looks like codes, not amounts; if it is, "
                f"give {option('--category', name)}."
            )
        elif is_number and not schema.time and trends_up(values[np.isfinite(values)]):
            yield (
                f"{name!r} keeps rising; unless it is only sorted, give {option('--ignore', name)}."
            )
        elif np.mean(np.isnan(values) if is_number else values == MISSING) > 0.9:
            yield (
                f"{name!r} is nearly always missing, and its mere presence is no evidence; "
                "if it should be, fill the gaps with a value such as 0 or 'none'."
            )


def _gives_away(values: Floats, faulty: Flags, ordered: bool) -> bool:
    known = ~np.isnan(values)
    distinct, index = np.unique(values[known], return_inverse=True)
    normal, faults = (np.bincount(index, rows[known]) for rows in (~faulty, faulty))
    if min(normal.sum(), faults.sum()) < 10:
        return False
    normal, faults = normal / normal.sum(), faults / faults.sum()
    if len(distinct) == 2 and normal.min() == 0 and faults[normal.argmin()] >= 0.1:
        return True  # a flag for one kind of fault
    gap = np.abs(np.cumsum(normal - faults)).max() if ordered else np.abs(normal - faults).sum() / 2
    return bool(gap >= 0.98)
