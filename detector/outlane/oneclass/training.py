"""Train a one-class model, and calibrate it on rows that it has not seen."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from outlane.arrays import MISSING, Codes, Floats, Ints
from outlane.calibration.curve import Calibration, calibrate
from outlane.errors import InputError
from outlane.oneclass.fit.examples import Examples
from outlane.oneclass.fit.fitting import fit_ensemble
from outlane.oneclass.fit.folds import ENOUGH_HELD_OUT, as_strangers, deal_folds, look_ordered
from outlane.oneclass.model.ensemble import Ensemble
from outlane.progress import Progress, silent
from outlane.scores import Scorer, Scores

Trainer: TypeAlias = Callable[[Floats, Codes, Ints, np.random.Generator, Progress], Any]

FEWEST_ROWS = 10
# The share of new normal rows whose margin is negative, like the ν of a one-class SVM.
_OUTSIDE = 0.05


class Trained(NamedTuple):
    scorer: Any  # what the trainer returns
    calibration: Calibration
    held_out: Ints
    held_out_scores: Scores  # each by a model that was not trained on the row
    suspects: Ints  # rows that look anomalous, the worst first
    # From other numbers for all the rows, to the scores that the held-out ones would then get.
    score_unseen: Callable[[Floats], Scores]

    def with_scores(self, scores: Floats, calibration: Calibration) -> "Trained":
        """Once later stages have amended the scores of all the rows."""
        return self._replace(
            calibration=calibration,
            held_out_scores=self.held_out_scores._replace(score=scores[self.held_out]),
            suspects=_suspects(scores, calibration),
        )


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
    """Fit once without each fold, to calibrate, and then on all rows, so that none is wasted.

    A trainer other than the default may be slow, and gets one fold.
    """
    _check(numbers, codes)
    rows, rng = Examples(numbers, codes), np.random.default_rng(seed)
    ordered = ordered or look_ordered(numbers)
    folds = deal_folds(rows, ordered, rng)
    if trainer is fit_ensemble:
        trainer = partial(fit_ensemble, contamination=contamination)
    else:
        del folds[1:]
    # Among very many rows in no order, those of one fold would teach nothing more.
    refit = ordered or folds[0].sum() < ENOUGH_HELD_OUT
    fits = [~fold for fold in folds] + ([slice(None)] if refit else [])

    # These matrices are too small to gain from threads, and the result must not depend on them.
    with threadpool_limits(1):
        scorers = [
            trainer(*rows.take(kept), sizes, rng, _stretch(progress, index, len(fits)))
            for index, kept in enumerate(fits)
        ]
    if isinstance(scorers[-1], Ensemble):
        scorers = [scorer.like(scorers[-1]) for scorer in scorers]

    def score_unseen(values: Floats) -> Scores:
        rows = Examples(values, codes)
        pairs = zip(scorers, folds, strict=False)
        each = [scorer.score(*as_strangers(rows, fold, sizes)) for scorer, fold in pairs]
        return Scores(*map(np.concatenate, zip(*each, strict=True)))

    held_out = np.concatenate([np.flatnonzero(fold) for fold in folds])
    return _calibrated(scorers[-1], rows, held_out, score_unseen, contamination)


def _calibrated(
    scorer: Scorer,
    rows: Examples,
    held_out: Ints,
    score_unseen: Callable[[Floats], Scores],
    contamination: float | None,
) -> Trained:
    scores, final = score_unseen(rows.numbers), scorer.score(*rows)
    # The final model has seen these rows, so their scores should be lower. Where they are higher
    # all the same, as where many tie, it differs from the folds' models, and they are believed.
    ranked = np.maximum(np.sort(scores.score), np.sort(final.score[held_out]))
    calibration = calibrate(ranked, contamination)
    if isinstance(scorer, Ensemble):
        boundary = np.interp(-np.log(_OUTSIDE), -calibration.log_p, calibration.knots)
        scorer = replace(scorer, boundary=float(boundary))
    final.score[held_out] = scores.score
    suspects = _suspects(final.score, calibration)
    # Each model numbers its clusters in its own way.
    scores = scores._replace(cluster=final.cluster[held_out])
    return Trained(scorer, calibration, held_out, scores, suspects, score_unseen)


def _suspects(scores: Floats, calibration: Calibration) -> Ints:
    suspects = np.flatnonzero(scores > calibration.suspect_score)
    return suspects[np.argsort(-scores[suspects], kind="stable")]


def _check(numbers: Floats, codes: Codes) -> None:
    if len(numbers) < FEWEST_ROWS:
        raise InputError(
            f"Training needs at least {FEWEST_ROWS} normal rows, not {len(numbers)}; supply more."
        )
    if np.isnan(numbers).all() and (codes == MISSING).all():
        raise InputError("The training rows hold no values; supply a field that has some.")


def _stretch(progress: Progress, index: int, count: int) -> Progress:
    """Report one of several fits as its stretch of the whole."""
    return lambda stage, done: progress(stage, (index + done) / count)
