"""When a run of alerts is an incident, and when it is over.

From an alert on, each record of its key adds to a sum of evidence:

    S ← S + log(ε p^(ε − 1)),    and the run is over if S falls to 0

Over normal records the mean of ε p^(ε − 1) is 1, so fewer than one in e^h starts a sum that reaches
h. An incident therefore opens at h = log(records a day / budget). Two things keep that true of real
scores. They come in clusters, so only a run's peak counts in full. And a p-value far rarer than the
rows behind it is a guess, so past that point its surprise counts for half.
"""

from math import log

import numpy as np

from outlane.arrays import Floats
from outlane.native.compiled import kernel, step
from outlane.native.layout import CStruct, floats

ALERT = floats("source position element time score p_value action")
RUN = floats(
    "alerts kind slot evidence peak",
    "records since gap calm",  # in all; since the last alert; between alerts; towards resolving
    "accepted",  # how many records it had when a change was last accepted
    "born last seen",  # the clock at the first alert, at the last one, and at the last record
    "born_row seen_row seen_time",  # the stream's count of records then, and that record's time
    "first_source first_position first_element first_time",
    "last_source last_position last_element last_time",
    "worst_source worst_position worst_element worst_time worst_score worst_p action",
    "next_sample next_update status row",  # events: the counts due for one, and the latest
)
WATCH = floats(
    "rate persistence wander budget",
    "known",  # the surprise, −log p, that is not yet a guess
    "sparse",  # the evidence that the stream alerts too often, though too seldom to form runs
    "crowd crowd_spread linked",  # the log scores of the whole stream's run, and its last key
    "checked rows open events",  # the last look for silence, and three counts
    "row now time interval",  # of the record in hand
)

BURST, SHIFT = 1, 2  # A run's kind, which is 0 until it is an incident.
# Events. A sampled alert is only explained, to learn the incident's main fields.
NOTHING, SAMPLED, OPENED, UPDATED, RESOLVED, STALE = range(6)

GUESSED = 150.0  # times rarer than the rarest of the held-out rows
EPSILON = 0.1  # as in the Bayes factor
# Persistence is measured among the highest tenth of the scores. On simulated traffic, those far
# higher up stay high for about this many times as long.
_CLUSTERS = 4.0
# An incident takes three alerts however gross they are, or fewer that stand for this many seconds,
# since one wild record in a second is no reason to wake anyone.
_ALONE, FEWEST = 290.0, 3
SHIFTED = 16.0  # Sparse alerts are tested for coming at this many times the rate.
_DAY = 86_400.0
_ORDINARY = 0.01  # A record with a smaller p-value is no sign of recovery.
_CALM = 10.0  # times an incident's usual gap between alerts
_LASTING_RECORDS, _LASTING_SECONDS = 1000, 6 * 3600.0
_HOLD_RECORDS, _HOLD_SECONDS = 1000, 300.0
_STALE_SECONDS, _STALE_INTERVALS = 900.0, 20


@step
def threshold(watch: CStruct) -> float:
    return max(log(_DAY / (max(watch.interval, 1e-6) * watch.budget)), 1.0)


@kernel
def weigh(watch: CStruct, run: CStruct, p_value: float, persistence: float, seconds: float) -> bool:
    """Add the evidence of a record that stands for so long. Returns whether it is now enough."""
    surprise, enough = -log(max(p_value, 1e-300)), threshold(watch)
    term = log(EPSILON) + (1 - EPSILON) * min(surprise, (surprise + watch.known) / 2)
    if term > 0:
        share = 1 / (1 + _CLUSTERS * persistence / (1 - persistence))
        run.evidence += share * term + (1 - share) * max(term - run.peak, 0.0)
    run.evidence = min(run.evidence + min(term, 0.0), enough)
    run.peak = min(max(run.peak, term), run.evidence)
    return run.evidence >= enough and (run.alerts >= FEWEST or run.alerts * seconds >= _ALONE)


@kernel
def weigh_sparse(watch: CStruct, alerted: bool) -> bool:
    """The same sum for the stream's alerts alone, by the odds of SHIFTED times the rate.

    It must go twice as high, since a rate that is a little off would in time reach the threshold.
    """
    shifted = min(SHIFTED * watch.rate, (1 + watch.rate) / 2)
    if not alerted:
        watch.sparse = max(watch.sparse - (1 - watch.wander) * (shifted - watch.rate), 0.0)
        return False
    watch.sparse += (1 - watch.wander) * log(shifted / watch.rate)
    return watch.sparse >= 2 * threshold(watch)


