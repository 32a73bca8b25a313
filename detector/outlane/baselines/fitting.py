"""Training's rows go through the baselines as a stream's would, and leave them warm.

So each row's z comes from the rows before it, as a new row's will. Only a start is measured first.
"""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from outlane.arrays import Flags, Floats, Ints
from outlane.baselines import rhythm
from outlane.baselines.baselines import TYPICAL, Bank, Baselines
from outlane.baselines.expecting import MOST_COURSES, MOST_RHYTHMS, Expecting
from outlane.baselines.first_look import DAY, since_first, size_of, start_key, typical_key
from outlane.baselines.levels import VAST
from outlane.baselines.zones import Zone
from outlane.native.compiled import kernel
from outlane.native.layout import CStructs
from outlane.rows import NO_KEY, Rows
from outlane.state.state import State

_REGULAR = 100  # rows, with which a key's own unit is known to within about a tenth
_MOST_LEVELS = 2_000_000  # fields in all, at 13 bytes
_MOST_COURSES = MOST_COURSES // 8
_SHARING_KEYS = 3, 32  # the fewest and the most whose rhythms make the shared one
# When a day's rhythm has earned its trust, and when a week's has been seen once and twice.
_LEARNED = 1.25 * DAY, 8 * DAY, 15 * DAY
# A rhythm is strong if it makes the mean offset of a stretch of so many seconds so much smaller.
_STRETCH, _STRONG = 7200.0, 4.0
_LEAST_UNIT = 0.01  # as a share of the whole swing, for a rhythm with no noise


class Fitted(NamedTuple):
    baselines: Baselines
    settled: Flags  # the rows from after the rhythms were learned


