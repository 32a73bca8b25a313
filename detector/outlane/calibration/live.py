"""P-values from the stream's own recent scores, so that they stay true as it moves.

The counts start as training's. The stream's scores are gathered in blocks of a sixth of the pace,
and a block joins the counts only when more than a pace has passed. So an outage cannot raise the
bar for itself. Above any score, a block then adds at most:

- three times what was expected of it, or what all the later blocks went on to show;
- and, once for each stretch of blocks, two rows and half as many as were there before. An outage
  thus counts as one spike, and a spike that keeps recurring raises the bar.

Among the highest hundred scores, counts are too coarse, and an exponential tail takes over.
"""

from math import asinh, exp

import numpy as np

from outlane.arrays import Codes, Floats, check_shapes
from outlane.calibration.curve import Calibration
from outlane.native.compiled import kernel, step
from outlane.rows import FOR_ALL, Call, Rows, Stage
from outlane.state.pace import FEWEST, STREAM_PACES
from outlane.state.state import State
from outlane.storage.plain import Stored

# Bins are 0.04 wide near a score of 0, and a hundredth of the score far above it.
_BINS, _ZERO, _DENSITY, _KNEE = 1024, 96, 96.0, 4.0
_EDGES = _KNEE * np.sinh((np.arange(_BINS) - _ZERO) / _DENSITY)

# The block being filled and those that wait. A change that the baselines accept, after one pace,
# is in no more than all but one of them.
_BLOCKS = FEWEST + 2
_GROWTH, _SPIKE = 3.0, 2.0
_MEMORY = 8000.0, 168.0  # so many records, and so many blocks, which by default are a week
# A lasting change at scores this rare halves the counts, down to so many, and soon outweighs them.
_RARE, _FEWEST = 0.01, 2000.0
# Such a change is over once this many blocks have had none of its scores, where so many were due.
_FORGOTTEN, _MISSED = 48.0, 1000.0
_TAIL_ROWS = 100.0
# In the tail's scale, no score counts for more than this many times the median excess.
_FURTHEST = 20.0
_LEAST_SCALE = 0.2  # as in training's calibration
_CHANCE = 8.0  # So many rows may lie past the tail's curve by chance. More are believed.
_LEAST_P = 1e-300

# The tail's first score, its bin, its p-value and its scale; how much of the block has passed; and
# for how many blocks no change is believed, since the baselines are still accepting it key by key.
_START, _FIRST, _SHARE, _SCALE, _PASSED, _WAIT = range(6)


class SavedScores(Stored, frozen=True):
    """Each without the empty bins at its top."""

    counts: Floats  # of the scores at or above each bin's edge
    blocks: Floats  # the same for each waiting block, the oldest first; then the open one's, by bin
    absent: Floats  # for each bin, the records since one reached it
    passed: float
    wait: float

    def __post_init__(self) -> None:
        lengths = check_shapes(
            counts=(self.counts, "b"), blocks=(self.blocks, "kb"), absent=(self.absent, "b")
        )
        if lengths["k"] != _BLOCKS or not 0 < lengths["b"] < _BINS or not self.counts[0] > 0:
            raise ValueError("the recent scores have other bins")


class LiveCalibration(Stage):
    def __init__(self, state: State, trained: Calibration) -> None:
        self._counts, self._blocks = np.zeros(_BINS), np.zeros((_BLOCKS, _BINS))
        self._absent, self._tail = np.zeros(_BINS), np.zeros(6)
        if saved := state.unkeyed("scores", SavedScores, self._save, portable=False):
            top = len(saved.counts)
            self._counts[:top], self._blocks[:, :top] = saved.counts, saved.blocks
            self._absent[:top], self._tail[_PASSED:] = saved.absent, (saved.passed, saved.wait)
        else:
            counts = (trained.rows + 1) * trained.p_value(_EDGES[:-1])
            self._counts[:-1] = np.where(counts >= 1, counts, 0)
            self._counts[0] = trained.rows + 1
        _fit_tail(self._counts, _EDGES, self._tail)

    def advance(self, rows: Rows) -> None:
        state = self._counts, self._blocks, self._absent, self._tail, _EDGES
        score = np.ascontiguousarray(rows.evidence.score)
        rows.evidence.p_value = _p_values(score, rows.pace, rows.learn, *state, rows.accepted)

    def shortcut(self, row: Rows) -> list[Call]:
        return []  # river takes only the score.

    def _save(self) -> SavedScores:
        top = np.flatnonzero(self._counts + self._absent + self._blocks.sum(axis=0))[-1] + 1
        parts = self._counts[:top], self._blocks[:, :top], self._absent[:top]
        return SavedScores(*parts, *self._tail[_PASSED:].tolist())


