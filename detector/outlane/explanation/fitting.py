"""Fit the explainer to the training rows."""

import numpy as np

from outlane.arrays import Codes, Floats, Ints
from outlane.explanation.explainer import Explainer, Peers
from outlane.explanation.groups import fit_groups
from outlane.explanation.profiles import fit_profiles
from outlane.explanation.relations import WIDEST_BLOCK, fit_relations
from outlane.explanation.units import bounded, fit_units
from outlane.seeding import draw_seeds

_MOST_ROWS = 8192
_MOST_CELLS = 2_000_000
_MOST_GROUPS = 32
_MOST_PARAMETERS = 500_000
_ROWS_A_GROUP = 50
# However rare a cluster is, this many of its rows are used.
_ROWS_A_CLUSTER = 50


def fit_explainer(
    numbers: Floats,
    codes: Codes,
    sizes: Ints,
    cluster: Ints,
    seed: int,
    plain: Floats | None = None,
) -> Explainer:
    """The profiles are of the `plain` numbers, where a baseline has changed the first columns."""
    rng = np.random.default_rng(seed)
    sizes = np.asarray(sizes, np.int64)
    rows = _sample(cluster, min(_MOST_ROWS, _MOST_CELLS // (numbers.shape[1] + len(sizes))), rng)
    units = fit_units(numbers[rows], numbers)
    numbers, codes, cluster = bounded(numbers[rows]), codes[rows], cluster[rows]
    shown = (
        numbers
        if plain is None
        else np.hstack([bounded(plain[rows]), numbers[:, plain.shape[1] :]])
    )
    values = units.taming.apply(numbers).astype(np.float64)
    seeded = _seed_groups(values, codes, cluster, _group_count(values, sizes), rng)
    peers, everyone = (_fit_peers(values, codes, sizes, each) for each in (seeded, 0 * seeded))
    return Explainer(units, peers, everyone, fit_profiles(shown, codes, cluster))


def _fit_peers(values: Floats, codes: Codes, sizes: Ints, seeded: Ints) -> Peers:
    groups, members = fit_groups(values, codes, sizes, seeded)
    return Peers(groups, fit_relations(values, groups, members))


def _sample(cluster: Ints, count: int, rng: np.random.Generator) -> Ints:
    shuffled = rng.permutation(len(cluster))
    theirs = cluster[shuffled]
    of_each = [shuffled[theirs == index][:_ROWS_A_CLUSTER] for index in range(cluster.max() + 1)]
    return np.unique(np.concatenate([shuffled[:count], *of_each]))


def _group_count(values: Floats, sizes: Ints) -> int:
    rows, columns = values.shape
    parameters = columns * min(columns, WIDEST_BLOCK) + int((sizes + 1).sum())
    return min(_MOST_GROUPS, rows // _ROWS_A_GROUP, _MOST_PARAMETERS // parameters - 1)


def _seed_groups(
    values: Floats, codes: Codes, cluster: Ints, count: int, rng: np.random.Generator
) -> Ints:
    """Split the clusters into about `count` groups by k-means++ seeding, one seed in each first."""
    values = np.nan_to_num(values).astype(np.float32)

    def distances_from(seeds: Ints) -> Floats:
        distances = np.full((len(seeds), len(values)), np.inf)
        for k, seed in enumerate(seeds):
            rows = np.flatnonzero(cluster == cluster[seed])
            # No field counts for more than a wrong category, or wild rows would attract the seeds.
            squares = np.minimum((values[rows] - values[seed]) ** 2, 2.0).sum(axis=1)
            squares += 2.0 * (codes[rows] != codes[seed]).sum(axis=1)
            distances[k, rows] = squares
        return distances

    members = (np.flatnonzero(cluster == index) for index in np.unique(cluster))
    first = np.array([rows[int(rng.random() * len(rows))] for rows in members])
    more = draw_seeds(distances_from(first).min(axis=0), distances_from, count - len(first), rng)
    return distances_from(np.array([*first, *more])).argmin(axis=0)
