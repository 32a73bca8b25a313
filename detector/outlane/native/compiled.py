"""The one way in which kernels are compiled.

With NUMBA_DISABLE_JIT=1 they run as Python, so that a debugger can step through them.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import config
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

# Enough for loops to vectorise. Full fastmath would also assume that no value is NaN.
_VECTORISE = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile on first call, with exact IEEE arithmetic, and cache the result on disk."""
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but free to reorder sums."""
    return _compile(function, fastmath=_VECTORISE)


def step(function: Function) -> Function:
    """Mark a part of a kernel that makes and returns no array. It is inlined, without refcounts."""
    return register_jitable(
        _nrt=False, forceinline=True, error_model="numpy", no_cfunc_wrapper=True
    )(function)


def allocating_step(function: Function) -> Function:
    """Mark a part of a kernel that returns arrays. Like any step, Python can call it too."""
    return register_jitable(function)


def bind(function: Callable[..., Any], *arguments: object) -> Callable[[], Any]:
    """`partial`, but a kernel's machine code is looked up once, which halves the cost of a call."""
    if isinstance(function, partial):
        return bind(function.func, *function.args, *arguments)
    if isinstance(function, _Kernel):
        function = function.compile(tuple(map(function.typeof_pyval, arguments)))
    return partial(function, *arguments)


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    if config.DISABLE_JIT:
        return _interpreted(function)
    function.__qualname__ += f"_{_checksum():08x}"  # which names its entry in the cache
    options = {"nopython": True, "nogil": True, "error_model": "numpy", "fastmath": fastmath}
    compiled = _Kernel(function, targetoptions=options)
    with suppress(RuntimeError):  # With nowhere to write, each start compiles again.
        compiled.enable_caching()
    return cast(Function, compiled)


def _interpreted(function: Function) -> Function:
    """As in machine code, integers wrap round, and 1 / 0 is infinite, without a word."""

    @wraps(function)
    def run(*values: Any, **named: Any) -> Any:
        with np.errstate(all="ignore"):
            result = function(*map(_as_numba_sees, values), **named)
        return result.item() if isinstance(result, np.generic) else result

    return cast(Function, run)


def _as_numba_sees(value: Any) -> Any:
    """A float is NumPy's, and the columns of a structured array's elements are attributes."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view((np.record, value.dtype))
    if type(value) is tuple:
        return tuple(map(_as_numba_sees, value))
    return np.float64(value) if isinstance(value, float) else value


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def enable_caching(self) -> None:
        self._cache = _Cache(self.py_func)


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Machine code needs only the runtime. Numba would load its whole compiler, and SciPy."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


@cache
def _checksum() -> int:
    """Of the whole package.

    Numba watches only a kernel's own file. After an upgrade that changed just a function or a
    constant which the kernel uses, old machine code would meet new tables.
    """
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return zlib.crc32(b"".join(file.read_bytes() for file in files))
