"""When a run of alerts is an incident, and when it is over.

A run is a key's alerts with short gaps between them. If chance starts runs on a share q of the
records and continues one with probability c, then of N records a day, N q c^(k − 1) start a run
that reaches k alerts. An incident opens when that is within the budget. Alerts far past the
threshold are rarer than q, and so need a shorter run.

The whole stream has a run as well, at slot NO_KEY. In a keyed stream its links are the starts of
the keys' runs, so trouble on many keys is one incident.
"""

from math import e, log
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Flags, Floats, Ints
from outlane.compiled import kernel
from outlane.stream.keys import NO_KEY

Record: TypeAlias = Any
Records: TypeAlias = NDArray[np.void]


def _floats(names: str) -> np.dtype[np.void]:
    """All floats, so that an array of records can be stored as a plain matrix."""
    return np.dtype([(name, np.float64) for name in names.split()])


RUN = _floats(
    "slot kind status row"  # `status` and `row` are those of the latest event
    " alerts surprise chance era"  # the evidence
    " records since gap calm seen last born"  # the clocks
    " first_source first_position first_time action next_sample next_update"
    " last_source last_position last_time"
    " worst_source worst_position worst_time worst_score worst_p"
)
WATCH = _floats("rate persistence budget source background checked era open events")

BURST, SHIFT = 1, 2  # A run's kind, which is 0 until it is an incident.
SAMPLED, OPENED, UPDATED, RESOLVED, STALE = range(5)
MUTED = -1  # As an action: no alert, and yet no sign of recovery.

MAX_OPEN = 64  # on keys; more than that is a matter of the whole stream
FEWEST = 3
_DAY = 86_400.0
# Calibration is not exact, so chance is taken to alert this much more often than it is seen to.
_ALLOWANCE = 2.0
# The budget is split among keys and the whole stream, and among the lengths that a run may have.
_TESTS = 4.0
_MOST_SURPRISE = 25.0
# Alerts at this many times the rate are a shift, even if they are too sparse to form runs.
_SHIFTED = 8.0
_LASTING_RECORDS, _LASTING_SECONDS = 1000, 6 * 3600.0
_HOLD_RECORDS, _HOLD_SECONDS = 1000, 300.0
_STALE_SECONDS, _STALE_INTERVALS = 900.0, 20


@kernel
def follow(
    watches: Records,
    runs: Records,
    opened: Ints,
    events: Records,
    urgency: Floats,
    slots: Ints,
    new: Flags,
    actions: Ints,
    alerts: Floats,
    clock: Floats,
    start: int,
) -> int:
    """Follow the records from `start` until `events` is nearly full, and return the next row.

    `alerts` has a row for each alert from there on: its position, time, score and p-value.
    """
    watch, whole, a = watches[0], runs[NO_KEY], 0
    # Long enough that chance alone never lifts the background to the level of a shift.
    weight = watch.rate * (1 - watch.persistence) / 8
    for i in range(start, len(slots)):
        if watch.events > len(events) - MAX_OPEN - 4:
            return i
        now, run, alerted = clock[i, 0], runs[slots[i]], actions[i] > 0
        if watch.open and (new[i] and run.kind or now >= watch.checked + 1):
            _close_silent(watch, runs, opened, events, slots[i] if new[i] else -1, now, i)
        # An era ends with an incident on the whole stream, which accounts for the runs within it.
        if new[i] or (run.era != watch.era and not run.kind):
            run.alerts = 0
        if not (whole.kind or run.kind):
            watch.background += weight * (alerted - watch.background)
        if not (alerted or run.alerts or whole.alerts):
            continue
        crowded = whole.alerts >= FEWEST or whole.kind > 0
        own, link = False, True
        for slot in (slots[i], NO_KEY):
            run, status = runs[slot], -1
            if alerted and not own and link:
                link = slot == NO_KEY or not run.alerts or crowded or watch.open >= MAX_OPEN
                status = _add(watch, run, alerts[a], actions[i], urgency, now)
                if not run.kind and (slot == NO_KEY or watch.open < MAX_OPEN):
                    crowd = whole.alerts / whole.records if slot != NO_KEY and crowded else 0.0
                    if _opens(watch, run, crowd, clock[i, 1], slot == NO_KEY):
                        status, opened[int(watch.open)] = OPENED, slot
                        watch.open += 1
                        if slot != NO_KEY:  # They were no part of the background after all.
                            watch.background = max(0.0, watch.background - weight * run.alerts)
                own = run.kind > 0
            elif run.alerts:
                run.calm *= actions[i] != MUTED
                status = _pass(watch, run, now)
            if status >= 0:
                run.slot = slot
                _emit(watch, run, opened, events, status, i)
            if slot == NO_KEY:
                break
        a += alerted
    return len(slots)


