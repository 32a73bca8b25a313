"""How one field of one key swings about its level in the course of a day and of a week.

Each cycle has a table with a value for every quarter of an hour. One visit that is far off moves it
little, so an outage is not expected again. Two that agree move it all the way, so a nightly job is.
Each table counts as far as it has foretold the visits so far, which for most fields is not at all.
"""

import numpy as np

from outlane.arrays import Singles
from outlane.baselines.levels import clip
from outlane.native.compiled import step
from outlane.native.layout import CStruct

QUARTER = 900.0
DAY, WEEK = 96, 672  # quarters
# The day's table and then the week's: what is usual, and what the last visit showed, or NaN.
TABLES = (2, DAY + WEEK)
_USUAL, _LAST = range(2)

RHYTHM = np.dtype(
    [
        ("begun", "<f8"),
        ("origin", "<f8"),  # the level at that time, from which the first cycle is measured
        ("quarter", "<f8"),  # the one being visited, counted from 1970
        ("middle", "<f8"),  # the swing in the middle of it, and its change across it
        ("change", "<f8"),
        ("values", "<f8"),  # of this visit: how many, and their sums less the level and the origin
        ("swings", "<f8"),
        ("offsets", "<f8"),
        # For each table: the recent mean size of the swings that it foretold, and of those that
        # came. Both are 0 until its first cycle is over.
        ("foretold", "<f8", (2,)),
        ("came", "<f8", (2,)),
    ]
)

_WEIGHT = 0.25  # of a visit, in a table
_STEP = 3.0  # spreads: a visit that misses by more is far off
_MEMORY = (10.0 * DAY, 4.0 * WEEK)  # visits by which each table is judged
_DOUBT = 3.0  # A new table starts with this many visits against it.
# Chance alone lets a table seem this far right, and noise keeps a true one this far from perfect.
_SLACK = 0.15


@step
def swing_in(quarter: int, rhythm: CStruct, tables: Singles, usual: float) -> tuple[float, float]:
    """In the middle of a quarter, and the change across it. Untrusted tables leave it `usual`."""
    middle, change = usual, 0.0
    for cycle in range(2):
        trust = _trust(rhythm, cycle)
        if trust:
            start, length = _span(cycle)
            value, slope = read(tables[_USUAL, start : start + length], quarter)
            if value == value:
                middle, change = (
                    middle + trust * (value - middle),
                    change + trust * (slope - change),
                )
    return middle, change


@step
def read(table: Singles, quarter: int) -> tuple[float, float]:
    """A value and its slope: the gentler of those on either side, so that a step stays a step."""
    at = quarter % len(table)
    value, before, after = np.float64(table[at]), table[at - 1], table[(at + 1) % len(table)]
    known = before == before and after == after
    return value, _median(0.0, value - before, after - value) if known else 0.0


@step
def begin(level: float, rhythm: CStruct, tables: Singles) -> None:
    rhythm.begun, rhythm.origin, rhythm.values, rhythm.quarter = 1.0, level, 0.0, np.nan
    for cycle in range(2):
        rhythm.foretold[cycle] = rhythm.came[cycle] = 0.0
        for at in range(DAY + WEEK):
            tables[cycle, at] = np.nan


@step
def end_visit(spread: float, usual: float, rhythm: CStruct, tables: Singles) -> None:
    """Teach both tables the mean of the quarter that is over."""
    for cycle in range(2):
        start, length = _span(cycle)
        table, at = tables[_USUAL, start : start + length], int(rhythm.quarter) % length
        swing = rhythm.swings / rhythm.values
        if table[at] != table[at]:
            # In the first cycle the level runs after the swings, and so is no measure of them.
            table[at] = swing if rhythm.foretold[cycle] else rhythm.offsets / rhythm.values
            continue
        if not rhythm.foretold[cycle]:
            if not _has_come_round(table, at):
                continue
            _centre(table)
            rhythm.foretold[cycle] = _DOUBT * spread / _MEMORY[cycle]
        foretold, last = np.float64(table[at]), np.float64(tables[_LAST, start + at])
        agreed = _median(foretold, last if last == last else usual, swing)
        tables[_LAST, start + at] = swing
        if abs(agreed - foretold) > _STEP * spread:
            table[at], came = agreed, agreed + clip(swing - agreed, _STEP * spread)
        elif abs(swing - foretold) > _STEP * spread:
            table[at] += _WEIGHT * clip(swing - foretold, spread)
            usual += _trust(rhythm, cycle) * (foretold - usual)
            continue
        else:
            table[at], came = (
                foretold + (swing - foretold) * (_WEIGHT if last == last else 0.5),
                swing,
            )

        # The week is judged by what it adds to the day.
        trust, lead = _trust(rhythm, cycle), foretold - usual
        rhythm.foretold[cycle] += (abs(lead) - rhythm.foretold[cycle]) / _MEMORY[cycle]
        rhythm.came[cycle] += (np.sign(lead) * (came - usual) - rhythm.came[cycle]) / _MEMORY[cycle]
        usual += trust * lead


@step
def _has_come_round(table: Singles, at: int) -> bool:
    """A clock that is set back revisits a quarter too, but has seen none half a cycle away."""
    for ahead in range(len(table) // 4, 3 * len(table) // 4):
        if not np.isnan(table[(at + ahead) % len(table)]):
            return True
    return False


@step
def _centre(table: Singles) -> None:
    total = count = 0.0
    for value in table:
        if value == value:
            total, count = total + value, count + 1
    for at in range(len(table)):
        table[at] -= total / count


@step
def _trust(rhythm: CStruct, cycle: int) -> float:
    """From 0 to 1."""
    if rhythm.came[cycle] <= _SLACK * rhythm.foretold[cycle]:
        return 0.0
    return min((rhythm.came[cycle] / rhythm.foretold[cycle] - _SLACK) / (1 - 2 * _SLACK), 1.0)


@step
def _span(cycle: int) -> tuple[int, int]:
    return (DAY, WEEK) if cycle else (0, DAY)


@step
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))
