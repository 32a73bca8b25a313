"""Outlane as a river anomaly detector."""

import os
from datetime import timedelta
from threading import Lock
from typing import Any

from river import base

from outlane.detector import Detector
from outlane.river.cold_start import ColdStart
from outlane.river.one_by_one import OneByOne
from outlane.stream.job import Job
from outlane.stream.settings import StreamSettings

# Threads take turns at a cold start. A lock in each model could not be copied or pickled.
_STARTING = Lock()


class AnomalyDetector(base.AnomalyDetector):
    """Scores each record as `Detector.anomaly_score` does: higher is more anomalous, with no cap.

    `score_one` reads a stream and changes nothing. `learn_one` advances it, as the daemon does
    with `--adapt`. Both take whichever fields a record has.

    Parameters
    ----------
    model
        A trained `Detector`, or the path of a model file. It is never changed. Without one, a
        model is learned from the first 4,096 records, and serves from the 16th on.
    adapt
        Whether `learn_one` follows a new normal. If not, the model stays as trained.
    pace
        How long a gross change must last to become normal, or how many records. Without a time
        field, records are taken to come one a second.
    seed
        For training from a cold start.

    Examples
    --------
    >>> from river import datasets
    >>> from outlane.river import AnomalyDetector
    >>> detector = AnomalyDetector(seed=0)
    >>> for x, _ in datasets.Shuttle().take(500):
    ...     detector.learn_one(x)
    >>> detector.score_one(x | {"f1": 1e6}) > detector.score_one(x)
    True
    """

    def __init__(
        self,
        model: Detector | str | os.PathLike[str] | None = None,
        adapt: bool = True,
        pace: str | int | timedelta = StreamSettings.pace,
        seed: int = 0,
    ) -> None:
        self.model, self.adapt, self.pace, self.seed = model, adapt, pace, seed
        self._settings = StreamSettings(adapt=adapt, pace=pace, incidents=False)
        self._cold_start = ColdStart(seed) if model is None else None
        self._judge: ColdStart | OneByOne = self._cold_start or self._serve(
            model if isinstance(model, Detector) else Detector.load(str(model))
        )

    def score_one(self, x: dict[Any, Any]) -> float:
        return self._judge.score(x)

    def learn_one(self, x: dict[Any, Any]) -> None:
        if self._cold_start is None:
            self._judge.learn(x)
            return
        with _STARTING:
            if self._cold_start and (detector := self._cold_start.learn(x)):
                self._judge = self._serve(detector)
                if self._cold_start.finished:
                    self._cold_start = None

    def _serve(self, detector: Detector) -> OneByOne:
        return OneByOne(Job(detector.model, detector.policy, self._settings).stream())
