"""The compiled scorer of the default model. `Ensemble` states the formula.

A row is scored from start to end on its own, so its result cannot depend on its batch.
"""

import math

import numpy as np

from outlane.arrays import Codes, Floats, Ints, Singles
from outlane.compiled import kernel
from outlane.oneclass import lanes
from outlane.oneclass.embedding import Work, embed, find_nearest, new_work
from outlane.oneclass.lanes import LANES, Lanes, load, multiply, multiply_add, step, total
from outlane.oneclass.tables import (
    GAP_LEVELS,
    PARTS,
    SHORTLIST,
    Memory,
    Record,
    Tables,
    open_tables,
)

_LOCAL, _SUPPORT, _WIDE_SUPPORT, _DENSITY, _RARITY = range(len(PARTS))
_PARTS = len(PARTS)
# No trained model comes near this. It keeps the score finite whatever a model file holds.
_HIGHEST = 1e30


@kernel
def score_row(memory: Memory, numbers: Floats, codes: Codes) -> float:
    tables = open_tables(memory)
    return _score(tables, numbers, codes, new_work(len(tables.fields)))


@kernel
def score_rows(
    memory: Memory, numbers: Floats, codes: Codes, parts: Floats
) -> tuple[Floats, Ints, Floats]:
    """Each row's score, cluster and margin. `parts` gets the first rows' raw and standard parts."""
    count, tables = len(numbers), open_tables(memory)
    score, cluster, margin = np.empty(count), np.empty(count, np.int64), np.empty(count)
    work = new_work(len(tables.fields))
    for i in range(count):
        score[i] = _score(tables, numbers[i], codes[i], work)
        row = work.rows[0]
        cluster[i], margin[i] = row.cluster, _margin(tables.models[0], row)
        if i < parts.shape[1]:
            for part in range(_PARTS):
                parts[0, i, part], parts[1, i, part] = row.parts[part], row.z[part]
    return score, cluster, margin


@step
def _score(tables: Tables, numbers: Floats, codes: Codes, work: Work) -> float:
    model, row = tables.models[0], work.rows[0]
    row.parts[_RARITY], gaps = embed(tables, numbers, codes, work)
    coordinates = row.coordinates[: model.rank]
    lanes.store(row.white, _transform(coordinates, model.whitener, lanes.fill(0)))
    landmark = find_nearest(row.white[: model.rank], model.points[: model.blocks], row)
    _assign(model, coordinates, landmark, row)
    nearest = row.distances[landmark // LANES, landmark % LANES] + _hidden_distance(model, row)
    row.parts[_LOCAL] = nearest * model.local_gains[landmark]
    _weigh_landmarks(model, row)
    return _pool(model, row, int(gaps * GAP_LEVELS / model.fields + 0.5))


@step
def _transform(coordinates: Singles, matrix: Singles, sums: Lanes) -> Lanes:
    for j in range(len(coordinates)):
        sums = multiply_add(load(matrix[j]), coordinates[j], sums)
    return sums


@step
def _assign(model: Record, coordinates: Singles, landmark: int, row: Record) -> None:
    """Find the likeliest cluster on the landmark's shortlist, and the row's cost in it."""
    lowest, row.cluster = np.inf, 0
    for place in range(SHORTLIST):
        cluster = model.shortlists[landmark, place]
        if cluster < 0:
            break
        origin = load(model.cluster_origins[cluster])
        white = _transform(coordinates, model.cluster_whiteners[cluster], origin)
        cost = 0.5 * total(multiply(white, white)) + model.cluster_costs[cluster]
        if cost < lowest:
            lowest, row.cluster = cost, cluster
    row.parts[_DENSITY] = lowest + 0.5 * model.density_residual_gain * row.residual


@step
def _weigh_landmarks(model: Record, row: Record) -> None:
    hidden = _hidden_distance(model, row)
    supported = lanes.fill(np.inf)
    for block in range(model.blocks):
        distances = load(row.distances[block])
        supported = lanes.smaller(supported, lanes.add(distances, load(model.reaches[block])))

    # Kernels are taken relative to the largest. They would underflow, and all far rows would tie.
    lowest = lanes.least(supported)
    wide = narrow = lanes.fill(0)
    for block in range(model.blocks):
        distances = lanes.add(load(row.distances[block]), load(model.reaches[block]))
        kernels = lanes.decay(multiply(lanes.subtract(distances, lowest), 1 / 4))
        wide = multiply_add(kernels, load(model.masses[block]), wide)
        narrow = multiply_add(
            lanes.fourth_power(kernels), load(model.pooled_weights[block]), narrow
        )
    row.parts[_SUPPORT] = hidden + lowest - math.log(total(narrow))
    row.parts[_WIDE_SUPPORT] = hidden + lowest - 4 * math.log(total(wide))


@step
def _margin(model: Record, row: Record) -> float:
    votes = lanes.fill(0)
    for block in range(model.blocks):
        kernels = lanes.decay(lanes.add(load(row.distances[block]), _hidden_distance(model, row)))
        votes = multiply_add(kernels, load(model.cluster_weights[block, row.cluster]), votes)
    return total(votes) - 1.0


@step
def _hidden_distance(model: Record, row: Record) -> float:
    return model.residual_gain * max(row.residual - model.residual_floor, 0.0)


@step
def _pool(model: Record, row: Record, level: int) -> float:
    highest = -np.inf
    for part in range(_PARTS):
        excess = max(row.parts[part] - model.floors[part], 0.0) + model.shifts[part]
        row.z[part] = math.log(excess) * model.gains[level, part] + model.offsets[level, part]
        highest = max(highest, row.z[part])
    mean = 0.0
    for part in range(_PARTS):
        mean += model.weights[part] * math.exp(row.z[part] - highest)
    score = highest + math.log(mean)
    return score if abs(score) < _HIGHEST else _HIGHEST
