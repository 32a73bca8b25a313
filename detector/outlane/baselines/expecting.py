"""The stage that sets each number against its baseline, and then teaches the baseline.

For a model with context, a number becomes `z = (x − expected) / spread`, by its own key's baseline.
A model without context reads plain values. When it adapts, the whole stream has one baseline, which
moves only when a change is accepted, and the numbers are carried back by as much.
"""

from math import floor
from typing import Any, NamedTuple

import numpy as np

from outlane.arrays import Flags, Floats, Singles, check_shapes
from outlane.baselines import levels, rhythm
from outlane.baselines.baselines import TYPICAL, Bank, Baselines
from outlane.baselines.levels import COURSE, LEVEL, OLD_FOR, SETTLED, VAST, WILD, YOUNG
from outlane.baselines.rhythm import QUARTER, RHYTHM, TABLES
from outlane.baselines.starting import place_of, start_from
from outlane.baselines.zones import Zone, local_time
from outlane.native.compiled import bind, kernel, step
from outlane.native.layout import CStruct, CStructs, read_only
from outlane.rows import FOR_ALL, FOR_KEY, NO_KEY, Call, Rows, Stage
from outlane.state.pace import GAP, KEY_PACES, STREAM_PACES
from outlane.state.state import Kept, State
from outlane.storage.plain import Stored

# For how many fields in all a stream holds a course, at 96 bytes, and a rhythm, at 6 KB.
MOST_COURSES, MOST_RHYTHMS = 800_000, 4000


class Fields(NamedTuple):
    """What holds for a field whatever the key. A value is `centre + unit · z`."""

    sizes: CStructs
    shared: Singles
    positive: Flags
    scaling: Floats  # a row of centres and one of units


class Moment(NamedTuple):
    """When a record comes."""

    quarter: float  # counted from 1970, or NaN
    phase: float  # from −½ at the quarter's start to ½ at its end
    paces: float  # since its key's last record
    seconds: float


class Carried(Stored, frozen=True):
    """The new normal in a state of format 1: `x · gain + offset` took a number back from it."""

    gain: Floats
    offset: Floats

    def __post_init__(self) -> None:
        check_shapes(gain=(self.gain, "d"), offset=(self.offset, "d"))


class Expecting(Stage):
    """`by_key` is for a model with context."""

    def __init__(self, state: State, trained: Baselines, by_key: bool, adapt: bool) -> None:
        fields, rhythms = len(trained.sizes), MOST_RHYTHMS if trained.zone else 0
        levels, courses = (None, MOST_COURSES) if by_key else (fields, fields)
        own = Kept(portable=by_key, by_field=True)
        columns = {
            "levels": own._replace(dtype=LEVEL, cells=levels),
            "courses": own._replace(dtype=COURSE, cells=courses),
            "rhythms": own._replace(dtype=RHYTHM, cells=rhythms),
            "tables": own._replace(dtype=np.float32, shape=TABLES, cells=rhythms),
            "started": Kept(np.bool_),  # from this model's baselines
        }
        self._kept = state.keyed("baselines" if by_key else "stream baseline", columns)
        typical, zone = trained.bank.levels[TYPICAL], trained.zone or Zone.named(None)
        scaling = [[0] * fields, [1] * fields] if by_key else [typical["level"], typical["unit"]]
        known = trained.sizes.copy(), trained.shared, trained.positive, np.array(scaling, float)
        self._trained = *trained.writable, trained.index, *known, zone.changes, zone.offsets
        self._flags = by_key, adapt, trained.zone is not None

        if not by_key and (carried := state.inherited("carried", Carried)):
            self._take_over(carried, trained)

    @property
    def bank(self) -> Bank:
        return Bank(*(self._kept[part] for part in Bank._fields))

    def advance(self, rows: Rows) -> None:
        rows.values, rows.origins, rows.scales, rows.swings = np.empty((4, *rows.numbers.shape))
        _expect(*self._arguments(rows))

    def shortcut(self, row: Rows) -> list[Call]:
        row.origins, row.scales, row.swings = np.empty((3, *row.numbers.shape))
        return [bind(_expect, *self._arguments(row))]

    def _take_over(self, carried: Carried, trained: Baselines) -> None:
        if len(carried.gain) == len(trained.sizes):
            level, course = self.bank.levels[NO_KEY], self.bank.courses[NO_KEY]
            level[:], course[:] = trained.bank.levels[TYPICAL], trained.bank.courses[TYPICAL]
            course["old_level"], course["old_for"] = level["level"], OLD_FOR
            course["spread"] = level["unit"] / carried.gain
            level["level"] = (level["level"] - carried.offset) / carried.gain
            self._kept["started"][NO_KEY] = True

    def _arguments(self, rows: Rows) -> tuple[Any, ...]:
        joins = rows.joins if self._flags[0] else np.full(len(rows), rows.learn)
        given = (read_only(rows.numbers), read_only(rows.times), rows.pace)
        keys = rows.slots, rows.digests, rows.new, joins, self._kept["started"]
        found = rows.values, rows.origins, rows.scales, rows.swings, rows.accepted
        return (*given, *keys), found, tuple(self.bank), self._trained, self._flags


@kernel
def _expect(given: Any, found: Any, kept: Any, trained: Any, flags: Any) -> None:
    _expect_rows(given, found, Bank(*kept), trained, flags)


