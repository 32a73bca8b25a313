"""Train a one-class model, and calibrate it on rows that it has not seen."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from outlane.arrays import Codes, Floats, Ints
from outlane.calibration import Calibration, calibrate
from outlane.errors import InputError
from outlane.oneclass.fitting import fit_ensemble
from outlane.oneclass.scores import Scores
from outlane.progress import Progress, silent

Trainer: TypeAlias = Callable[[Floats, Codes, Ints, np.random.Generator, Progress], Any]

FEWEST_ROWS = 10


class Trained(NamedTuple):
    scorer: Any  # what the trainer returns
    calibration: Calibration
    held_out: Ints
    held_out_scores: Scores  # each by a model that was not trained on the row
    suspects: Ints  # rows that look anomalous, the worst first


def train(
    numbers: Floats,
    codes: Codes,
    sizes: Ints,
    *,
    seed: int,
    ordered: bool = False,
    contamination: float | None = None,
    trainer: Trainer = fit_ensemble,
    progress: Progress = silent,
) -> Trained:
    if len(numbers) < FEWEST_ROWS:
        raise InputError(f"Training needs {FEWEST_ROWS} normal rows, and got {len(numbers)}.")
    rng = np.random.default_rng(seed)
    order = np.arange(len(numbers)) if ordered else rng.permutation(len(numbers))
    kept, held = np.split(order, [len(order) * 2 // 3])
    scorer = trainer(numbers[kept], codes[kept], sizes, rng, progress)
    scores = scorer.score(numbers[held], codes[held])
    return Trained(scorer, calibrate(scores.score, contamination), held, scores, held[:0])
