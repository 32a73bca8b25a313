"""A stream's own time, which only moves forward whatever its records claim."""

from math import nan

import numpy as np
from msgspec.structs import astuple

from outlane.arrays import Floats, Ints
from outlane.native.compiled import bind, kernel
from outlane.rows import NO_KEY, Call, Rows, Stage
from outlane.state.state import State
from outlane.storage.plain import Stored

# A time strays if it is further from the latest than this many seconds, and than ten intervals.
_TOLERANCE = 300.0
# So many strays in a row are believed. Going back takes more, since backlogs are common.
_FORWARD, _BACK = 3, 1000
# One key's clock may be wrong, so its strays after the first count for this little.
_SAME_KEY = 0.003
_SEEDED = 10.0  # Training's interval counts as that of so many records.
_MOST_OWED = 1800.0  # seconds, so that a backfill does not stop the clock for long after it
_SPAN = 10_000
_NEVER = 1e11  # in the year 5138

# The columns of `rows.clock`: the seconds since the stream began, the mean interval between
# records, and the record's own time, unless that is ahead of the stream's.
ELAPSED, INTERVAL, TIME = range(3)
_LATEST = 1  # among the hands


class SavedClock(Stored, frozen=True):
    elapsed: float = 0.0  # seconds since the stream began
    latest: float = nan  # the latest time that was believed
    interval: float = 1.0  # Until records show otherwise, they come one a second.
    timed: float = 0.0  # how many records the interval is the mean of
    ahead: float = 0.0  # strays in a row, each way
    behind: float = 0.0
    slot: float = 0.0  # of the last record
    strays: float = 0.0  # records since the last whose time was believed
    owed: float = 0.0  # the seconds that they were given, which later steps pay back


class Clock(Stage):
    """Records move it, and so does word that time has passed without any."""

    def __init__(self, state: State, interval: float | None = None) -> None:
        first = SavedClock(interval=interval, timed=_SEEDED) if interval else SavedClock()
        self._hands = np.array(astuple(state.unkeyed("clock", SavedClock, self._save) or first))

    def advance(self, rows: Rows) -> None:
        tick(self._hands if rows.learn else self._hands.copy(), rows.times, rows.slots, rows.clock)

    def shortcut(self, row: Rows) -> list[Call]:
        return [bind(tick, self._hands, row.times, row.slots, row.clock)] if row.learn else []

    def wait(self, until: float) -> float:
        """Move on to a time in seconds since 1970, and return the seconds since the start."""
        if _NEVER > until > self._hands[_LATEST]:
            self._hands[ELAPSED] += until - self._hands[_LATEST]
            self._hands[_LATEST] = until
        return float(self._hands[ELAPSED])

    def _save(self) -> SavedClock:
        return SavedClock(*self._hands.tolist())


@kernel
def tick(hands: Floats, times: Floats, slots: Ints, readings: Floats) -> None:
    """A record whose time is unknown or strays is taken to come one interval after the last."""
    elapsed, latest, interval, timed, ahead, behind, slot, strays, owed = hands
    for i in range(len(times)):
        time = times[i] if abs(times[i]) < _NEVER else np.nan
        step, tolerance = time - latest, max(_TOLERANCE, 10 * interval)
        vote = _SAME_KEY if slots[i] == slot != NO_KEY and strays else 1.0
        ahead = ahead + vote if step > tolerance + owed else 0.0
        behind = behind + vote if step < -tolerance else 0.0
        strays += 1
        if -tolerance <= step <= tolerance + owed or ahead >= _FORWARD:
            step, timed = max(step, 0.0), min(timed + strays, _SPAN)
            mean = min(step / strays, tolerance)
            interval += (mean - interval) * min(strays / timed, 1.0)
            elapsed, owed = elapsed + max(step - owed, 0.0), max(owed - step, 0.0)
            latest, ahead, strays = max(latest, time), 0.0, 0.0
        elif time == time and (latest != latest or behind >= _BACK):
            elapsed, latest, behind, strays, owed = elapsed + interval, time, 0.0, 0.0, 0.0
        else:
            elapsed, owed = elapsed + interval, min(owed + interval, max(_MOST_OWED, tolerance))
        slot = np.float64(slots[i])
        readings[i, ELAPSED], readings[i, INTERVAL] = elapsed, interval
        readings[i, TIME] = latest if time > latest else time
    for hand, value in enumerate(
        (elapsed, latest, interval, timed, ahead, behind, slot, strays, owed)
    ):
        hands[hand] = value
