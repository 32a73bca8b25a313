"""The Dirichlet-process mixture that assigns each row to a cluster."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from outlane.arrays import Floats, Ints, Singles, check_shapes
from outlane.oneclass.cells import Points, cell_means, k_means, spread_seeds
from outlane.oneclass.conditionals import (
    NormalWishart,
    cluster_conditional,
    log_densities,
    stick_conditional,
    stick_shares,
)
from outlane.oneclass.tables import MOST_CLUSTERS, Tables, put
from outlane.stored import Stored

_CONCENTRATION = 0.5
_ROWS_A_CLUSTER = 30
_RIDGE = 0.003
_PRIOR_ROWS = 1  # for each coordinate
_RESIDUAL_RIDGE = 0.01
# The prior's pull on a cluster's mean, in rows. Any more would widen a cluster that lies far out.
_MEAN_STRENGTH = 1e-6
_SLIGHT_MEMBERSHIP = 0.01
_STEPS = 3
_ROUNDS = 2
_PARAM = 0.25


class Mixture(Stored, frozen=True):
    """Gaussians with shares `π_c`. A row costs `−log π_c N(y; u_c, Σ_c)`, less a constant, in each.

    `Σ_c⁻¹ = W_c W_cᵀ` for the `whiteners` W. The residual adds the same to every cluster.
    """

    shares: Floats
    means: Floats
    whiteners: Floats
    residual_gain: float

    def __post_init__(self) -> None:
        lengths = check_shapes(
            shares=(self.shares, "c"), means=(self.means, "cr"), whiteners=(self.whiteners, "crr")
        )
        if not 0 < lengths["c"] <= MOST_CLUSTERS:
            raise ValueError("the number of clusters is out of range")

    def memberships(self, rows: Singles) -> Floats:
        """P(z_i = c) as (n, c), with the slight ones cut to zero."""
        log_joint = np.log(self.shares) + log_densities(rows, self.means, self.whiteners)
        odds = np.exp(np.maximum(log_joint - log_joint.max(axis=1, keepdims=True), -30))
        odds[odds < _SLIGHT_MEMBERSHIP] = 0
        return odds / odds.sum(axis=1, keepdims=True)

    def write(self, tables: Tables) -> None:
        model = tables.models[0]
        put(model["cluster_whiteners"], self.whiteners)
        put(model["cluster_origins"], -np.einsum("cr,crs->cs", self.means, self.whiteners))
        heights = np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)
        put(model["cluster_costs"], -np.log(self.shares) - heights)
        model["density_residual_gain"] = self.residual_gain


class _Prior(NamedTuple):
    clusters: NormalWishart
    ridge: Floats

    def covariances(self, scales: Floats, freedom: Floats) -> Floats:
        return scales / freedom[:, None, None] + self.ridge


def fit_mixture(points: Points, rng: np.random.Generator) -> Mixture:
    """EM from more clusters than are needed, with merges wherever one Gaussian does as well as two."""
    rows = points.coordinates
    count = min(MOST_CLUSTERS, max(len(rows) // _ROWS_A_CLUSTER, 1))
    cells = k_means(rows, spread_seeds(rows, count, rng), steps=4)
    prior = _prior(points, cells)
    memberships = np.eye(cells.max() + 1)[cells]
    gain = points.residual_gain(_RESIDUAL_RIDGE)
    for _ in range(_ROUNDS):
        for _ in range(_STEPS):
            memberships = _likeliest(prior, rows, memberships, gain).memberships(rows)
        memberships = _merge(prior, rows, memberships)
    return _likeliest(prior, rows, memberships, gain)


def _prior(points: Points, cells: Ints) -> _Prior:
    """Clusters as wide as the cells, and with no correlations."""
    rows = points.coordinates
    offsets = (rows - cell_means(rows, cells)[cells])[points.typical]
    freedom = np.array(_PRIOR_ROWS * rows.shape[1], float)
    scale = freedom * np.diag(np.mean(offsets**2, axis=0, dtype=float))
    return _Prior(
        NormalWishart(rows.mean(axis=0, dtype=float), scale, np.array(_MEAN_STRENGTH), freedom),
        points.grain + _RIDGE * np.eye(len(scale)),
    )


def _likeliest(prior: _Prior, rows: Singles, memberships: Floats, gain: float) -> Mixture:
    """The conditionals' means. Clusters come largest first, and those under one row are dropped."""
    counts = memberships.sum(axis=0)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= 1)]
    clusters = cluster_conditional(prior.clusters, rows, memberships[:, order])
    taken, left = stick_conditional(counts[order], _CONCENTRATION)
    roots = np.linalg.cholesky(prior.covariances(clusters.scale, clusters.freedom))
    whiteners = np.linalg.inv(roots).transpose(0, 2, 1).copy()
    return Mixture(stick_shares(taken / (taken + left)), clusters.mean, whiteners, gain)


def _merge(prior: _Prior, rows: Singles, memberships: Floats) -> Floats:
    """Merge pairs of clusters, the best first, while that raises the penalised lower bound."""
    rank = rows.shape[1]
    saving = _PARAM * (rank + 1) * (rank + 2) / 2 + (rank + 2) * np.log(len(rows))
    while memberships.shape[1] > 1:
        first, second = np.array(list(combinations(range(memberships.shape[1]), 2))).T
        clusters = cluster_conditional(prior.clusters, rows, memberships)
        counts = clusters.strength
        totals = counts[first] + counts[second]
        shifts = clusters.mean[first] - clusters.mean[second]
        between = np.einsum("p,pr,ps->prs", counts[first] * counts[second] / totals, shifts, shifts)
        joined = clusters.scale[first] + clusters.scale[second] + between - prior.clusters.scale
        costs = _cost(prior, clusters.scale, counts)
        gains = costs[first] + costs[second] + saving - _cost(prior, joined, totals)
        gains -= [
            _entropy_lost(memberships[:, a], memberships[:, b])
            for a, b in zip(first, second, strict=True)
        ]
        if gains.max() <= 0:
            break
        kept, gone = first[gains.argmax()], second[gains.argmax()]
        memberships[:, kept] += memberships[:, gone]
        memberships = np.delete(memberships, gone, axis=1)
    return memberships


def _cost(prior: _Prior, scales: Floats, counts: Floats) -> Floats:
    """Minus the log likelihood of each cluster's rows, less what is the same for any partition."""
    covariances = prior.covariances(scales, prior.clusters.freedom + counts)
    misfits = np.trace(
        np.linalg.solve(covariances, scales - prior.clusters.scale), axis1=1, axis2=2
    )
    return counts * (np.linalg.slogdet(covariances).logabsdet / 2 - np.log(counts)) + misfits / 2


def _entropy_lost(first: Floats, second: Floats) -> float:
    shared = np.flatnonzero(first * second)
    first, second = first[shared], second[shared]
    return float(first @ np.log1p(second / first) + second @ np.log1p(first / second))
