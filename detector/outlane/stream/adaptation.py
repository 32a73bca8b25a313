"""Following a new normal without learning an outage."""

from math import log

import numpy as np

from outlane.arrays import Codes, Floats, Ints, check_shapes
from outlane.model import Model
from outlane.oneclass.scores import Scores
from outlane.stored import Stored
from outlane.stream.transport import Transport, View, fit_transport

BLOCK = 64
_KEPT = 256
# Records judged under a transport at once. Those past the next change are judged again.
_AHEAD = 32 * BLOCK
# A departure takes the whole pace if its median p-value is gross, and a 32nd of it if slight.
_SLIGHT, _GROSS, _QUICKEST = -log(2e-3), -log(1e-6), 1 / 32
# Records this much more surprising than the median one are no part of a new normal.
_APART = 5.0


class SavedAdaptation(Stored):
    """`scores` has a row for each of the latest records: as trained, and as adapted."""

    features: Floats
    codes: Codes
    scores: Floats
    pending: int = 0  # records of the unfinished block
    departed: int = 0  # records since the departure began, or was last learned
    credit: float = 0.0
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
        self._credit, self._idle, self.transport = saved.credit, saved.idle, saved.transport

    @property
    def until_update(self) -> int:
        """How many records can pass before the transport may change."""
        return BLOCK - self._pending

    def save(self) -> SavedAdaptation:
        counts = self._pending, self._departed, self._credit, self._idle
        return SavedAdaptation(*self._latest, *counts, self.transport)

    def advance(self, given: View, learn: bool) -> View:
        """The records as they are judged: some transported, and with lower scores."""
        view, start, rows = given, 0, len(given.codes)
        while start < rows:
            end = rows if self.transport is None or not learn else min(start + _AHEAD, rows)
            better, carried = self._carry(given, start, end)
            if learn:
                scores = np.repeat(given.scores.score[start:end, None], 2, axis=1)
                scores[better - start, 1] = carried.scores.score
                end = start + self._learn(given.features[start:end], given.codes[start:end], scores)
            if count := better.searchsorted(end):
                view = _copy(given) if view is given else view
                for whole, part in zip(_arrays(view), _arrays(carried), strict=True):
                    whole[better[:count]] = part[:count]
            start = end
        return view

    def _carry(self, given: View, start: int, end: int) -> tuple[Ints, View]:
        """The odd rows that score lower once transported, and how they then look."""
        rows = start + (given.scores.score[start:end] > self._odd).nonzero()[0]
        if self.transport is None or not len(rows):
            return rows[:0], _take(given, rows[:0])
        features, codes = self.transport.carry(given.features[rows], given.codes[rows])
        scores = self._model.score(features, codes)
        scores = scores._replace(score=scores.score - self.transport.relief)
        (better,) = (scores.score < given.scores.score[rows]).nonzero()
        return rows[better], _take(View(features, codes, scores), better)

    def _learn(self, features: Floats, codes: Codes, scores: Floats) -> int:
        """Take records up to the first change of the transport, and return how many."""
        earlier, records = (
            self._latest[2][len(self._latest[2]) - self._pending :],
            (features, codes, scores),
        )
        count = (self._pending + len(scores)) // BLOCK
        if count:
            blocks = np.concatenate([earlier, scores])[: count * BLOCK].reshape(count, BLOCK, 2)
            medians = np.sort(blocks[:, :, 1])[:, BLOCK // 2]
            surprises = np.where(medians > self._odd, self._surprise(medians), -1).tolist()
            used = ((blocks[:, :, 0] > self._odd).sum(axis=1) > BLOCK * 0.375).tolist()
            for k in range(count):
                if self._is_due(surprises[k], used[k]):
                    taken = self._keep(records, (k + 1) * BLOCK - self._pending)
                    self._update()
                    return taken
        return self._keep(records, len(scores))

    def _is_due(self, surprise: float, used: bool) -> bool:
        self._idle = 0 if used or self.transport is None else self._idle + BLOCK
        if surprise < 0:
            self._departed, self._credit = 0, 0.0
        else:
            severity = (surprise - _SLIGHT) / (_GROSS - _SLIGHT)
            self._departed += BLOCK
            self._credit += BLOCK / min(max(severity, _QUICKEST), 1)
        return max(self._credit, self._idle) >= self._pace

    def _update(self) -> None:
        self.transport = None
        if self._departed:
            features, codes, scores = (array[-self._departed :] for array in self._latest)
            surprise = self._surprise(scores[:, 1])
            rows = (scores[:, 0] > self._odd) & (surprise <= np.median(surprise[-BLOCK:]) + _APART)
            self.transport = fit_transport(self._model, features[rows], codes[rows])
        self._departed, self._credit, self._idle = 0, 0.0, 0

    def _keep(self, records: tuple[Floats, Codes, Floats], count: int) -> int:
        self._latest = tuple(  # type: ignore[assignment]
            np.concatenate([old, new[max(count - _KEPT, 0) : count]])[-_KEPT:]
            for old, new in zip(self._latest, records, strict=True)
        )
        self._pending = (self._pending + count) % BLOCK
        return count

    def _surprise(self, scores: Floats) -> Floats:
        return -np.log(self._model.calibration.p_value(scores))


def _arrays(view: View) -> tuple[np.ndarray, ...]:
    return view.features, view.codes, *view.scores


def _take(view: View, rows: Ints) -> View:
    features, codes, *scores = (array[rows] for array in _arrays(view))
    return View(features, codes, Scores(*scores))


def _copy(view: View) -> View:
    return _take(view, np.arange(len(view.codes)))