def fit_baselines(rows: Rows, normal: Flags, state: State, zone: Zone | None) -> Fitted:
    """Leaves the rows' z in their `values`. With no `zone` there is no time to follow."""
    usable = normal & rows.joins if (normal & rows.joins).any() else normal
    numbers = np.where(np.abs(rows.numbers) < VAST, rows.numbers, np.nan)
    order, digests = np.argsort(rows.slots, kind="stable"), np.zeros(state.end, np.int64)
    digests[rows.slots] = rows.digests
    ends = rows.slots[order].searchsorted(np.arange(state.end + 1))
    counts = np.bincount(rows.slots[usable], minlength=state.end)
    regular = np.flatnonzero(counts >= min(_REGULAR, usable.sum() / 2))
    regular = regular[: MOST_RHYTHMS // numbers.shape[1]]
    own = [order[ends[slot] : ends[slot + 1]] for slot in regular]

    order = order[usable[order]]
    start = typical_key(numbers[order], rows.slots[order], len(regular))
    for place, at in enumerate((each[usable[each]] for each in own), 1):
        start_key(numbers[at], rows.times[at] if zone else None, start, place)
    # Keys that come and go show no rhythm, and would only fill the tables.
    start = replace(start, digests=digests[regular], zone=zone if own else None)
    stage = Expecting(state, start, by_key=True, adapt=True)
    stage.advance(rows)
    # From here on, only time moves the level of a regular key.
    stage.bank.courses["count"][regular[regular < len(stage.bank.courses)]] = np.inf

    settled = _settled(rows, usable) if start.zone else np.ones(len(rows), np.bool_)
    if not settled.all():
        for slot, at in zip(regular.tolist(), own, strict=True):
            _narrow(rows, at, at[settled[at] & usable[at]], stage.bank, slot)
    busiest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
    slots = np.append(regular, busiest[~np.isin(busiest, regular)])
    slots = slots[(slots != NO_KEY) | (rows.keys is None)]
    return Fitted(_as_left(start, stage.bank, slots, digests), settled)


def _settled(rows: Rows, usable: Flags) -> Flags:
    """Until a strong rhythm is learned, its swings would set the bar. A quarter stay anyway."""
    seconds, settled = since_first(rows.times), np.ones(len(rows), bool)
    _, first, key = np.unique(rows.slots, return_index=True, return_inverse=True)
    offsets = np.nan_to_num(rows.values.clip(-3, 3)) * rows.scales / rows.scales[first[key]]
    _, stretch = np.unique(seconds // _STRETCH * len(first) + key, return_inverse=True)
    means = np.array([np.bincount(stretch, each) for each in offsets.T]) / np.bincount(stretch)
    for learned in _LEARNED:
        later = seconds >= learned
        before, after = (np.unique(stretch[usable & each]) for each in (settled & ~later, later))
        if len(before) and np.sum(usable & later) >= max(usable.sum() / 4, _REGULAR):
            errors = [np.abs(means[:, each]).mean(axis=1) for each in (before, after)]
            settled = later if (errors[0] > _STRONG * errors[1]).any() else settled
    return settled


def _narrow(rows: Rows, own: Ints, settled: Ints, bank: Bank, slot: int) -> None:
    """A key's unit began as its whole swing. From now on it is what its rhythm leaves over."""
    offsets, numbers = rows.values[settled] * rows.scales[settled], rows.numbers[settled]
    offsets[1:][numbers[1:] == numbers[:-1]] = 0
    units, left = bank.levels["unit"][slot], np.array([size_of(each) for each in offsets[1:].T])
    known = (left > 0) & (len(settled) >= _REGULAR // 2)
    units[known] = np.maximum(left, _LEAST_UNIT * units).clip(max=VAST)[known]
    with np.errstate(over="ignore"):
        for each in (rows.values, rows.swings):
            each[own] *= rows.scales[own] / units
    rows.scales[own] = units
    if slot < len(bank.courses):
        bank.courses["spread"][slot] = np.minimum(bank.courses["spread"][slot], units)


def _as_left(start: Baselines, bank: Bank, slots: Ints, digests: Ints) -> Baselines:
    """These slots, as far as there is room. The regular ones come first."""
    fields, regular = len(start.sizes), len(start.digests) if start.zone else 0
    slots = slots[: _MOST_LEVELS // fields]
    rooms = len(slots), _MOST_COURSES // fields, regular, regular
    left = Bank(*(_gather(part, slots[:room]) for part, room in zip(bank, rooms, strict=True)))
    left.levels[TYPICAL] = start.bank.levels[TYPICAL]
    left.courses[TYPICAL] = start.bank.courses[TYPICAL]
    left.rhythms["values"] = 0  # The stream may begin at any time.
    return replace(start, digests=digests[slots], bank=left, shared=_shared(left, start.positive))


def _gather(part: NDArray[Any], slots: Ints) -> NDArray[Any]:
    """After a place for the typical key. A slot that had no room in the part gets zeros."""
    rows, held = np.zeros((1 + len(slots), *part.shape[1:]), part.dtype), slots < len(part)
    rows[1:][held] = part[slots[held]]
    return rows


def _shared(bank: Bank, positive: Flags) -> NDArray[np.float32]:
    """The median swings of the busiest keys. Where the keys disagree, those are about 0."""
    keys = slice(1, min(len(bank.rhythms), 1 + _SHARING_KEYS[1]))
    swings = _weeks(bank.rhythms[keys], bank.tables[keys])
    levels = bank.levels["level"][keys]
    swings /= np.where(positive, np.where(levels > 0, levels, np.inf), 1.0)[..., None]
    shared = np.median(swings, axis=0) if len(swings) >= _SHARING_KEYS[0] else np.zeros(0)
    return shared.astype(np.float32) if shared.any() else np.zeros((len(positive), 0), np.float32)


@kernel
def _weeks(rhythms: CStructs, tables: NDArray[np.float32]) -> Floats:
    swings = np.zeros((*rhythms.shape, rhythm.WEEK))
    for key, j in np.ndindex(rhythms.shape):
        for quarter in range(rhythm.WEEK if rhythms[key, j].begun else 0):
            swings[key, j, quarter] = rhythm.swing_in(
                quarter, rhythms[key, j], tables[key, j], 0.0
            )[0]
    return swings
