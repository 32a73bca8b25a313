"""Each draw against the distribution that it should follow."""

import numpy as np
import pytest
from scipy import integrate, stats

from outlane.oneclass import conditionals
from outlane.oneclass.conditionals import NormalWishart
from outlane.oneclass.paper import draws

PENALTY = 0.7
DRAWS = 20_000
LEVEL = 0.001


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_two_shares_follow_a_beta_distribution(rng):
    shares = [draws.draw_shares(np.array([3.0, 7.0]), 0.5, rng)[0] for _ in range(3000)]
    assert stats.kstest(shares, stats.beta(4, 7.5).cdf).pvalue > LEVEL


def test_gaussians_follow_the_normal_wishart(rng):
    mean, scale = np.array([1.0, -2, 0]), np.array([[2, 0.8, 0], [0.8, 1, -0.3], [0, -0.3, 3]])
    strength, freedom = 2.5, 5.0
    copies = (np.repeat([part], DRAWS, axis=0) for part in (mean, scale, strength, freedom))
    means, whiteners = draws.draw_gaussians(NormalWishart(*copies), rng)
    covariances = np.linalg.inv(whiteners @ whiteners.mT)
    expected = stats.invwishart(freedom, scale).rvs(DRAWS, random_state=rng)
    for i, j in zip(*np.triu_indices(3), strict=True):
        assert stats.ks_2samp(covariances[:, i, j], expected[:, i, j]).pvalue > LEVEL
    standard = (means - mean) / np.sqrt(covariances.diagonal(axis1=1, axis2=2) / strength)
    assert (stats.kstest(standard, stats.norm.cdf).pvalue > LEVEL).all()


def test_assignments_follow_their_probabilities(rng):
    probabilities = np.array([0, 0.2, 0, 0.5, 0.3])
    counts = np.bincount(draws.draw_assignments(np.tile(probabilities, (DRAWS, 1)), rng))
    assert counts[[0, 2]].tolist() == [0, 0]
    assert counts / DRAWS == pytest.approx(probabilities, abs=0.01)


@pytest.mark.parametrize("margin", [-1.5, 0.0, 0.3])
def test_lambda_follows_the_augmented_density(rng, margin):
    def density(lambda_):
        return stats.norm.pdf(PENALTY * margin, lambda_, np.sqrt(lambda_))

    total = integrate.quad(density, 0, np.inf)[0]
    assert np.log(total) == pytest.approx(2 * PENALTY * min(margin, 0), abs=1e-6)
    lambdas = 1 / draws.draw_inverse_lambdas(np.full(DRAWS, margin), PENALTY, rng)
    for bound in (0.05, 0.5, 1, 3):
        expected = integrate.quad(density, 0, bound)[0] / total
        assert np.mean(lambdas < bound) == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("rows", [2, 15])
def test_weights_have_their_conditional_mean_and_covariance(rng, rows):
    given = 3 * rng.random((rows, 3)), rng.random(rows) + 0.5, PENALTY
    precision, pull = conditionals.weight_conditional(*given)
    drawn, means = np.stack([draws.draw_weights(*given, rng) for _ in range(4000)], axis=1)
    assert means[0] == pytest.approx(np.linalg.solve(precision, pull))
    white = (drawn - means) @ np.linalg.cholesky(precision)
    assert white.mean(axis=0) == pytest.approx(np.zeros(3), abs=0.06)
    assert np.cov(white.T) == pytest.approx(np.eye(3), abs=0.08)


def test_the_scan_matches_one_that_recomputes_every_margin(rng):
    features, weights = rng.random((40, 25)), rng.normal(size=(40, 3))
    assignments, thresholds = rng.integers(3, size=25), rng.logistic(size=40)
    terms = weights[:, assignments] * features
    selected = rng.random(40) < 0.5
    margins, expected = selected @ terms - 1, selected.copy()
    for k in range(40):
        expected[k] = False
        log_odds = conditionals.selection_log_odds(expected @ terms - 1, terms[k], PENALTY)
        expected[k] = log_odds > thresholds[k]
    draws.scan_selection(selected, margins, features, weights, assignments, thresholds, PENALTY)
    assert selected.tolist() == expected.tolist()
    assert margins == pytest.approx(expected @ terms - 1)
