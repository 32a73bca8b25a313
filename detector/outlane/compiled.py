"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Enough for loops to vectorise. Full fastmath would also assume that no value is NaN.
_VECTORISE = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile on first call, with exact IEEE arithmetic, and cache the result on disk.

    The cache notices only changes to the kernel's own file: after editing a kernel that another
    file calls, run `make clean`.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but free to reorder sums."""
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_VECTORISE)
    return cast(Function, compile_(function))
