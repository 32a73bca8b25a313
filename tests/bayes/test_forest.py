import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from outlane.arrays import MISSING
from outlane.bayes.forest import fit_forest
from outlane.bayes.labelled import Labelled
from outlane.oneclass.scaling import fit_scaling


def labelled(numbers, codes, sizes, labels):
    return Labelled(numbers, codes.astype(np.int32), np.array(sizes, np.int64), labels, 2)


def test_the_flat_trees_vote_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    numbers = rng.lognormal(size=(600, 4)) * [1, 1e3, 1e-3, 1]
    labels = (numbers[:, 0] * numbers[:, 3] > 3).astype(np.int64)
    rows, scaling = labelled(numbers, np.empty((600, 0)), [], labels), fit_scaling(numbers)
    inputs = np.arcsinh(scaling.apply(numbers))
    peer = ExtraTreesClassifier(
        32,
        max_depth=10,
        min_samples_leaf=4,
        max_features=2,
        class_weight="balanced",
        random_state=1,
    )
    vote = peer.fit(inputs, labels).predict_proba(inputs)[:, 1]
    log_odds = fit_forest(rows, scaling, seed=1).log_odds(numbers, rows.codes)
    assert log_odds == pytest.approx(np.log((vote + 0.03) / (1.03 - vote)))


def test_a_category_counts_and_a_missing_value_is_no_evidence():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 1], [500, 10, 10])
    numbers, codes = rng.normal(size=(520, 1)), rng.integers(2, size=(520, 1))
    numbers[500:510] += 6
    codes[510:] = 2
    forest = fit_forest(labelled(numbers, codes, [3], labels), fit_scaling(numbers[:500]), seed=0)
    fresh = np.array([[6.0], [0], [0], [np.nan]]), np.array([[0], [2], [0], [MISSING]], np.int32)
    assert (forest.log_odds(*fresh) > 0).tolist() == [True, True, False, False]
