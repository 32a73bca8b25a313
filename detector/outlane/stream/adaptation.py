"""Following a new normal without learning an outage."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Codes, Floats, check_shapes
from outlane.model import Model
from outlane.stored import Stored
from outlane.stream.transport import Transport, fit_transport
from outlane.stream.view import Carried, View

BLOCK = 32
# Ranks within a block: the record that decides whether it has departed, the one that says how far,
# and the one that says whether the trained normal would still do.
_MEDIAN, _UPPER, _NEEDED = 16, 22, 20
_KEPT = 256
# Records judged under a transport at once. Those past the next change are judged again.
_AHEAD = 512
# Severity is 0 at the 80th percentile of normal scores, and 1 at the 99th.
_FAINT, _SLIGHT, _GROSS = 0.2, 1.75, 3.5
# The share of the pace that a slight departure takes on steady data, and a faint one on any.
_STEADY, _UNHURRIED = 1 / 3, 1 / 8
# A usual block undoes this many departed ones.
_RETREAT = 4
# After a gross change is learned, its incident stays open for this many paces more.
_PROBATION = 3


class Counts(msgspec.Struct):
    """Each is a number of records."""

    pending: int = 0  # in the unfinished block
    departed: int = 0  # since the departure began, or was last learned
    idle: int = 0  # since the transport was last needed
    probation: int = 0  # still to go


class SavedAdaptation(Stored, frozen=True):
    """`scores` has a row for each of the latest records: as trained, and as adapted."""

    features: Floats
    codes: Codes
    scores: Floats
    counts: Counts
    transport: Transport | None = None

    def __post_init__(self) -> None:
        lengths = check_shapes(
            features=(self.features, "nd"), codes=(self.codes, "nm"), scores=(self.scores, "ns")
        )
        if lengths["s"] != 2 or not 0 <= self.counts.pending <= min(lengths["n"], BLOCK - 1):
            raise ValueError("the latest records do not match their scores")


class Adaptation:
    """A record is as normal as the trained model finds it, either as it is or once transported.

    The stream has departed while the median record of each block is odd, so a minority of
    anomalies is never learned. Nor is anything learned until the departure has lasted long enough
    for its severity. Then its records become the new normal, until that falls out of use.
    """

    def __init__(self, model: Model, pace: int, saved: SavedAdaptation | None) -> None:
        self._model, self._pace, self._baseline = model, pace, model.baseline
        if saved is None:
            codes = np.zeros((0, len(model.schema.categories)), np.int32)
            features = np.zeros((0, len(model.field_of)))
            saved = SavedAdaptation(features, codes, np.zeros((0, 2)), Counts())
        self._latest: list[NDArray[Any]] = [saved.features, saved.codes, saved.scores]
        self._counts, self.transport = saved.counts, saved.transport

    @property
    def until_update(self) -> int:
        """How many records can pass before the transport may change."""
        return BLOCK - self._counts.pending

    def save(self) -> SavedAdaptation:
        features, codes, scores = self._latest
        return SavedAdaptation(features, codes, scores, self._counts, self.transport)

    def advance(self, given: View, learn: bool) -> View:
        """The records as they are judged: some transported, and with lower scores."""
        start, changes = 0, []
        while start < len(given.codes):
            transport, probation = self.transport, self._counts.probation
            part = slice(start, start + (_AHEAD if transport else 8 * _AHEAD))
            scores = np.repeat(given.scores.score[part, None], 2, axis=1)
            if transport:
                (rows,) = (scores[:, 0] > self._baseline.median).nonzero()
                carried = self._carry(transport, given.take(start + rows))
                scores[rows, 1] = np.minimum(carried.scores.score, scores[rows, 0])
            taken = len(scores)
            if learn:
                taken = self.learn(given.features[part], given.codes[part], scores)
            if transport:
                (better,) = ((scores[rows, 1] < scores[rows, 0]) & (rows < taken)).nonzero()
                rows = rows[better]
                muted = rows[(rows < probation) & (self._severity(scores[rows, 0]) > _SLIGHT)]
                where = Carried(transport, start + rows, start + muted)
                changes.append((where, carried.take(better)))
            start += taken
        return given.replaced(changes)

    def learn(self, features: Floats, codes: Codes, scores: Floats) -> int:
        """Take records up to the first change of the transport, and return how many."""
        records, pending = (features, codes, scores), self._counts.pending
        if count := (pending + len(scores)) // BLOCK:
            earlier = self._latest[2][len(self._latest[2]) - pending :]
            blocks = np.concatenate([earlier, scores])[: count * BLOCK].reshape(count, BLOCK, 2)
            trained, adapted = self._severity(np.sort(blocks, axis=1)).transpose(2, 1, 0)
            severities = np.where(adapted[_MEDIAN] > 0, adapted[_UPPER], 0).tolist()
            for k, needed in enumerate((trained[_NEEDED] > 0).tolist()):
                if self._is_due(severities[k], needed):
                    taken = self._keep(records, (k + 1) * BLOCK - pending)
                    self._update(severities[k])
                    return taken
        return self._keep(records, len(scores))

    def _carry(self, transport: Transport, given: View) -> View:
        features, codes = transport.carry(given.features, given.codes)
        scores = self._model.score(features, codes)
        return View(features, codes, scores._replace(score=transport.relieve(scores.score)))

    def _is_due(self, severity: float, needed: bool) -> bool:
        """Count a block. Its severity is 0 unless it has departed."""
        counts = self._counts
        counts.idle = 0 if needed or self.transport is None else counts.idle + BLOCK
        if not severity:
            counts.departed = max(counts.departed - _RETREAT * BLOCK, 0)
            return counts.idle >= self._pace
        counts.departed += BLOCK
        # Data that wandered in training will go on wandering, and is followed sooner. A departure
        # too faint to raise alerts is not worth the cost of haste.
        least = max((1 - self._baseline.wander) * _STEADY, (severity < _FAINT) * _UNHURRIED)
        return counts.departed >= self._pace * max(least, _grossness(severity))

    def _update(self, severity: float) -> None:
        counts, self.transport = self._counts, None
        if severity:
            features, codes, scores = (array[-counts.departed :] for array in self._latest)
            trained, adapted = self._severity(scores.T)
            # Leave out anomalies among the new records, and old ones that are odd by chance.
            rows = (adapted <= 1.5 * severity + 1) & (trained > 0)
            rows &= trained >= trained[rows].mean() / 3
            self.transport = fit_transport(self._model, features[rows], codes[rows])
            probation = round(_PROBATION * self._pace * _grossness(severity) ** 2)
            counts.probation = max(counts.probation, probation)
        counts.departed = counts.idle = 0

    def _keep(self, records: tuple[NDArray[Any], ...], count: int) -> int:
        self._latest = [
            np.concatenate([old, new[max(count - _KEPT, 0) : count]])[-_KEPT:]
            for old, new in zip(self._latest, records, strict=True)
        ]
        self._counts.pending = (self._counts.pending + count) % BLOCK
        self._counts.probation = max(self._counts.probation - count, 0)
        return count

    def _severity(self, scores: Floats) -> Floats:
        odd = self._baseline.odd
        return (scores - odd) / max(self._baseline.top - odd, 0.1)


def _grossness(severity: float) -> float:
    return min(max((severity - _SLIGHT) / (_GROSS - _SLIGHT), 0), 1)
