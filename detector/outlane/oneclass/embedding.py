"""The scorer's first half: from a row's fields to its coordinates, with missing ones filled in.

`Projection`, `Rarity` and `Completion` state the formulas.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import MISSING, UNSEEN, Codes, Floats, Singles
from outlane.compiled import kernel
from outlane.oneclass import lanes
from outlane.oneclass.distances import lane_distances
from outlane.oneclass.lanes import LANES, Lanes, load, multiply, multiply_add, step, store, total
from outlane.oneclass.rarity import bin_of
from outlane.oneclass.scaling import LIMIT
from outlane.oneclass.spikes import squeezed
from outlane.oneclass.tables import (
    BINS,
    MOST_LANDMARKS,
    PARTS,
    Memory,
    Record,
    Records,
    Tables,
    open_tables,
)

# Missing numbers that depend on each other need a second sweep. Where more than these are missing
# the row is wide, the fields that it has decide nearly everything, and one sweep does.
MOST_GAPS_SWEPT_TWICE = 16

_ROW = np.dtype(
    [
        ("coordinates", np.float32, (LANES,)),
        ("white", np.float32, (LANES,)),
        ("distances", np.float32, (MOST_LANDMARKS // LANES, LANES)),
        ("parts", np.float64, (len(PARTS),)),
        ("z", np.float64, (len(PARTS),)),
        ("residual", np.float64),
        ("cluster", np.int64),
    ]
)


class Work(NamedTuple):
    """Memory for the row at hand."""

    rows: Records  # one
    z: Singles
    slots: NDArray[np.uint32]  # each number's bin; later, which fields are missing


def kernel_input(numbers: Floats, codes: Codes) -> tuple[Floats, Codes]:
    """One type and layout, read-only, so that a kernel is compiled once whatever it is given."""
    if len(numbers) != len(codes):
        raise ValueError("numbers and codes must have the same rows")
    return _read_only(numbers, np.float64), _read_only(codes, np.int32)


def _read_only(array: NDArray[Any], kind: type) -> NDArray[Any]:
    view: NDArray[Any] = np.ascontiguousarray(array, kind).view()
    view.flags.writeable = False
    return view


@lanes.allocating_step
def new_work(fields: int) -> Work:
    return Work(np.empty(1, _ROW), np.empty(fields, np.float32), np.empty(fields, np.uint32))


@kernel
def embed_rows(memory: Memory, numbers: Floats, codes: Codes) -> tuple[Singles, Floats]:
    """Each row's coordinates and residual."""
    coordinates, residuals = np.empty((len(numbers), LANES), np.float32), np.empty(len(numbers))
    tables = open_tables(memory)
    work = new_work(len(tables.fields))
    for i in range(len(numbers)):
        embed(tables, numbers[i], codes[i], work)
        store(coordinates[i], load(work.rows[0].coordinates))
        residuals[i] = work.rows[0].residual
    return coordinates, residuals


@step
def embed(tables: Tables, numbers: Floats, codes: Codes, work: Work) -> tuple[float, int]:
    """Write the row's coordinates and residual. Returns its rarity and its number of gaps."""
    fields, row = tables.fields, work.rows[0]
    if len(numbers) != len(tables.gains) or len(numbers) + len(codes) != len(fields):
        raise ValueError("the row does not have the model's fields")
    gaps = _scale(tables, numbers, work)
    coordinates, square, rarity = lanes.fill(0), np.float32(0), np.float32(0)
    for j in range(len(numbers)):
        coordinates = multiply_add(load(fields[j].vector), work.z[j], coordinates)
        square += work.z[j] * work.z[j]
        rarity += fields[j].rarity[work.slots[j]]
    for j in range(len(codes)):
        field = fields[len(numbers) + j]
        code = codes[j] if UNSEEN <= codes[j] < field.values else UNSEEN
        value = tables.values[field.first_value + code]
        coordinates = lanes.add(coordinates, load(value.vector))
        square += value.square
        rarity += value.rarity
        gaps += code == MISSING
    store(row.coordinates, coordinates)
    if gaps:
        square += _complete(tables, numbers, codes, work)
        coordinates = load(row.coordinates)
    residual = max(square - total(multiply(coordinates, coordinates)), 0.0)
    row.residual = residual * len(fields) / max(len(fields) - gaps, 1)
    return float(rarity), gaps


