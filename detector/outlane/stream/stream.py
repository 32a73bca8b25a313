"""A model at work on one sequence of records."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from outlane.decision.evidence import Evidence
from outlane.decision.policy import Policy
from outlane.durations import Pace
from outlane.fields.batch import Batch
from outlane.fields.reader import Reader
from outlane.incidents.messages import Incident
from outlane.model import Model
from outlane.pipeline import Pipeline
from outlane.state.snapshot import Snapshot, assemble
from outlane.state.state import State
from outlane.storage.envelope import STATE
from outlane.stream.drift import Drift, DriftWindow
from outlane.stream.settings import StreamSettings
from outlane.verdicts.frames import verdict_frame
from outlane.verdicts.verdicts import Verdicts


class Stream:
    """Holds all that changes as records pass, for files, river and the daemon alike.

    Verdicts and incidents depend on the model and on the records in order: never on how they are
    cut into batches, on the wall clock, or on a snapshot and restore along the way. Where several
    streams serve one topic, `share` is this one's part of the budget of false incidents.
    """

    def __init__(
        self, model: Model, policy: Policy, settings: StreamSettings, share: float = 1.0
    ) -> None:
        self.settings, self._share = settings, share
        #: The incident messages of the last `step`.
        self.incidents: list[Incident] = []
        self._start(model, policy, None)

    def step(self, frame: Any) -> Any:
        """Judge the next rows, and return their verdicts as the caller's kind of frame."""
        batches = list(Reader(self.model.schema).read_frame(frame))  # A bad row changes nothing.
        parts = [self.advance(replace(b, positions=b.positions + self._rows)) for b in batches]
        verdicts = verdict_frame(parts, frame, first=self._rows)
        self.incidents = [incident for part in parts for incident in part.incidents]
        self._rows += len(frame)
        return verdicts

    def advance(self, batch: Batch) -> Verdicts:
        """Judge the next records."""
        verdicts = self.pipeline.judge(batch)
        if len(batch):
            self._window.add(
                verdicts.rows.numbers, batch.codes, verdicts.cluster, len(verdicts.alerts)
            )
        return verdicts

    def scores(self, batch: Batch) -> Evidence:
        """Advance without deciding, and so without incidents."""
        return self.pipeline.run(batch).evidence

    def wait(self, until: float) -> list[Incident]:
        """Say that no record came before this time, in seconds since 1970. Returns what ends."""
        return self.pipeline.wait(until)

    def agree_with(self, published: list[Incident]) -> list[Incident]:
        """The messages that bring readers in line, who know these incidents to be open."""
        if self.pipeline.incidents:
            return self.pipeline.incidents.agree_with(published)
        return [incident.as_stale() for incident in published]

    @property
    def open_incidents(self) -> list[Incident]:
        return self.pipeline.incidents.open() if self.pipeline.incidents else []

    @property
    def drift(self) -> Drift:
        """Of the latest records. It is not in a snapshot, and fills again within 2,000."""
        return self._window.measure()

    @property
    def keys_held(self) -> int:
        return self.pipeline.keys.held if self.pipeline.keys else 0

    @property
    def evictions(self) -> int:
        return self.pipeline.keys.evictions if self.pipeline.keys else 0

    def snapshot(self) -> bytes:
        return STATE.seal(self._state.snapshot())

    def pieces(self) -> Iterator[bytes]:
        """A snapshot in small pieces, for a state too large to hold twice over.

        Take them all before the stream goes on.
        """
        return self._state.pieces()

    def changes(self, everything: bool = False) -> Iterator[bytes]:
        """The pieces to put after those of earlier calls. With `everything`, they need none."""
        return self._state.changes(everything)

    def restore(self, data: bytes | Iterable[bytes]) -> None:
        """Continue from a snapshot or from pieces, of this model or another.

        A refused one changes nothing.
        """
        pieces = [bytes(data)] if isinstance(data, bytes | bytearray | memoryview) else data
        self._start(self.model, self.policy, assemble(pieces))

    def swap(self, model: Model, policy: Policy) -> None:
        """Continue with another model or other costs, keeping context and open incidents."""
        self._start(model, policy, self._state.snapshot())

    def _start(self, model: Model, policy: Policy, saved: Snapshot | None) -> None:
        """Incidents on keys that are dropped here go stale in the usual way."""
        settings, state = self.settings, State(model.schema, model.id, saved)
        pace = Pace.of(settings.pace) if settings.adapts(model.schema.time is not None) else None
        budget = settings.false_incidents_per_day * self._share if settings.incidents else None
        pipeline = Pipeline(model, policy, state, settings.max_keys, pace, budget)
        self._rows: int = state.unkeyed("stream", int, self._rows_given) or 0
        state.settle()
        self.model, self.policy, self.pipeline, self._state = model, policy, pipeline, state
        self._window = DriftWindow(model, policy.rate)

    def _rows_given(self) -> int:
        return self._rows
