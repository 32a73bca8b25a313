import numpy as np
import pytest
from scipy import stats

from outlane.explanation.relations import Relations
from outlane.explanation.search import search

WIDTH = 8


def conditional(covariance, offsets, column, given):
    """The mean and deviation of one column of a Gaussian, from the textbook's formula."""
    weights = np.linalg.solve(covariance[np.ix_(given, given)], covariance[given, column])
    variance = covariance[column, column] - weights @ covariance[given, column]
    return weights @ offsets[given], np.sqrt(variance)


@pytest.mark.parametrize("seed", range(10))
def test_the_search_agrees_with_a_gaussians_conditionals(seed):
    rng = np.random.default_rng(seed)
    covariance = stats.wishart(3 * WIDTH, np.eye(WIDTH) / (3 * WIDTH)).rvs(random_state=rng)
    offsets = 0.1 * rng.multivariate_normal(np.zeros(WIDTH), covariance)
    first, second, *missing = rng.permutation(WIDTH)[:4]
    offsets[[first, second]] += [300, -20]
    offsets[missing] = np.nan

    order = rng.permutation(WIDTH)
    precision = np.linalg.inv(covariance)[np.ix_(order, order)].astype(np.float32)
    relations = Relations(order[None], precision[None, None])
    found = search(offsets[None], np.zeros((1, 0)), np.zeros(1, int), relations, np.arange(WIDTH))
    assert found.column.tolist() == [[first, second, -1]]

    sound = np.setdiff1d(np.arange(WIDTH), [first, second, *missing])
    expected = [conditional(covariance, offsets, column, sound)[0] for column in (first, second)]
    np.testing.assert_allclose(found.expected[0, :2], expected, atol=1e-6)

    excess = []
    for column, given in (first, [*sound, second]), (second, sound):
        mean, deviation = conditional(covariance, offsets, column, given)
        density = stats.t(8, mean, deviation).logpdf
        excess.append(density(mean) - density(offsets[column]) - 2)
    np.testing.assert_allclose(found.share[0, :2], excess / np.sum(excess), rtol=1e-5)