@kernel
def _p_values(
    scores: Floats,
    pace: Floats,
    learn: bool,
    counts: Floats,
    blocks: Floats,
    absent: Floats,
    tail: Floats,
    edges: Floats,
    accepted: Codes,
) -> Floats:
    p_values = np.empty(len(scores))
    for i, score in enumerate(scores):
        place = min(max(_DENSITY * asinh(score / _KNEE) + _ZERO, 0.0), _BINS - 2.0)
        p_values[i] = _p_value(score, place, counts, tail)
        if not learn:
            continue
        blocks[-1, int(place)] += 1
        if accepted[i] and score > tail[_START]:
            tail[_WAIT] = FEWEST / 2
        tail[_PASSED] += FEWEST * pace[i, STREAM_PACES]
        if tail[_PASSED] > 1 - 1e-9:
            tail[_PASSED] = 0.0
            if _end_block(counts, blocks, absent, tail):
                accepted[i] = FOR_ALL
            _fit_tail(counts, edges, tail)
    return p_values


@step
def _p_value(score: float, place: float, counts: Floats, tail: Floats) -> float:
    """The count is read one bin low, so that scores which tie are all in it."""
    at = int(place)
    count = counts[at] + (counts[max(at - 1, 0)] - counts[at]) * (at + 1 - place)
    if score <= tail[_START]:
        return count / counts[0]
    curve = tail[_SHARE] * exp((tail[_START] - score) / tail[_SCALE])
    return max(curve, (count - _CHANCE) / counts[0], _LEAST_P)


@step
def _end_block(counts: Floats, blocks: Floats, absent: Floats, tail: Floats) -> bool:
    """The oldest block joins the counts. Returns whether it brought a lasting change."""
    top = _BINS - 1
    while top > 1 and not (counts[top - 1] or _sum(blocks[:, top - 1])):
        top -= 1
    size, total, lasting, over = blocks[0, 0], counts[0], False, _BINS
    trust, tail[_WAIT] = 1.0 * (tail[_WAIT] <= 0), max(tail[_WAIT] - 1, 0.0)
    for at in range(top - 1, -1, -1):
        blocks[-1, at] += blocks[-1, at + 1]
        absent[at] = 0.0 if blocks[-1, at] else absent[at] + size
        if absent[at] > _FORGOTTEN * size and counts[at] * absent[at] > _MISSED * total:
            over = at
        beyond = trust * _least(blocks[:, at]) - _GROWTH * size * counts[at] / total
        lasting |= counts[at] < _RARE * total and beyond > _SPIKE
    kept = 0.5 if lasting and total > _FEWEST else 1 - min(size / _MEMORY[0], 1 / _MEMORY[1])

    above = 0.0
    for at in range(top - 1, -1, -1):
        seen, expected = blocks[0, at], size * counts[at] / total
        # The stretch goes on if the next block gets even half way up the tail to this score.
        goes_on = blocks[1, min(at, (at + int(tail[_FIRST])) // 2)]
        spike = 0.0 if goes_on else _SPIKE + counts[at] / 2
        lasted = trust * _least(blocks[1:, at])
        count = kept * counts[at] + min(seen, _GROWTH * max(expected, lasted) + spike)
        if at >= over:
            count = min(count, _CHANCE / 2 * total / absent[over])
        counts[at] = above = max(count if count > 1e-3 else 0.0, above)
        for later in range(1, _BLOCKS):
            blocks[later - 1, at] = blocks[later, at]
        blocks[-1, at] = 0.0
    for at in range(top, _BINS):
        absent[at] = 0.0
    return lasting


@step
def _sum(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@step
def _least(values: Floats) -> float:
    least = np.inf
    for value in values:
        least = min(least, value)
    return least


@kernel
def _fit_tail(counts: Floats, edges: Floats, tail: Floats) -> None:
    """Its scale is the mean excess of the highest scores."""
    rows = min(_TAIL_ROWS, counts[0] / 10)
    start, first = _passed_by(rows, counts, edges)
    end = start + _FURTHEST * max(_passed_by(rows / 2, counts, edges)[0] - start, _LEAST_SCALE)
    excess, score, count = 0.0, start, rows
    for at in range(first, _BINS):
        excess += (count + counts[at]) / 2 * (min(edges[at], end) - score)
        score, count = edges[at], counts[at]
        if score >= end or not count:
            break
    tail[_START], tail[_SCALE] = start, max(excess / rows, _LEAST_SCALE)
    tail[_FIRST], tail[_SHARE] = first, rows / counts[0]


@step
def _passed_by(rows: float, counts: Floats, edges: Floats) -> tuple[float, int]:
    """The score that so many rows pass, and the first bin above it."""
    at = 1
    while counts[at] > rows:
        at += 1
    part = (counts[at - 1] - rows) / (counts[at - 1] - counts[at])
    return edges[at - 1] + part * (edges[at] - edges[at - 1]), at