@kernel
def _longest_gap(rate: float) -> float:
    return max(1.0, min(0.1 // rate, 32.0))


@kernel
def _add(
    watch: Record, run: Record, alert: Floats, action: int, urgency: Floats, now: float
) -> int:
    """Add an alert to a run, and return what there is to say about it, or -1."""
    position, time, score, p_value = alert[0], alert[1], alert[2], alert[3]
    if not run.alerts:
        run.surprise = run.records = run.since = run.gap = run.calm = 0
        run.next_sample = run.next_update = 0
        run.chance = _ALLOWANCE * max(watch.rate, watch.background)
        run.first_source, run.first_position, run.first_time = watch.source, position, time
        run.born, run.era, run.action, run.worst_p = now, watch.era, action, np.inf
    run.alerts += 1
    run.records += 1
    run.surprise += max(0.0, min(log(watch.rate / p_value), _MOST_SURPRISE))
    run.gap += (run.since + 1 - run.gap) / min(run.alerts, 16)
    run.calm = max(0.0, run.calm - min(3 * _gap(watch, run), (1 / watch.rate - 1) / 4))
    run.since, run.seen, run.last = 0, now, now
    run.last_source, run.last_position, run.last_time = watch.source, position, time
    if p_value < run.worst_p or (p_value == run.worst_p and score > run.worst_score):
        run.worst_source, run.worst_position, run.worst_time = watch.source, position, time
        run.worst_score, run.worst_p = score, p_value
    escalated = urgency[action] > urgency[int(run.action)]
    if escalated:
        run.action = action
    if not run.kind:
        return -1
    lasting = run.records >= _LASTING_RECORDS or now - run.born >= _LASTING_SECONDS
    if escalated or run.alerts >= run.next_update or (lasting and run.kind == BURST):
        run.kind = SHIFT if lasting else run.kind
        return UPDATED
    return SAMPLED if run.alerts >= run.next_sample else -1


@kernel
def _opens(watch: Record, run: Record, crowd: float, interval: float, whole: bool) -> bool:
    """`crowd` is the alert rate of the other keys, which a key must stand out from."""
    chance = min(max(run.chance, _ALLOWANCE * crowd), 1.0)
    goes_on = 1 - (1 - watch.persistence) * (1 - chance) ** _longest_gap(watch.rate)
    # The longer runs are, the fewer start. This is the worst case for any c up to `goes_on`.
    starts = max(1 - goes_on, 1 / (e * run.alerts)) * _TESTS * chance * _DAY / max(interval, 1e-6)
    rarity = run.surprise / run.alerts - (run.alerts - 1) * log(goes_on)
    if run.alerts >= FEWEST and goes_on < 1 and rarity >= log(starts / watch.budget):
        run.kind = BURST
    elif whole and watch.background >= min(_SHIFTED * watch.rate, (1 + watch.rate) / 2):
        run.kind, run.gap, watch.background = SHIFT, 1 / watch.background, watch.rate
    return run.kind > 0


@kernel
def _gap(watch: Record, run: Record) -> float:
    """The records from one alert to the next, within the limits of what counts as an incident."""
    return max(4.0, min(run.gap, 1 / (_SHIFTED * watch.rate)))


@kernel
def _pass(watch: Record, run: Record, now: float) -> int:
    """A normal record. The sparser an incident's alerts were, the more it takes to resolve it."""
    run.records += 1
    run.since += 1
    run.calm += 1
    run.seen = now
    if not run.kind:
        if run.since >= _longest_gap(watch.rate):
            run.alerts = 0
        return -1
    held = run.calm < _HOLD_RECORDS and now - run.last < _HOLD_SECONDS
    return -1 if held or run.calm < 10 * _gap(watch, run) else RESOLVED


@kernel
def _close_silent(
    watch: Record, runs: Records, opened: Ints, events: Records, evicted: int, now: float, row: int
) -> None:
    watch.checked = now
    for k in range(int(watch.open) - 1, -1, -1):
        run = runs[opened[k]]
        usual = (run.seen - run.born) / run.records
        if opened[k] == evicted or now - run.seen > max(_STALE_SECONDS, _STALE_INTERVALS * usual):
            _emit(watch, run, opened, events, STALE, row)


@kernel
def _emit(watch: Record, run: Record, opened: Ints, events: Records, status: int, row: int) -> None:
    run.status, run.row = status, row
    events[int(watch.events)] = run
    watch.events += 1
    if status >= RESOLVED:
        watch.open -= 1
        watch.era += run.slot == NO_KEY
        found = False
        for k in range(int(watch.open)):  # Keep the order, which is that of the messages.
            found = found or opened[k] == run.slot
            opened[k] = opened[k + found]
        run.alerts = run.kind = 0
    else:
        run.next_sample = 1.25 * run.alerts
        if status != SAMPLED:
            run.next_update = max(10 * run.alerts, 100)
