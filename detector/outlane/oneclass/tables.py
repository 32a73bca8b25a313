"""The default model laid out for its kernel, and the sizes that the layout allows.

Handing an array to a kernel costs about as much as scoring half a row, so the tables share one
piece of memory. Each part of the model writes its own columns.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Floats
from outlane.oneclass.lanes import LANES, allocating_step

Memory: TypeAlias = NDArray[np.uint8]
Record: TypeAlias = Any
Records: TypeAlias = Any

MOST_COORDINATES = LANES
MOST_LANDMARKS = 8 * LANES
MOST_ANCHORS = 2 * LANES
MOST_CLUSTERS = 10
SHORTLIST = 3  # clusters that a row near one landmark can belong to
PARTS = ("local", "support", "wide support", "density", "rarity")  # of the score
BINS = 64  # of a number's histogram; one more holds missing values
GAP_LEVELS = 32  # steps in the share of a row that is missing

_CACHE_LINE = 64


def _record(**columns: tuple[type, tuple[int, ...]]) -> np.dtype[np.void]:
    packed = np.dtype([(name, *column) for name, column in columns.items()], align=True)
    padding = ("padding", np.uint8, (-packed.itemsize % _CACHE_LINE,))
    return np.dtype([*((name, packed[name]) for name in columns), padding], align=True)


_f4, _f8, _i8 = np.float32, np.float64, np.int64
_BLOCKS = MOST_LANDMARKS // LANES

# Columns of whole lanes come first, so that they start on a cache line.
FIELD = _record(
    vector=(_f4, (LANES,)),
    pull=(_f4, (LANES,)),
    anchor_values=(_f4, (MOST_ANCHORS,)),
    anchor_squares=(_f4, (MOST_ANCHORS,)),
    first_value=(_i8, ()),
    values=(_i8, ()),
    restraint=(_f4, ()),
    rarity=(_f4, (BINS + 1,)),
)
VALUE = _record(vector=(_f4, (LANES,)), square=(_f4, ()), rarity=(_f4, ()))
MODEL = _record(
    anchors=(_f4, (MOST_ANCHORS // LANES, LANES, LANES)),
    anchor_rows=(_f4, (MOST_ANCHORS, LANES)),
    whitener=(_f4, (LANES, LANES)),
    points=(_f4, (_BLOCKS, LANES, LANES)),
    local_gains=(_f4, (MOST_LANDMARKS,)),
    reaches=(_f4, (_BLOCKS, LANES)),
    masses=(_f4, (_BLOCKS, LANES)),
    pooled_weights=(_f4, (_BLOCKS, LANES)),
    cluster_weights=(_f4, (_BLOCKS, MOST_CLUSTERS, LANES)),
    cluster_whiteners=(_f4, (MOST_CLUSTERS, LANES, LANES)),
    cluster_origins=(_f4, (MOST_CLUSTERS, LANES)),
    cluster_costs=(_f8, (MOST_CLUSTERS,)),
    shortlists=(np.int8, (MOST_LANDMARKS, SHORTLIST)),
    rank=(_i8, ()),
    blocks=(_i8, ()),
    anchor_blocks=(_i8, ()),
    numbers=(_i8, ()),
    fields=(_i8, ()),
    values=(_i8, ()),
    residual_gain=(_f8, ()),
    residual_floor=(_f8, ()),
    density_residual_gain=(_f8, ()),
    floors=(_f8, (len(PARTS),)),
    shifts=(_f8, (len(PARTS),)),
    weights=(_f8, (len(PARTS),)),
    gains=(_f8, (GAP_LEVELS + 1, len(PARTS))),
    offsets=(_f8, (GAP_LEVELS + 1, len(PARTS))),
)
_FIELD_BYTES, _VALUE_BYTES, _MODEL_BYTES = FIELD.itemsize, VALUE.itemsize, MODEL.itemsize


class Tables(NamedTuple):
    models: Records  # one
    fields: Records  # the numbers, then the categories
    values: Records  # of the categories, in the order of `table_starts`
    # Of the numbers, each in an array of its own so that scaling vectorises.
    centres: Floats
    gains: Floats
    spikes: Floats


def blank_memory(numbers: int, fields: int, values: int) -> Memory:
    size = _MODEL_BYTES + fields * _FIELD_BYTES + values * _VALUE_BYTES + 3 * 8 * numbers
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    # Lanes that straddle two cache lines load at half the speed.
    memory = memory[-memory.ctypes.data % _CACHE_LINE :][:size]
    model = memory[:_MODEL_BYTES].view(MODEL)
    model["numbers"], model["fields"], model["values"] = numbers, fields, values
    return memory


@allocating_step
def open_tables(memory: Memory) -> Tables:
    models = memory[:_MODEL_BYTES].view(MODEL)
    model = models[0]
    fields_end = _MODEL_BYTES + model["fields"] * _FIELD_BYTES
    values_end = fields_end + model["values"] * _VALUE_BYTES
    fields, values = memory[_MODEL_BYTES:fields_end], memory[fields_end:values_end]
    scales, d = memory[values_end:].view(np.float64), model["numbers"]
    return Tables(
        models,
        fields.view(FIELD),
        values.view(VALUE),
        scales[:d],
        scales[d : 2 * d],
        scales[2 * d :],
    )


def put(column: NDArray[Any], values: NDArray[Any]) -> None:
    """Copy `values` into the corner of a column that may be larger."""
    column[tuple(slice(length) for length in values.shape)] = values


def in_blocks(values: NDArray[Any], *, repeat: bool = True) -> NDArray[Any]:
    """Cut (..., k) into (blocks, ..., LANES), filled up with copies of the last, or with zeros."""
    spare = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % LANES)]
    padded = np.pad(values, spare, "edge") if repeat else np.pad(values, spare)
    return np.moveaxis(padded.reshape(*values.shape[:-1], -1, LANES), -2, 0)