@kernel
def add_alert(watch: CStruct, run: CStruct, alert: CStruct, urgency: Floats) -> int:
    """Start a run or continue it, and return the event."""
    if not run.alerts:
        run.evidence = run.peak = run.records = run.since = run.gap = run.calm = run.accepted = 0
        run.first_source, run.first_position = alert.source, alert.position
        run.first_element = alert.element
        run.first_time, run.born, run.born_row = alert.time, watch.now, watch.rows
        run.action, run.worst_p, run.next_sample, run.next_update = alert.action, np.inf, 0, 100
    _count(watch, run)
    run.alerts += 1
    run.gap += (run.since + 1 - run.gap) / min(run.alerts, 16)
    run.calm = max(0.0, run.calm - min(_CALM * _gap(watch, run), (1 / watch.rate - 1) / 4))
    run.since, run.last = 0, watch.now
    run.last_source, run.last_position, run.last_time = alert.source, alert.position, alert.time
    run.last_element = alert.element
    if alert.p_value < run.worst_p or (
        alert.p_value == run.worst_p and alert.score > run.worst_score
    ):
        run.worst_source, run.worst_position = alert.source, alert.position
        run.worst_element = alert.element
        run.worst_time, run.worst_score, run.worst_p = alert.time, alert.score, alert.p_value
    escalated = urgency[int(alert.action)] > urgency[int(run.action)]
    if escalated:
        run.action = alert.action
    return _news(run, escalated) if run.kind else NOTHING


@kernel
def _news(run: CStruct, escalated: bool) -> int:
    """An open incident is updated when it escalates, comes to last, or has grown tenfold."""
    # The stream's clock may have been moved by a backfill, so the alerts' own times must agree.
    long = run.last - run.born >= _LASTING_SECONDS
    long = long and not run.last_time - run.first_time < _LASTING_SECONDS
    lasting = long or run.records >= _LASTING_RECORDS
    if escalated or run.alerts >= run.next_update or (lasting and run.kind == BURST):
        run.kind = SHIFT if lasting else run.kind
        run.next_update = max(run.next_update, 10 * run.alerts)
        return UPDATED
    if run.alerts >= run.next_sample:
        run.next_sample = 1.25 * run.alerts
        return SAMPLED
    return NOTHING


@kernel
def add_normal(watch: CStruct, run: CStruct, p_value: float) -> int:
    """The sparser an incident's alerts were, the more normal records it takes to resolve it."""
    _count(watch, run)
    run.since += 1
    run.calm += p_value > _ORDINARY
    held = run.calm < _HOLD_RECORDS and watch.now - run.last < _HOLD_SECONDS
    return RESOLVED if run.kind and not held and run.calm >= _CALM * _gap(watch, run) else NOTHING


def was_accepted(run: CStruct) -> bool:
    """Whether its alerts stopped soon after a change was accepted, and so because of that."""
    return bool(0 < 2 * (run["records"] - run["since"]) <= 3 * run["accepted"])


@kernel
def is_silent(watch: CStruct, run: CStruct, waited: bool) -> bool:
    """The clock alone may have been moved by a backfill, or by one key that is ahead.

    So the record in hand must be that much later too, and the key must have missed many turns.
    """
    limit = max(_STALE_SECONDS, _STALE_INTERVALS * (run.seen - run.born) / run.records)
    turn = (run.seen_row - run.born_row + 1) / run.records
    missed = watch.rows - run.seen_row > _STALE_INTERVALS * turn
    return watch.now - run.seen > limit and (
        waited or (missed and not watch.time - run.seen_time <= limit)
    )


@step
def _count(watch: CStruct, run: CStruct) -> None:
    run.records += 1
    run.seen, run.seen_row, run.seen_time = watch.now, watch.rows, watch.time


@step
def _gap(watch: CStruct, run: CStruct) -> float:
    """The records from one alert to the next, within the limits of what counts as an incident."""
    return max(1.0, min(run.gap, 1 / (SHIFTED * watch.rate)))
