"""Array types, and the check that stored arrays pass before compiled code may index them."""

from sys import maxsize
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = NDArray[np.int32]
Flags: TypeAlias = NDArray[np.bool_]
Array = TypeVar("Array", bound=NDArray[Any])

# Category codes below zero.
MISSING = -1
UNSEEN = -2


def check_shapes(**arrays: tuple[NDArray[Any], str]) -> dict[str, int]:
    """Raise ValueError unless axes of one letter have one length; return those lengths.

    >>> check_shapes(means=(np.zeros((3, 2)), "cd"), weights=(np.zeros(3), "c"))
    {'c': 3, 'd': 2}
    """
    lengths: dict[str, int] = {}
    for name, (array, axes) in arrays.items():
        if array.ndim != len(axes) or any(
            lengths.setdefault(axis, length) != length
            for axis, length in zip(axes, array.shape, strict=True)
        ):
            raise ValueError(f"{name} has the wrong shape, {array.shape}")
    return lengths


def table_starts(sizes: Ints) -> Ints:
    """Where code 0 of each category lies in a table of `sum(sizes + 2)` rows.

    The two rows before it serve UNSEEN and MISSING, so that a look-up needs no branch.
    """
    spans = np.asarray(sizes, np.int64) - min(MISSING, UNSEEN)
    return np.cumsum(spans) - sizes


def with_room(rows: Array, count: int, most: int = maxsize) -> Array:
    """The array, or if it has fewer than `count` rows, a longer copy that ends in zeros."""
    if len(rows) >= min(count, most):
        return rows
    longer = np.zeros((min(count + count // 2, most), *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    return longer  # type: ignore[return-value]