@step
def _expect_rows(given: Any, found: Any, kept: Bank, model: Any, flags: Any) -> None:
    numbers, times, pace, slots, digests, new, joins, started = given
    values, origins, scales, swings, accepted = found
    trained, index, fields = Bank(*model[:4]), model[4], Fields(*model[5:9])
    by_key, adapt, rhythmic = flags
    for i in range(len(numbers)):
        bank, place, fresh = kept, slots[i] if by_key else NO_KEY, by_key and new[i]
        if fresh or not started[place]:
            source = place_of(digests[i], index) if by_key else TYPICAL
            if joins[i]:
                start_from(trained, source, kept, place, fresh, adapt)
                started[place] = True
            else:
                bank, place = trained, source
        time = local_time(times[i], model[9], model[10]) / QUARTER if rhythmic else np.nan
        quarter = np.float64(floor(time)) if abs(time) < VAST**0.5 else np.nan
        paces = pace[i, KEY_PACES if by_key else STREAM_PACES]
        now = Moment(quarter, time - quarter - 0.5, paces, pace[i, GAP])
        out = values[i], origins[i], scales[i], swings[i]
        if _expect_row(numbers[i], now, bank, place, trained, fields, joins[i], flags, out):
            accepted[i] = FOR_KEY if by_key else FOR_ALL


@step
def _expect_row(
    numbers: Floats,
    now: Moment,
    bank: Bank,
    place: int,
    trained: Bank,
    fields: Fields,
    joins: bool,
    flags: tuple[bool, bool, bool],
    out: tuple[Floats, Floats, Floats, Floats],
) -> bool:
    """Returns whether a change was accepted."""
    (values, origins, scales, swings), (by_key, adapt, _), accepted = out, flags, False
    has_course, has_rhythm = place < len(bank.courses), place < len(bank.rhythms)
    courses = bank.courses[place] if has_course else trained.courses[TYPICAL]
    for j in range(len(numbers)):
        reading, level, course = numbers[j], bank.levels[place, j], courses[j]
        swing = shared = _shared_swing(now, level.level, fields, j)
        if has_rhythm and bank.rhythms[place, j].begun:
            swing = _own_swing(now, shared, bank.rhythms[place, j], bank.tables[place, j])
        spread, stuck = levels.spread_of(level, course), levels.stuck_z(reading, course)
        back = levels.is_back(reading - swing, level, course)
        expected = (course.old_level if back else level.level) + swing
        scales[j] = spread / fields.scaling[1, j]
        origins[j] = expected - fields.scaling[0, j] * scales[j]
        values[j], swings[j] = (reading - origins[j]) / scales[j], swing / scales[j]
        if stuck > abs(values[j]):
            values[j] = stuck

        offset = reading - swing - level.level
        if not (joins and abs(offset) < VAST):
            continue
        if level.age < YOUNG or not has_course:
            if adapt or level.age < SETTLED:
                # A shared swing grows with the level, so it takes its part of the offset.
                part = 1 + shared / level.level if fields.positive[j] and shared else 1.0
                levels.learn_roughly(offset / max(part, 0.25), level, fields.sizes[j])
            continue
        if not course.count:
            course.count, course.longest = level.age, trained.courses[TYPICAL, j].longest
        if has_rhythm and now.quarter == now.quarter:
            own = bank.rhythms[place, j], bank.tables[place, j]
            _visit(reading, now, level.level, spread, shared, adapt, *own)
        levels.note_reading(reading, course)
        if not levels.is_away(WILD if back else max(abs(offset) / spread, stuck), course):
            levels.come_back(now.paces, course)
            if by_key and (adapt or course.count < SETTLED):
                levels.follow(offset, now.paces, now.seconds, level, course)
        elif adapt:
            accepted |= levels.stay_away(reading - swing, now.paces, now.seconds, level, course)
        if adapt:
            level.level += course.slope * now.seconds
            course.old_for = max(course.old_for - now.paces, 0.0)
    return accepted


@step
def _shared_swing(now: Moment, level: float, fields: Fields, j: int) -> float:
    if not fields.shared.shape[1] or now.quarter != now.quarter:
        return 0.0
    middle, change = rhythm.read(fields.shared[j], int(now.quarter))
    return (middle + change * now.phase) * (level if fields.positive[j] else 1.0)


@step
def _own_swing(now: Moment, shared: float, own: CStruct, tables: Singles) -> float:
    if now.quarter != now.quarter:  # A record with no time is taken to come with the last.
        return own.middle
    if now.quarter == own.quarter:
        return own.middle + own.change * now.phase
    middle, change = rhythm.swing_in(int(now.quarter), own, tables, shared)
    return middle + change * now.phase


@step
def _visit(
    reading: float,
    now: Moment,
    level: float,
    spread: float,
    shared: float,
    adapt: bool,
    own: CStruct,
    tables: Singles,
) -> None:
    if not own.begun:
        rhythm.begin(level, own, tables)
    if now.quarter != own.quarter:
        if own.values and adapt:
            rhythm.end_visit(spread, shared, own, tables)
        own.middle, own.change = rhythm.swing_in(int(now.quarter), own, tables, shared)
        own.quarter, own.values, own.swings, own.offsets = now.quarter, 0.0, 0.0, 0.0
    own.values += 1
    own.swings += reading - level - own.change * now.phase
    own.offsets += reading - own.origin
