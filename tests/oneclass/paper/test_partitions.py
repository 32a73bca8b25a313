import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from outlane.oneclass.conditionals import cluster_prior
from outlane.oneclass.paper.partitions import log_evidence, occupied, starting_partition
from tests.support.six_gaussians import six_gaussians


def test_occupied_clusters_come_largest_first():
    assert occupied(np.array([4, 1, 4])).tolist() == [[1, 0], [0, 1], [1, 0]]


def test_evidence_grows_by_each_rows_prediction():
    rows = np.random.default_rng(0).normal(size=(6, 3))
    prior = cluster_prior(rows, ridge=0.1)
    one, two = log_evidence(prior, rows, np.triu(np.ones((6, 2))), concentration=0.5)
    first = stats.multivariate_t(prior.mean, 2 * prior.scale, df=1)
    assert one == pytest.approx(np.log(0.5) + first.logpdf(rows[0]))
    offset = rows[0] - prior.mean
    shape = (prior.scale + np.outer(offset, offset) / 2) * 3 / 4
    second = stats.multivariate_t(prior.mean + offset / 2, shape, df=2)
    assert two - one == pytest.approx(second.logpdf(rows[1]))


@pytest.mark.parametrize("seed", range(3))
def test_merging_undoes_the_splits_that_k_means_makes(seed):
    rows, sources = six_gaussians(seed)
    start = starting_partition(cluster_prior(rows, 0.01), rows, 10, 0.5, np.random.default_rng(0))
    assert adjusted_rand_score(sources, start) == 1
