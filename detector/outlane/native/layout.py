"""Arrays laid out as kernels want them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Codes, Floats
from outlane.native.lanes import LANES

CStruct: TypeAlias = Any  # one element of a structured array, with columns as attributes
CStructs: TypeAlias = Any

_CACHE_LINE = 64


def floats(*lines: str) -> np.dtype[np.void]:
    """A structured dtype with a number for each word."""
    return np.dtype([(name, "<f8") for line in lines for name in line.split()])


def c_struct(**columns: tuple[type, tuple[int, ...]]) -> np.dtype[np.void]:
    """A structured dtype that fills whole cache lines. Each column has a type and a shape."""
    packed = np.dtype([(name, *column) for name, column in columns.items()], align=True)
    padding = ("padding", np.uint8, (-packed.itemsize % _CACHE_LINE,))
    padded = np.dtype([*((name, packed[name]) for name in columns), padding], align=True)
    return np.dtype((np.record, padded))


def aligned(size: int) -> NDArray[np.uint8]:
    """Zeros that start on a cache line. Lanes that straddle two load at half the speed."""
    buffer = np.zeros(size + _CACHE_LINE, np.uint8)
    return buffer[-buffer.ctypes.data % _CACHE_LINE :][:size]


def in_blocks(values: NDArray[Any], *, repeat: bool = True) -> NDArray[np.float32]:
    """Cut (..., k) into (blocks, ..., LANES), filled up with copies of the last, or with zeros."""
    spare = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % LANES)]
    padded = np.pad(values, spare, "edge") if repeat else np.pad(values, spare)
    cut = np.moveaxis(padded.reshape(*values.shape[:-1], padded.shape[-1] // LANES, LANES), -2, 0)
    blocks = aligned(4 * cut.size).view(np.float32).reshape(cut.shape)
    blocks[:] = cut
    return blocks


def kernel_input(numbers: Floats, codes: Codes) -> tuple[Floats, Codes]:
    """One type and layout, read-only, so that a kernel is compiled once whatever it is given."""
    if len(numbers) != len(codes):
        raise ValueError("numbers and codes must have the same rows")
    return read_only(numbers, np.float64), read_only(codes, np.int32)


def read_only(array: NDArray[Any], kind: type = np.float64) -> NDArray[Any]:
    view: NDArray[Any] = np.ascontiguousarray(array, kind).view()
    view.flags.writeable = False
    return view
