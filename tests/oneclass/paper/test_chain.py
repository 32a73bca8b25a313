"""The whole sweep against the joint posterior, on a problem small enough to integrate."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from outlane.oneclass.conditionals import cluster_prior
from outlane.oneclass.paper.chain import Chain, Posterior

ROWS = np.array([[-1.0, 0.2], [-0.7, -0.4], [0.6, 0.5], [1.2, -0.1]])
FEATURES = np.array([[1.0, 0.8, 0.1, 0.0], [0.1, 0.3, 1.0, 0.6]])
PRIOR = cluster_prior(ROWS, ridge=0.1)
CONCENTRATION, PENALTY = 0.5, 0.8


def marginal_likelihood(rows):
    """Of one cluster's rows, as a product of Student's t predictions."""
    mean, scale, strength, freedom = PRIOR
    total = 1.0
    for row in rows:
        shape = scale * (strength + 1) / (strength * (freedom - 1))
        total *= stats.multivariate_t(mean, shape, df=freedom - 1).pdf(row)
        scale = scale + strength / (strength + 1) * np.outer(row - mean, row - mean)
        mean, strength, freedom = mean + (row - mean) / (strength + 1), strength + 1, freedom + 1
    return total


def statistics(assignments, selected, margins):
    """What is compared, for one state or for an array of them."""
    together = assignments[..., :1] == assignments[..., 1:]
    return np.concatenate([assignments, together, selected, margins, margins**2], axis=-1)


def exact_means(selection_odds):
    """Sum over z and γ, and integrate w over a grid. No conditional of the sampler is used."""
    axis = np.linspace(-5, 5, 20)
    weights = np.stack(np.meshgrid(*[axis] * 4), axis=-1).reshape(-1, 2, 2)
    prior = np.exp(-0.5 * (weights**2).sum(axis=(1, 2)))
    selections = list(product([0, 1], repeat=2)) if selection_odds else [(1, 1)]
    total = moments = 0.0
    for assignments, selected in product(product([0, 1], repeat=4), selections):
        z, gamma = np.array(assignments), np.array(selected)
        mass = special.beta(1 + np.sum(z == 0), CONCENTRATION + np.sum(z == 1))
        mass *= marginal_likelihood(ROWS[z == 0]) * marginal_likelihood(ROWS[z == 1])
        mass *= (selection_odds or 1) ** gamma.sum()
        margins = np.einsum("gkn,kn->gn", weights[:, :, z], gamma[:, None] * FEATURES) - 1
        masses = mass * prior * np.exp(-2 * PENALTY * np.maximum(0, -margins).sum(axis=1))
        means = statistics(z, gamma, masses @ margins / masses.sum())
        means[-4:] = masses @ margins**2 / masses.sum()
        total, moments = total + masses.sum(), moments + masses.sum() * means
    return moments / total


@pytest.mark.parametrize("selection_odds", [0.25, None])
def test_the_chain_samples_the_joint_posterior(selection_odds):
    posterior = Posterior(ROWS, FEATURES, PRIOR, 2, CONCENTRATION, PENALTY, selection_odds)
    chain = Chain(posterior, np.zeros(4, np.int64), np.random.default_rng(0))
    trace = []
    for _ in range(8000):
        sample = chain.sweep()
        reported = (sample.weights[:, sample.assignments] * FEATURES).sum(axis=0) - 1
        trace.append([*statistics(chain.assignments, chain.selected, chain.margins), *reported])
    exact = exact_means(selection_odds)
    exact = np.append(exact, exact[-8:-4])
    batches = np.reshape(trace, (40, 200, -1)).mean(axis=1)
    errors = stats.sem(batches)
    assert errors.max() < 0.08
    assert (np.abs(batches.mean(axis=0) - exact) <= 4 * errors + 1e-9).all()
