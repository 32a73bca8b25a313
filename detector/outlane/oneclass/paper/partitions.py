"""How probable a partition of the rows is under the mixture alone, and a good one to start from."""

from itertools import combinations

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln
from sklearn.cluster import KMeans

from outlane.arrays import Floats, Ints
from outlane.oneclass.conditionals import NormalWishart, cluster_conditional


def memberships_of(assignments: Ints, clusters: int) -> Floats:
    """(n, c), with a one in each row's cluster."""
    return np.eye(clusters)[assignments]


def occupied(assignments: Ints) -> Floats:
    """Memberships (n, c) of the clusters that have rows, largest first."""
    counts = np.bincount(assignments)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return memberships_of(assignments, len(counts))[:, order]


def log_evidence(
    prior: NormalWishart, rows: Floats, memberships: Floats, concentration: float
) -> Floats:
    """Each cluster's term (c,) in log p(x, partition), with shares and Gaussians integrated out.

    That is log α Γ(n_c), from the Dirichlet process, plus the marginal likelihood of its rows.
    """
    counts = memberships.sum(axis=0)
    posterior = cluster_conditional(prior, rows, memberships)
    likelihood = _log_normaliser(posterior) - _log_normaliser(prior)
    likelihood -= 0.5 * counts * rows.shape[1] * np.log(np.pi)
    return np.log(concentration) + gammaln(counts) + likelihood


def starting_partition(
    prior: NormalWishart, rows: Floats, clusters: int, concentration: float, rng: Generator
) -> Ints:
    """Run k-means, then merge the best pair for as long as that makes the partition more probable.

    Gibbs sweeps move one row at a time, so they take thousands of sweeps to empty the spare half
    of a cluster that started out split.
    """
    assignments = _k_means(rows, clusters, rng)
    while (memberships := occupied(assignments)).shape[1] > 1:
        first, second = np.array(list(combinations(range(memberships.shape[1]), 2))).T
        unions = memberships[:, first] + memberships[:, second]
        apart = log_evidence(prior, rows, memberships, concentration)
        gains = log_evidence(prior, rows, unions, concentration) - apart[first] - apart[second]
        best = gains.argmax()
        if gains[best] <= 0:
            break
        assignments = np.where(unions[:, best], first[best], memberships.argmax(axis=1))
    return memberships.argmax(axis=1)


def _k_means(rows: Floats, clusters: int, rng: Generator) -> Ints:
    clusters = min(clusters, len(np.unique(rows, axis=0)))
    if clusters == 1:
        return np.zeros(len(rows), np.int64)
    return KMeans(clusters, n_init=3, random_state=rng.integers(2**31)).fit_predict(rows)


def _log_normaliser(clusters: NormalWishart) -> Floats:
    fields = clusters.mean.shape[-1]
    gammas = gammaln(0.5 * (clusters.freedom[..., None] - np.arange(fields))).sum(axis=-1)
    volume = clusters.freedom * np.linalg.slogdet(clusters.scale).logabsdet
    return gammas - 0.5 * (volume + fields * np.log(clusters.strength))