@step
def find_nearest(coordinates: Singles, points: Singles, row: Record) -> int:
    """Write the distances to blocks of points, and return which point is nearest."""
    for block in range(len(points)):
        store(row.distances[block], lane_distances(coordinates, points[block]))
    return _first_least(row.distances[: len(points)])


@step
def _first_least(distances: Singles) -> int:
    lowest = lanes.fill(np.inf)
    for block in range(len(distances)):
        lowest = lanes.smaller(lowest, load(distances[block]))
    distance, index = lanes.least(lowest), 0
    for block in range(len(distances) - 1, -1, -1):
        lane = lanes.find(load(distances[block]), distance)
        index = block * LANES + lane if lane < LANES else index
    return index


@step
def _scale(tables: Tables, numbers: Floats, work: Work) -> int:
    """Write the z-scores, 0 where missing, and their bins. Returns how many are missing."""
    gaps = 0
    for j in range(len(numbers)):
        scaled = (numbers[j] - tables.centres[j]) * tables.gains[j]
        missing = scaled != scaled
        z = np.float32(
            squeezed(0.0 if missing else min(max(scaled, -LIMIT), LIMIT), tables.spikes[j])
        )
        work.z[j], work.slots[j] = z, np.int32(bin_of(z)) + missing * (BINS // 2)
        gaps += missing
    return gaps


@step
def _complete(tables: Tables, numbers: Floats, codes: Codes, work: Work) -> float:
    """Move the row's coordinates to its likeliest completion. Returns what that adds to ‖x‖²."""
    model, row = tables.models[0], work.rows[0]
    number_gaps, gaps = _list_gaps(numbers, codes, work.slots)
    # With zeros in its gaps, the row is too far from an anchor by the anchor's squares there.
    for block in range(model.anchor_blocks):
        distances = lane_distances(row.coordinates[: model.rank], model.anchors[block])
        for j in work.slots[:gaps]:
            squares = tables.fields[j].anchor_squares[block * LANES :]
            distances = lanes.subtract(distances, load(squares))
        store(row.distances[block], distances)
    anchor = _first_least(row.distances[: model.anchor_blocks])

    origin = load(model.anchor_rows[anchor])
    offset, square = lanes.subtract(load(row.coordinates), origin), np.float32(0)
    for j in work.slots[number_gaps:gaps]:
        field = tables.fields[j]
        value = tables.values[field.first_value + int(field.anchor_values[anchor])]
        offset = lanes.add(offset, load(value.vector))
        square += value.square
    offset = _settle(tables, work.slots[:number_gaps], anchor, offset, work.z)
    for j in work.slots[:number_gaps]:
        square += (tables.fields[j].anchor_values[anchor] + work.z[j]) ** 2
    store(row.coordinates, lanes.add(origin, offset))
    return float(square)


@step
def _list_gaps(numbers: Floats, codes: Codes, slots: NDArray[np.uint32]) -> tuple[int, int]:
    """Without a branch, which gaps at random would keep mispredicting."""
    gaps = 0
    for j in range(len(numbers)):
        slots[np.uint64(gaps)] = j
        gaps += numbers[j] != numbers[j]
    number_gaps = gaps
    for j in range(len(codes)):
        slots[np.uint64(gaps)] = len(numbers) + j
        gaps += codes[j] == MISSING
    return number_gaps, gaps


@step
def _settle(
    tables: Tables, gaps: NDArray[np.uint32], anchor: int, offset: Lanes, moves: Singles
) -> Lanes:
    """Gauss-Seidel on the missing numbers. `moves`, zero at first, gets each one's `x_j − a_j`."""
    for j in gaps:
        field = tables.fields[j]
        offset = multiply_add(load(field.vector), field.anchor_values[anchor], offset)
    for _ in range(2 if 1 < len(gaps) <= MOST_GAPS_SWEPT_TWICE else 1):
        for j in gaps:
            field = tables.fields[j]
            move = total(multiply(load(field.pull), offset)) - field.restraint * moves[j]
            offset = multiply_add(load(field.vector), move, offset)
            moves[j] += move
    return offset
