"""One field of one key: its level, how far it usually lies from that, and how both move.

A young key learns from every value, in a plain mean. A grown one follows slowly, in clipped steps,
and holds still while it is away from its level. If it stays away for a whole pace, the level moves
there at once, and the change has been accepted.
"""

from math import sqrt

import numpy as np

from outlane.native.compiled import step
from outlane.native.layout import CStruct, floats

# Every key has these. `unit` is the least that its spread is taken to be, and `age` counts values.
LEVEL = np.dtype([("level", "<f8"), ("unit", "<f4"), ("age", "u1")])
COURSE = floats(
    "count spread slope",  # values seen; their standard deviation lately; the trend in a second
    "unrest away",  # the recent mean of |z|, and for how many paces that has been too high
    "new_level new_spread",  # of the values while away
    "old_level old_for",  # the level before the last accepted change, and its paces left
    "last repeats longest",  # the latest value, how often it has repeated, and the most ever
)
# How a field's unit depends on its level, among the keys of training: (level / typical) ** power.
SIZES = floats("typical unit power")

YOUNG = 16
SETTLED = 255  # values, after which a key stops learning unless the stream adapts
# A difference past this tells nothing that can be learned, and would overflow a unit.
VAST = 1e30
# The mean of |z| is 1 / 1.25 for a Gaussian.
DEVIATION = 1.25

# In spreads: a value that holds the level still, the unrest that does, the unrest that is calm
# again, and the largest step.
WILD, _RESTLESS, _CALM, _STEP = 6.0, 2.5, 1.5, 3.0
_RECOVERED = 4.5  # A value this far inside the recent ones ends the unrest at once.
_UNREST_WEIGHT = 1 / 8
# How far back the level and the spread look: so many paces, and so many values at least.
_LEVEL_SPAN, _SPREAD_SPAN = (4.0, 48.0), (16.0, 200.0)
OLD_FOR = 28.0  # paces, which by default are a week
SMALLEST = 0.001  # of the typical level
_SURE = 4  # With fewer values than this, a level is not trusted over a wild one.


@step
def spread_of(level: CStruct, course: CStruct) -> float:
    """A young level is uncertain, and that adds to how far from it a value may lie."""
    if level.age < YOUNG:
        return level.unit * sqrt(1 + 1 / level.age) if level.age else np.float64(level.unit)
    return max(np.float64(level.unit), course.spread)


@step
def is_back(value: float, level: CStruct, course: CStruct) -> bool:
    """Whether a value fits the level before the last accepted change better than the new one."""
    from_new, from_old = abs(value - level.level), abs(value - course.old_level)
    return (
        course.old_for > 0
        and from_old < min(from_new, WILD * level.unit)
        and from_new > _STEP * level.unit
    )


@step
def stuck_z(reading: float, course: CStruct) -> float:
    """How far out a repeated reading counts as lying, or 0 if the key has shown such runs.

    The square leaves room for chance, and spares a field that seldom moves at all.
    """
    share = (course.repeats + 1) / (course.longest + 3) ** 2
    return 2 * WILD * share if reading == course.last and share > 1 and course.count else 0.0


@step
def learn_roughly(offset: float, level: CStruct, sizes: CStruct) -> None:
    """For a young key, and for one that has no room for a course."""
    count = min(level.age + 1.0, _LEVEL_SPAN[1] if level.age >= SETTLED else SETTLED)
    unit: float = np.float64(level.unit)
    if not level.age or (level.age < _SURE and abs(offset) > WILD * unit):
        level.level, level.age, unit = level.level + offset, 0, 0.0
    else:
        level.level += clip(offset, _STEP * unit) / count
        unit += (DEVIATION * min(abs(offset), 2 * WILD * unit) - unit) / (count + _SURE)
    level.unit = min(max(unit, unit_at(level.level, sizes)), VAST)
    level.age += level.age < SETTLED


@step
def unit_at(level: float, sizes: CStruct) -> float:
    """What the keys of training suggest. A level near 0 says little of a key's size."""
    return sizes.unit * max(level / sizes.typical, SMALLEST) ** sizes.power


@step
def note_reading(reading: float, course: CStruct) -> None:
    if reading == course.last:
        course.repeats += 1
    else:
        course.longest, course.repeats = max(course.longest, course.repeats), 0
    course.last = reading


@step
def is_away(z: float, course: CStruct) -> bool:
    if abs(z) < course.unrest - _RECOVERED:
        course.unrest = _RESTLESS
    course.unrest += _UNREST_WEIGHT * (min(abs(z), WILD) - course.unrest)
    return abs(z) >= WILD or course.unrest > _RESTLESS


@step
def come_back(paces: float, course: CStruct) -> None:
    """A quarter of a pace of calm undoes any time away."""
    course.away = max(course.away - paces * (4 if course.unrest < _CALM else 1), 0.0)


@step
def follow(offset: float, paces: float, seconds: float, level: CStruct, course: CStruct) -> None:
    """Holt's smoothing of a level and its trend, damped so that it never overshoots."""
    spread = max(np.float64(level.unit), course.spread)
    move, weight = clip(offset, _STEP * spread), _weight(paces, _LEVEL_SPAN)
    course.count += 1
    level.level += max(weight, 1 / course.count) * move
    if seconds > 0:
        course.slope += weight * weight * move / (8 * seconds)
    if not course.repeats:  # A field that is mostly still is measured by its moves.
        size = DEVIATION * min(abs(offset), _STEP * spread)
        course.spread += max(_weight(paces, _SPREAD_SPAN), 1 / course.count) * (
            size - course.spread
        )


@step
def stay_away(value: float, paces: float, seconds: float, level: CStruct, course: CStruct) -> bool:
    """Hold still, and return whether the change has now lasted long enough to be accepted."""
    if not course.away:
        course.new_level, course.new_spread = value, 0.0
    course.away += paces
    if paces:  # The last third of the pace counts most, since the first may be a passage.
        weight, offset = max(paces / course.away, 3 * paces), value - course.new_level
        course.new_level += weight * offset
        course.new_spread += weight * (DEVIATION * abs(offset) - course.new_spread)
    spread, jump = max(np.float64(level.unit), course.spread), course.new_level - level.level
    # Unrest outlasts its cause, so the value in hand must be away too.
    still = abs(value - level.level) > _CALM * spread or course.repeats > 0
    if course.away < 1 - 1e-9 or course.unrest <= _RESTLESS or not still:
        return False
    # A second small change the same way is a trend too steep to have been followed. Any other
    # change shows that the slope foretells nothing.
    crept = abs(jump) < WILD * spread and jump * (level.level - course.old_level) > 0
    if crept and course.old_for > 0 and seconds:
        course.slope += jump / max(OLD_FOR - course.old_for, 1.0) * paces / seconds
    else:
        course.slope = 0.0
    returned = course.old_for > 0 and abs(course.new_level - course.old_level) < WILD * level.unit
    course.old_level, course.old_for = level.level, 0.0 if returned else OLD_FOR
    level.level, course.spread = course.new_level, course.new_spread
    course.longest = max(course.longest, course.repeats)
    course.away = course.unrest = 0.0
    return True


@step
def _weight(paces: float, span: tuple[float, float]) -> float:
    return min(paces / span[0], 1 / span[1])


@step
def clip(value: float, bound: float) -> float:
    return max(-bound, min(value, bound))
