import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

from outlane import InputError, SearchCodedBayes
from outlane.bayes.labelled import Labelled
from outlane.bayes.naive import fit_naive


def column_log_odds(rows, labels, code):
    """Categorical naive Bayes for each column, counted out plainly."""
    log_odds = np.zeros((len(rows), code.shape[1]))
    for column, bits in enumerate(code.T):
        for sign, side in ((1, bits[labels]), (-1, ~bits[labels])):
            log_odds[:, column] += sign * np.log(side.mean())
            for values in rows.T:
                same = values[:, None] == values
                share = (same.sum(axis=1) + 0.1) / (len(values) + 0.1 * len(set(values)))
                likelihood = (same[:, side].sum(axis=1) + 2 * share) / (side.sum() + 2)
                log_odds[:, column] += sign * np.log(likelihood)
    return log_odds


def test_the_classical_decoders_follow_their_definitions():
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=300)
    rows = np.array(list("abcdefgh"))[
        labels[:, None] * [1, 2, 3] % 5 + rng.integers(4, size=(300, 3))
    ]
    hamming = SearchCodedBayes(decoder="hamming").fit(rows, labels)
    log_odds, code = column_log_odds(rows, labels, hamming.code_), hamming.code_
    assert (hamming.predict(rows) == cdist(log_odds > 0, code, "hamming").argmin(axis=1)).all()
    likelihoods = special.log_expit(log_odds) @ code.T + special.log_expit(-log_odds) @ ~code.T
    posterior = SearchCodedBayes(decoder="likelihood").fit(rows, labels).predict_proba(rows)
    assert posterior == pytest.approx(special.softmax(likelihoods, axis=1), abs=1e-4)


def test_gaussian_columns_are_scikit_learns_on_many_rows():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=20_000)
    rows = rng.normal(labels[:, None], 1 + labels[:, None], (20_000, 3))
    model = SearchCodedBayes(1, "likelihood", "gaussian").fit(rows, labels)
    expected = GaussianNB().fit(rows, labels).predict_proba(rows)
    assert model.predict_proba(rows) == pytest.approx(expected, abs=1e-3)


def test_discretised_numbers_approach_the_true_posterior():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=5000)
    rows = rng.normal(0, 1 + 2 * labels)[:, None]
    narrow, wide = stats.norm(0, 1).pdf(rows[:, 0]), stats.norm(0, 3).pdf(rows[:, 0])
    posterior = SearchCodedBayes().fit(rows, labels).predict_proba(rows)[:, 1]
    assert np.abs(posterior - wide / (narrow + wide)).mean() < 0.03


@pytest.mark.parametrize("rare", [-1, 1])
def test_a_rare_value_on_either_side_of_a_common_one_keeps_its_own_bin(rare):
    labels = np.arange(1000) < 10
    rows = (rare * labels)[:, None]
    assert SearchCodedBayes().fit(rows, labels).score(rows, labels) == 1


def test_the_learned_decoder_beats_plain_naive_bayes():
    rows, labels = load_digits(return_X_y=True)
    none = np.empty((len(rows), 0), np.int32)
    train = Labelled(rows, none, np.empty(0, np.int64), labels, 10).take(np.arange(0, len(rows), 2))
    plain = fit_naive(train, np.eye(10, dtype=bool)).model.outputs(rows, none)[1::2]
    coded = SearchCodedBayes().fit(rows[::2], labels[::2]).predict_proba(rows[1::2])
    assert np.mean(coded.argmax(1) == labels[1::2]) > np.mean(plain.argmax(1) == labels[1::2])
    assert log_loss(labels[1::2], coded) < 0.7 * log_loss(labels[1::2], special.softmax(plain, 1))


def test_it_takes_256_classes():
    labels = np.arange(1024) % 256
    rows = labels[:, None] >> np.arange(8) & 1
    assert SearchCodedBayes().fit(rows, labels).score(rows, labels) == 1


@pytest.mark.parametrize("setting", [{"decoder": "best"}, {"continuous": "bins"}, {"distance": 0}])
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        SearchCodedBayes(**setting).fit([[0], [1]], [0, 1])
