"""The loop that takes each record to its key's run and to the whole stream's.

The whole stream's run is at slot NO_KEY. In a keyed stream it links alerts of different keys, so
that trouble on many is one incident. While it runs, a key has its own only if it stands out from
that crowd.
"""

from math import exp, log1p

import numpy as np

from outlane.arrays import Codes, Flags, Floats, Ints
from outlane.incidents.runs import (
    BURST,
    FEWEST,
    NOTHING,
    OPENED,
    RESOLVED,
    SHIFT,
    SHIFTED,
    STALE,
    add_alert,
    add_normal,
    is_silent,
    weigh,
    weigh_sparse,
)
from outlane.native.compiled import kernel, step
from outlane.native.layout import CStruct, CStructs
from outlane.rows import FOR_ALL, NO_KEY
from outlane.state.clock import ELAPSED, INTERVAL, TIME
from outlane.state.pace import GAP

MAX_OPEN = 64  # More than this is a matter of the whole stream.
# The crowd's median log score and the median distance from it move by this share at each alert.
_CROWD_STEP, _LEAST_SPREAD = 0.25, 0.02
_GROSS = 1e-8


@kernel
def follow(
    watches: CStructs,
    runs: CStructs,
    opened: Ints,
    events: CStructs,
    rows: tuple[Ints, Flags, Ints, Floats, Floats, Floats, Codes],
    keyed: bool,
    alerts: CStructs,
    urgency: Floats,
    start: int,
) -> int:
    """Follow the records from `start` until `events` is nearly full, and return the next row.

    `alerts` are those from `start` on, and `opened` lists the slots of the open incidents.
    """
    slots, new, actions, p_values, clock, pace, accepted = rows
    watch, whole, count = watches[0], runs[NO_KEY], 0
    for i in range(start, len(slots)):
        if watch.events + MAX_OPEN + 4 > len(events):
            return i
        slot, run, alerted = slots[i], runs[slots[i]], actions[i] > 0
        watch.row, watch.rows, watch.now = i, watch.rows + 1, clock[i, ELAPSED]
        watch.time, watch.interval = clock[i, TIME], clock[i, INTERVAL]
        if new[i] and run.kind:
            _emit(watch, run, STALE, opened, events)
        if new[i]:
            run.alerts = 0
        if watch.open and watch.now >= watch.checked + 1:
            close_silent(watch, runs, opened, events, False)
        for k in range(int(watch.open) if accepted[i] else 0):
            if accepted[i] == FOR_ALL or opened[k] == slot or opened[k] == NO_KEY:
                runs[opened[k]].accepted = runs[opened[k]].records

        linked, p_value, seconds = alerted, p_values[i], max(pace[i, GAP], watch.interval)
        if slot != NO_KEY and alerted:
            crowded = whole.alerts >= FEWEST or whole.kind > 0
            full = watch.open - (whole.kind > 0) >= MAX_OPEN
            other = whole.alerts > 0 and watch.linked != slot
            linked = full or ((crowded or not run.alerts) and (other or not whole.alerts))
            run.slot, status = slot, add_alert(watch, run, alerts[count], urgency)
            if not (run.kind or full):
                among = _among_crowd(watch, whole, alerts[count].score) if crowded else 0.0
                # Where other keys have just alerted, this may be the start of a crowd.
                alone = seconds * (not other)
                # Chance made no cluster of gross scores, so against the crowd each counts in full.
                persistence = watch.persistence * (p_value > _GROSS * among)
                status = _test(watch, run, max(p_value, among), persistence, alone, True)
            _emit(watch, run, status, opened, events)
            linked = linked and (status == OPENED or not run.kind)
        elif slot != NO_KEY and run.alerts:
            _emit(watch, run, add_normal(watch, run, p_value), opened, events)
            if run.alerts and not run.kind:
                _test(watch, run, p_value, watch.persistence, seconds, False)

        sparse = not whole.kind and weigh_sparse(watch, linked)
        if linked:
            _join_crowd(watch, whole, slot, alerts[count].score)
            status = add_alert(watch, whole, alerts[count], urgency)
            if sparse:
                whole.kind, whole.gap, status = SHIFT, 1 / (SHIFTED * watch.rate), OPENED
            elif not whole.kind:
                status = _test(watch, whole, p_value, watch.wander, seconds * (not keyed), True)
            _emit(watch, whole, status, opened, events)
        elif whole.alerts:
            _emit(
                watch, whole, add_normal(watch, whole, 1.0 if alerted else p_value), opened, events
            )
            if whole.alerts and not whole.kind:
                # An alert that is not linked is its own key's affair.
                _test(watch, whole, 0.5 if alerted else p_value, watch.wander, 0.0, False)
        count += alerted
    return len(slots)


@step
def _test(
    watch: CStruct, run: CStruct, p_value: float, persistence: float, seconds: float, alert: bool
) -> int:
    """Weigh a record of a run that is no incident yet. Only an alert can make it one."""
    if weigh(watch, run, p_value, persistence, seconds) and alert:
        run.kind = BURST
        return OPENED
    if run.evidence <= 0:
        run.alerts = 0
    return NOTHING


@step
def _join_crowd(watch: CStruct, whole: CStruct, slot: int, score: float) -> None:
    """Medians, since a key that stands out must not draw the crowd after it."""
    offset, watch.linked = log1p(max(score, 0.0)) - watch.crowd, slot
    if not whole.alerts:
        watch.crowd, watch.crowd_spread = watch.crowd + offset, 1.0
        return
    watch.crowd += _CROWD_STEP * watch.crowd_spread * np.sign(offset)
    wider = (1 + _CROWD_STEP) ** np.sign(abs(offset) - watch.crowd_spread)
    watch.crowd_spread = max(watch.crowd_spread * wider, _LEAST_SPREAD)


@step
def _among_crowd(watch: CStruct, whole: CStruct, score: float) -> float:
    """The share of the stream's records that now score as high: a p-value, given the crowd."""
    spreads = (log1p(max(score, 0.0)) - watch.crowd) / max(watch.crowd_spread, _LEAST_SPREAD)
    return exp(min(2 - spreads / 2, 0.0)) / max(whole.gap, whole.since, 1.0)


@kernel
def close_silent(
    watch: CStruct, runs: CStructs, opened: Ints, events: CStructs, waited: bool
) -> None:
    watch.checked = watch.now
    for k in range(int(watch.open) - 1, -1, -1):
        if is_silent(watch, runs[opened[k]], waited):
            _emit(watch, runs[opened[k]], STALE, opened, events)


@kernel
def _emit(watch: CStruct, run: CStruct, status: int, opened: Ints, events: CStructs) -> None:
    """Copy the run into `events`, and keep the list of open incidents in its order."""
    if status == NOTHING:
        return
    run.status, run.row = status, watch.row
    events[int(watch.events)] = run
    watch.events += 1
    if status == OPENED:
        opened[int(watch.open)] = run.slot
        watch.open += 1
        watch.sparse *= run.slot != NO_KEY
    elif status >= RESOLVED:
        watch.open -= 1
        found = False
        for k in range(int(watch.open)):
            found = found or opened[k] == run.slot
            opened[k] = opened[k + found]
        run.alerts = run.kind = 0
