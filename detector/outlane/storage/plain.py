"""Plain data that outlives the process: msgspec structs of values and arrays, as MessagePack."""

from typing import Any, TypeAlias, TypeVar, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

Kind = TypeVar("Kind")

_TEXTS = np.dtype(object).str
_Columns: TypeAlias = list[tuple[str, str, tuple[int, ...]]]  # of a structured array


class Stored(msgspec.Struct, frozen=True, dict=True, eq=False):
    """A part of a model or of a stream's state.

    Fields are plain values, other parts, arrays typed with the aliases of `outlane.arrays`, or
    objects with `to_plain` and `from_plain`. `__post_init__` checks shapes and index ranges, since
    kernels do not. Whatever can be derived is a `cached_property`, and is not stored.
    """


def is_finite(value: Any) -> bool:
    """For a number, an array of numbers, or a part that holds only those."""
    if isinstance(value, Stored):
        return all(map(is_finite, msgspec.structs.astuple(value)))
    return bool(np.isfinite(value).all())


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_to_plain)


def unpack(data: bytes | memoryview, kind: type[Kind]) -> Kind:
    """Raise ValueError if the bytes are not a sound `kind`."""
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_from_plain)


def convert(plain: object, kind: type[Kind]) -> Kind:
    """`unpack`, for data that is already dicts and lists."""
    return msgspec.convert(plain, kind, dec_hook=_from_plain)


def read_array(plain: object) -> NDArray[Any]:
    """From `[dtype, shape, bytes]`, with no copy. An array of texts has a list for its bytes."""
    if isinstance(plain, np.ndarray):
        return plain
    dtype, shape, data = msgspec.convert(plain, tuple[str | _Columns, tuple[int, ...], Any])
    if dtype == _TEXTS:
        return np.array(msgspec.convert(data, list[str]), object).reshape(shape)
    return np.frombuffer(data, dtype).reshape(shape)


def _to_plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        data = value.tolist() if value.dtype == object else value.tobytes()
        return _columns(value.dtype) or value.dtype.str, value.shape, data
    return value.item() if isinstance(value, np.generic) else value.to_plain()


def _columns(dtype: np.dtype[Any]) -> _Columns:
    return [(name, dtype[name].base.str, dtype[name].shape) for name in dtype.names or ()]


def _from_plain(kind: Any, plain: object) -> object:
    if hasattr(kind, "from_plain"):
        return kind.from_plain(plain)
    array, (scalar,) = read_array(plain), get_args(get_args(kind)[1])
    if scalar is Any:
        return array
    if array.dtype.str[1:] != np.dtype(scalar).str[1:]:
        raise ValueError(f"expected an array of {scalar.__name__}, found {array.dtype}")
    return array.astype(scalar)
