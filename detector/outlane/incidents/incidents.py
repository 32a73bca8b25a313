"""Incidents: what people are paged on. `runs` decides when they open and end."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from outlane.arrays import Floats, check_shapes, with_room
from outlane.decision.costs import NORMAL
from outlane.decision.policy import Policy
from outlane.fields.source import WHOLE, Source
from outlane.fields.times import format_times
from outlane.incidents import runs
from outlane.incidents.messages import ALL_KEYS, Incident, Worst
from outlane.incidents.runs import ALERT, RUN, WATCH
from outlane.incidents.watch import MAX_OPEN, close_silent, follow
from outlane.model import Model
from outlane.native.layout import CStruct, CStructs
from outlane.rows import NO_KEY
from outlane.state.state import State
from outlane.storage.plain import Stored
from outlane.verdicts.verdicts import Verdicts

Item = TypeVar("Item")

_STATUSES = {
    runs.OPENED: "opened",
    runs.UPDATED: "updated",
    runs.RESOLVED: "resolved",
    runs.STALE: "stale",
}
_KINDS = {runs.BURST: "burst", runs.SHIFT: "shift"}
_MAIN_FIELDS = 3
_NAMED = ("first", "last", "worst")  # the alerts that an incident names
_KEPT = ("sparse", "crowd", "crowd_spread", "linked", "checked", "rows")


class Note(msgspec.Struct):
    """The texts of an open incident."""

    id: str
    key: str | None
    blame: dict[str, float] = {}
    samples: int = 0
    status: str = "opened"


class SavedIncidents(Stored, frozen=True):
    watch: dict[str, float]
    runs: dict[str, Floats]  # a column for each field of those in progress
    notes: dict[int, Note]  # by slot
    sources: list[Source]
    actions: list[str]

    def __post_init__(self) -> None:
        live = self.runs
        if set(live) != set(RUN.names or ()):
            raise ValueError("the runs of alerts have other columns")
        check_shapes(**{name: (column, "r") for name, column in live.items()})
        sources = [live[f"{which}_source"] for which in _NAMED]
        if not (
            live["slot"].min(initial=0) >= 0
            and np.isin(live["action"], range(len(self.actions))).all()
            and np.isin(sources, range(len(self.sources))).all()
            and sorted(self.notes) == live["slot"][live["kind"] != 0].tolist()
            and set(self.watch) <= set(_KEPT)
            and len(self.notes) <= MAX_OPEN + 1
        ):
            raise ValueError("the runs of alerts do not match their incidents")


class Incidents:
    """Turns a stream's verdicts into incident messages. `budget` is in false incidents a day."""

    def __init__(self, state: State, model: Model, policy: Policy, budget: float) -> None:
        saved = state.unkeyed("incidents", SavedIncidents, self._save)
        saved = saved or SavedIncidents({}, _by_column(np.zeros(0, RUN)), {}, [], [])
        self._state, self._model, self._notes = state, model.id, saved.notes
        self._keyed = model.schema.key is not None
        self._sources, self._actions = saved.sources, saved.actions
        # Runs outlive a change of costs, so their actions are numbered apart from the policy's.
        self._numbers = np.array([_intern(self._actions, name) for name in policy.actions])
        costs = policy.costs.actions  # The dearer an action is when needless, the more urgent.
        self._urgency = np.array(
            [costs[a][NORMAL] if a in costs else -np.inf for a in self._actions]
        )

        slots = saved.runs["slot"].astype(np.int64)
        self._runs = np.zeros(slots.max(initial=0) + 1, RUN)
        for name, column in saved.runs.items():
            self._runs[name][slots] = column
        self._opened = np.resize(np.array([*self._notes], np.int64), MAX_OPEN + 1)
        self._events = np.zeros(2 * MAX_OPEN, RUN)
        self._watches = np.zeros(1, WATCH)
        settings = {"persistence": model.usual.persistence, "wander": model.usual.wander}
        settings |= {"rate": min(max(policy.rate, 1e-12), 0.999), "budget": budget}
        settings["known"] = np.log(runs.GUESSED / model.calibration.lowest_rate)
        for name, value in (saved.watch | settings | {"open": len(self._notes)}).items():
            self._watch[name] = value

    @property
    def _watch(self) -> CStruct:
        return self._watches[0]

    def advance(self, verdicts: Verdicts) -> list[Incident]:
        rows, messages, row = verdicts.rows, [], 0
        alerts, self._runs = (
            self._alerts(verdicts, rows.times),
            with_room(self._runs, self._state.end),
        )
        state = self._watches, self._runs, self._opened, self._events
        given = rows.slots, rows.new, verdicts.action, verdicts.p_value, rows.clock, rows.pace
        while row < len(rows):
            rest = alerts[verdicts.alerts.searchsorted(row) :] if row else alerts
            row = follow(*state, (*given, rows.accepted), self._keyed, rest, self._urgency, row)
            if self._watch["events"]:
                messages += self._report(verdicts)
        return messages

    def wait(self, now: float) -> list[Incident]:
        """End the incidents whose keys have been silent for too long by now."""
        self._watch["now"] = now
        close_silent(self._watch, self._runs, self._opened, self._events, True)
        return list(map(self._end, self._take_events()))

    def open(self) -> list[Incident]:
        """The oldest first."""
        return [self._message(self._runs[slot], note) for slot, note in self._notes.items()]

    def agree_with(self, published: Iterable[Incident]) -> list[Incident]:
        """The messages that make good a replay which differed from the first pass.

        `published` are the incidents that readers know to be open. One that is open here under
        another id keeps theirs, one that is not is ended, and one that they lack is announced.
        """
        unknown, messages = dict(self._notes), []
        for incident in published:
            same = [slot for slot, note in unknown.items() if note.key == incident.key]
            if same:
                unknown.pop(same[0]).id = incident.id
            else:
                messages.append(incident.as_stale())
        opened = (self._message(self._runs[slot], note) for slot, note in unknown.items())
        return messages + [replace(each, status=_STATUSES[runs.OPENED]) for each in opened]

    def _save(self) -> SavedIncidents:
        live = self._runs[self._runs["alerts"] > 0]
        live["row"] = live["status"] = 0  # They depend on where the batches were cut.
        watch = {name: float(self._watch[name]) for name in _KEPT}
        return SavedIncidents(watch, _by_column(live), self._notes, self._sources, self._actions)

    def _alerts(self, verdicts: Verdicts, times: Floats) -> CStructs:
        rows, batch = verdicts.alerts, verdicts.batch
        alerts = np.empty(len(rows), ALERT)
        if len(rows):
            alerts["source"] = _intern(self._sources, batch.source)
            alerts["position"], alerts["time"] = batch.positions[rows], times[rows]
            alerts["element"] = WHOLE if batch.elements is None else batch.elements[rows]
            alerts["score"], alerts["p_value"] = verdicts.score[rows], verdicts.p_value[rows]
            alerts["action"] = self._numbers[verdicts.action[rows]]
        return alerts

    def _take_events(self) -> CStructs:
        count, self._watch["events"] = int(self._watch["events"]), 0
        return self._events[:count]

    def _report(self, verdicts: Verdicts) -> list[Incident]:
        events, keys, messages = self._take_events(), verdicts.batch.keys, []
        causes = iter(verdicts.causes(events["row"][events["status"] < runs.RESOLVED].astype(int)))
        for run in events:
            slot, status = int(run["slot"]), int(run["status"])
            if status >= runs.RESOLVED:
                messages.append(self._end(run))
                continue
            if status == runs.OPENED:
                key = keys.values[keys.index[int(run["row"])]] if keys and slot != NO_KEY else None
                # One alert may start both its key's incident and the whole stream's.
                scope = ALL_KEYS if keys and slot == NO_KEY else ""
                self._notes[slot] = Note(self._alert_id(run, "first") + scope, key)
            note = self._notes[slot]
            note.samples += 1
            for cause in next(causes):
                note.blame[cause.field] = note.blame.get(cause.field, 0) + cause.share
            if status != runs.SAMPLED:
                note.status = _STATUSES[status]
                messages.append(self._message(run, note))
        return messages

    def _end(self, run: CStruct) -> Incident:
        note = self._notes.pop(int(run["slot"]))
        note.status = _STATUSES[int(run["status"])]
        return self._message(run, note)

    def _alert_id(self, run: CStruct, which: str) -> str:
        source, *place = (int(run[f"{which}_{part}"]) for part in ("source", "position", "element"))
        return self._sources[source].id(*place)

    def _message(self, run: CStruct, note: Note) -> Incident:
        times = np.array([run["first_time"], run["last_time"], run["worst_time"]])
        started, last, worst_time = format_times(times)
        worst = self._alert_id(run, "worst")
        main = Counter(note.blame).most_common(_MAIN_FIELDS)
        return Incident(
            id=note.id,
            status=note.status,
            outcome=_outcome(run) if note.status == _STATUSES[runs.RESOLVED] else None,
            kind=_KINDS[int(run["kind"])],
            key=note.key,
            started=started,
            last_alert=last,
            last_id=self._alert_id(run, "last"),
            count=int(run["alerts"]),
            action=self._actions[int(run["action"])],
            worst=Worst(worst, worst_time, float(run["worst_score"]), float(run["worst_p"])),
            fields={field: round(blame / note.samples, 3) for field, blame in main},
            model=self._model,
        )


def _outcome(run: CStruct) -> str:
    return "accepted" if runs.was_accepted(run) else "recovered"


def _by_column(runs: CStructs) -> dict[str, Floats]:
    return {name: runs[name] for name in RUN.names or ()}


def _intern(items: list[Item], item: Item) -> int:
    if item not in items:
        items.append(item)
    return items.index(item)
