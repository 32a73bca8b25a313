"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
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
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but free to reorder sums."""
    return _compile(function, fastmath=_VECTORISE)


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # With nowhere to write, each start compiles again.
        compiled.enable_caching()
    return cast(Function, compiled)
