"""Tables laid out so that a kernel reads them straight through, a set of lanes at a time."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Singles
from outlane.oneclass.lanes import LANES


def aligned_blocks(table: NDArray[Any], padding: Literal["edge", "constant"]) -> Singles:
    """Cut (rows, columns) into (blocks, rows, LANES), starting on a cache line."""
    padded = np.pad(table, [(0, 0), (0, -table.shape[1] % LANES)], padding)
    count = padded.shape[1] // LANES
    memory = np.empty(padded.size + LANES, np.float32)
    start = -memory.ctypes.data // memory.itemsize % LANES
    blocks = memory[start : start + padded.size].reshape(count, len(table), LANES)
    blocks[:] = padded.reshape(len(table), count, LANES).swapaxes(0, 1)
    return blocks
