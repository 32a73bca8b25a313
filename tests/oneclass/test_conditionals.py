"""Each conditional against the model's density, written out with SciPy."""

import numpy as np
import pytest
from scipy import optimize, stats

from outlane.oneclass import conditionals
from outlane.oneclass.conditionals import NormalWishart

PENALTY = 0.7


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def hinge_likelihood(margins):
    return np.exp(-2 * PENALTY * np.maximum(0, -margins))


def normal_wishart_log_density(parameters, mean, covariance):
    spread = stats.invwishart(parameters.freedom.item(), parameters.scale)
    centre = stats.multivariate_normal(parameters.mean, covariance / parameters.strength)
    return spread.logpdf(covariance) + centre.logpdf(mean)


def test_sticks_count_their_own_rows_against_later_ones():
    own, later = conditionals.stick_conditional(np.array([5.0, 0.0, 2.0, 1.0]), 0.5)
    assert own.tolist() == [6, 1, 3]
    assert later.tolist() == [3.5, 3.5, 1.5]


def test_the_last_cluster_takes_the_rest_of_the_stick():
    assert conditionals.stick_shares(np.array([0.5, 0.2])) == pytest.approx([0.5, 0.1, 0.4])
    assert conditionals.stick_shares(np.array([])).tolist() == [1]


def test_the_prior_is_the_rows_mean_and_covariance(rng):
    rows = rng.normal(2, 3, (30, 3))
    prior = conditionals.cluster_prior(rows, ridge=0.1)
    assert prior.mean == pytest.approx(rows.mean(axis=0))
    assert prior.scale == pytest.approx(np.cov(rows.T, bias=True) + 0.1 * np.eye(3))
    assert (prior.strength, prior.freedom) == (1, 3)


@pytest.mark.parametrize("soft", [False, True])
def test_a_cluster_is_proportional_to_prior_times_likelihood(rng, soft):
    rows = rng.normal(size=(12, 3))
    memberships = rng.dirichlet([1, 1], 12) if soft else np.eye(2)[rng.integers(2, size=12)]
    prior = NormalWishart(np.ones(3), np.eye(3) + 0.3, np.array(2.0), np.array(4.0))
    clusters = conditionals.cluster_conditional(prior, rows, memberships)
    for cluster, weights in enumerate(memberships.T):
        posterior = NormalWishart(*(part[cluster] for part in clusters))
        gaps = []
        for covariance in stats.wishart(6, np.eye(3)).rvs(5, random_state=rng):
            mean = rng.normal(size=3)
            joint = normal_wishart_log_density(prior, mean, covariance)
            joint += weights @ stats.multivariate_normal(mean, covariance).logpdf(rows)
            gaps.append(joint - normal_wishart_log_density(posterior, mean, covariance))
        assert np.ptp(gaps) < 1e-9


def test_log_densities_match_scipy(rng):
    rows, means, whiteners = rng.normal(size=(9, 3)), rng.normal(size=(2, 3)), rng.random((2, 3, 3))
    expected = [
        stats.multivariate_normal(mean, np.linalg.inv(whitener @ whitener.T)).logpdf(rows)
        for mean, whitener in zip(means, whiteners, strict=True)
    ]
    assert pytest.approx(np.array(expected)) == conditionals.log_densities(rows, means, whiteners).T


def test_weights_are_proportional_to_the_augmented_density(rng):
    features, lambdas, memberships = rng.random((8, 3)), rng.random(8) + 0.1, rng.random(8)
    precision, pull = conditionals.weight_conditional(features, 1 / lambdas, PENALTY, memberships)
    normal = stats.multivariate_normal(np.linalg.solve(precision, pull), np.linalg.inv(precision))
    gaps = []
    for weights in rng.normal(size=(12, 3)):
        errors = PENALTY * (1 - features @ weights)
        joint = -0.5 * weights @ weights - memberships @ ((errors + lambdas) ** 2 / (2 * lambdas))
        gaps.append(joint - normal.logpdf(weights))
    assert np.ptp(gaps) < 1e-9


def test_taking_means_in_turn_minimises_the_hinge_loss(rng):
    features, weights = rng.random((20, 3)), np.zeros(3)
    for _ in range(500):
        inverse_lambdas = conditionals.augmentation_mean(features @ weights - 1, PENALTY, 1e-9)
        weights = np.linalg.solve(
            *conditionals.weight_conditional(features, inverse_lambdas, PENALTY)
        )

    def loss(w):
        return 0.5 * w @ w - np.log(hinge_likelihood(features @ w - 1)).sum()

    best = optimize.minimize(loss, np.ones(3), method="Nelder-Mead", tol=1e-10)
    assert weights == pytest.approx(best.x, abs=1e-3)


def test_selection_odds_are_the_ratio_of_pseudo_likelihoods(rng):
    without, terms = rng.normal(size=(2, 4, 10))
    ratios = (hinge_likelihood(without + terms) / hinge_likelihood(without)).prod(axis=1)
    assert conditionals.selection_log_odds(without, terms, PENALTY) == pytest.approx(np.log(ratios))


def test_assignment_weighs_density_by_pseudo_likelihood_without_underflow(rng):
    log_joint, margins = rng.normal(size=(2, 6, 3))
    odds = np.exp(log_joint) * hinge_likelihood(margins)
    probabilities = conditionals.assignment_conditional(log_joint - 5000, margins, PENALTY)
    assert probabilities == pytest.approx(odds / odds.sum(axis=1, keepdims=True))
