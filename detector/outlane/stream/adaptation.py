"""Following a new normal without learning an outage."""

from math import log

import numpy as np

from outlane.arrays import Codes, Floats, check_shapes
from outlane.model import Model
from outlane.stored import Stored
from outlane.stream.transport import Transport, fit_transport
from outlane.stream.view import View

BLOCK = 64
_UPPER = BLOCK * 7 // 10  # the rank of the record that speaks for a departed block
_KEPT = 256
# Records judged under a transport at once. Those past the next change are judged again.
_AHEAD = 32 * BLOCK
# A departure takes the whole pace if its p-value is gross, and a 32nd of it if slight.
_SLIGHT, _GROSS, _QUICKEST = -log(2e-3), -log(1e-6), 1 / 32
# A usual block undoes this many departed ones.
_RETREAT = 4


class SavedAdaptation(Stored):
    """`scores` has a row for each of the latest records: as trained, and as adapted."""

    features: Floats
    codes: Codes
    scores: Floats
    pending: int = 0  # records of the unfinished block
    departed: int = 0  # records since the departure began, or was last learned
    idle: int = 0
    transport: Transport | None = None

    def __post_init__(self) -> None:
        lengths = check_shapes(
            features=(self.features, "nd"), codes=(self.codes, "nm"), scores=(self.scores, "ns")
        )
        if lengths["s"] != 2 or not 0 <= self.pending <= min(lengths["n"], BLOCK - 1):
            raise ValueError("the latest records do not match their scores")


class Adaptation:
    """A record is as normal as the trained model finds it, either as it is or once transported.

    The stream has departed while the median record of each block is odd, so a minority of
    anomalies is never learned. Nor is anything learned until the departure has lasted long enough
    for how surprising it is. Then its records become the new normal, until that falls out of use.
    """

    def __init__(self, model: Model, pace: int, saved: SavedAdaptation | None = None) -> None:
        self._model, self._pace, self._odd = model, pace, model.baseline.odd
        codes = np.zeros((0, len(model.schema.categories)), np.int32)
        saved = saved or SavedAdaptation(
            np.zeros((0, len(model.field_of))), codes, np.zeros((0, 2))
        )
        self._latest = saved.features, saved.codes, saved.scores
        self._pending, self._departed = saved.pending, saved.departed
        self._idle, self.transport = saved.idle, saved.transport

    @property
    def until_update(self) -> int:
        """How many records can pass before the transport may change."""
        return BLOCK - self._pending

    def save(self) -> SavedAdaptation:
        counts = self._pending, self._departed, self._idle
        return SavedAdaptation(*self._latest, *counts, self.transport)

    def advance(self, given: View, learn: bool) -> View:
        """The records as they are judged: some transported, and with lower scores."""
        start, changes = 0, []
        while start < len(given.codes):
            transport = self.transport
            part = slice(start, start + _AHEAD)
            scores = np.repeat(given.scores.score[part, None], 2, axis=1)
            (rows,) = (scores[:, 0] > self._odd).nonzero()
            if transport:
                carried = self._carry(transport, given.take(start + rows))
                scores[rows, 1] = np.minimum(carried.scores.score, scores[rows, 0])
            taken = self.learn(given.features[part], given.codes[part], scores) if learn else _AHEAD
            if transport:
                (better,) = ((scores[rows, 1] < scores[rows, 0]) & (rows < taken)).nonzero()
                changes.append((start + rows[better], transport, carried.take(better)))
            start += taken
        return given.replaced(changes)

    def learn(self, features: Floats, codes: Codes, scores: Floats) -> int:
        """Take records up to the first change of the transport, and return how many."""
        records = features, codes, scores
        if count := (self._pending + len(scores)) // BLOCK:
            earlier = self._latest[2][len(self._latest[2]) - self._pending :]
            blocks = np.concatenate([earlier, scores])[: count * BLOCK].reshape(count, BLOCK, 2)
            trained, adapted = np.sort(blocks, axis=1).transpose(2, 1, 0)
            departed = adapted[BLOCK // 2] > self._odd
            surprises = np.where(departed, self._surprise(adapted[_UPPER]), -1).tolist()
            needed = (trained[BLOCK * 5 // 8] > self._odd).tolist()
            for k in range(count):
                if self._is_due(surprises[k], needed[k]):
                    taken = self._keep(records, (k + 1) * BLOCK - self._pending)
                    self._update(surprises[k])
                    return taken
        return self._keep(records, len(scores))

    def _carry(self, transport: Transport, given: View) -> View:
        features, codes = transport.carry(given.features, given.codes)
        scores = self._model.score(features, codes)
        return View(features, codes, scores._replace(score=scores.score - transport.relief))

    def _is_due(self, surprise: float, needed: bool) -> bool:
        self._idle = 0 if needed or self.transport is None else self._idle + BLOCK
        if surprise < 0:
            self._departed = max(self._departed - _RETREAT * BLOCK, 0)
            return self._idle >= self._pace
        self._departed += BLOCK
        severity = (surprise - _SLIGHT) / (_GROSS - _SLIGHT)
        return self._departed >= self._pace * min(max(severity, _QUICKEST), 1)

    def _update(self, surprise: float) -> None:
        self.transport = None
        if surprise >= 0:
            features, codes, scores = (array[-self._departed :] for array in self._latest)
            # Records far more surprising than the departure are no part of the new normal.
            rows = (scores[:, 0] > self._odd) & (self._surprise(scores[:, 1]) <= 2 * surprise + 4)
            self.transport = fit_transport(self._model, features[rows], codes[rows])
        self._departed = self._idle = 0

    def _keep(self, records: tuple[Floats, Codes, Floats], count: int) -> int:
        self._latest = tuple(  # type: ignore[assignment]
            np.concatenate([old, new[max(count - _KEPT, 0) : count]])[-_KEPT:]
            for old, new in zip(self._latest, records, strict=True)
        )
        self._pending = (self._pending + count) % BLOCK
        return count

    def _surprise(self, scores: Floats) -> Floats:
        return -np.log(self._model.calibration.p_value(scores))
