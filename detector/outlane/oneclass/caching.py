"""Keep the scorer's cached machine code in step with the files that it is built from."""

import zlib
from pathlib import Path

from outlane.compiled import Function, kernel

_SOURCES = ("distances", "embedding", "lanes", "rarity", "scaling", "spikes", "tables")
_CHECKSUM = zlib.crc32(
    b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in _SOURCES)
)


def scoring_kernel(function: Function) -> Function:
    """A `kernel` whose cache entry is named after the sources of its steps.

    Numba watches only a kernel's own file. After an upgrade that changed the tables alone, old
    code would read new tables and crash.
    """
    function.__qualname__ += f"_{_CHECKSUM:08x}"
    return kernel(function)
