"""Measure a trained model on its training rows as a stream."""

import numpy as np

from outlane.arrays import Codes, Floats, Ints
from outlane.calibration import calibrate
from outlane.fields.columns import Cells
from outlane.oneclass.scaling import fit_scaling
from outlane.oneclass.scores import Scorer
from outlane.oneclass.training import Trained
from outlane.stream.baseline import Baseline, ScoreMap, frequencies, is_cold

_MOST_ROWS = 20_000
_MOST_PERSISTENCE = 0.95


def fit_baseline(
    rows: tuple[Floats, Codes, Ints],
    d: int,
    keys: Cells | None,
    trained: Trained,
    contamination: float | None,
) -> tuple[Baseline, Trained]:
    """`rows` are what was trained on, with `d` numeric fields. Context changes the calibration."""
    features, codes, sizes = rows
    held, scores = trained.held_out, trained.held_out_scores
    cold = None
    if features.shape[1] > d:
        cold = _fit_cold(trained.scorer, features, codes, d)
    if cold:
        scores = scores._replace(score=cold.apply(scores.score, is_cold(features[held], d)))
        calibration = calibrate(scores.score, contamination)
        trained = trained._replace(held_out_scores=scores, calibration=calibration)
    key = np.zeros(len(held), np.int64) if keys is None else keys.index[held]
    order = np.lexsort((held, key))
    baseline = Baseline(
        scaling=fit_scaling(features[:: -(-len(features) // _MOST_ROWS), :d]),
        frequencies=list(map(frequencies, codes.T, sizes)),
        persistence=_persistence(scores.score[order], key[order]),
        cold=cold,
    )
    return baseline, trained


def _fit_cold(scorer: Scorer, features: Floats, codes: Codes, d: int) -> ScoreMap | None:
    """Score warm rows with and without their context, and pair the scores of equal rank."""
    (rows,) = (~is_cold(features, d)).nonzero()
    if not len(rows):
        return None
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    features, codes = features[rows], codes[rows]
    warm = scorer.score(features, codes).score
    features[:, d:] = np.nan
    cold = scorer.score(features, codes).score
    ranks = 1 - np.geomspace(0.99, min(10 / len(rows), 0.5), 8)
    knots, first = np.unique(np.quantile(cold, ranks), return_index=True)
    return ScoreMap(knots, np.quantile(warm, ranks)[first] - knots)


def _persistence(scores: Floats, key: Ints) -> float:
    """From scores in order within each key. Too few would alert, so the top few percent stand in."""
    share = min(max(50 / len(scores), 0.02), 0.1)
    (high,) = (scores > np.quantile(scores, 1 - share)).nonzero()
    window = round(0.25 / share)
    room = np.minimum(key.searchsorted(key[high], "right") - high - 1, window)
    if np.count_nonzero(room) < 5:
        return 0.0
    followed = (np.diff(high, append=2 * len(scores) + window) <= room)[room > 0].mean()
    chance = 1 - ((1 - share) ** room[room > 0]).mean()
    return float(np.clip((followed - chance) / (1 - chance), 0, _MOST_PERSISTENCE))
