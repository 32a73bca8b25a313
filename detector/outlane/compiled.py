"""The one way in which kernels are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Enough for loops to vectorise. Full fastmath would also assume that no value is NaN.
_VECTORISE = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile on first call, with exact IEEE arithmetic, and cache the result on disk."""
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but free to reorder sums."""
    return _compile(function, fastmath=_VECTORISE)


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    function.__qualname__ += f"_{_checksum():08x}"  # which names its entry in the cache
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # With nowhere to write, each start compiles again.
        compiled.enable_caching()
    return cast(Function, compiled)


@cache
def _checksum() -> int:
    """Of the whole package.

    Numba watches only a kernel's own file. After an upgrade that changed just a function or a
    constant which the kernel uses, old machine code would meet new tables.
    """
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return zlib.crc32(b"".join(file.read_bytes() for file in files))
