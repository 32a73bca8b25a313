"""The default trainer."""

import numpy as np

from outlane.arrays import MISSING, Codes, Floats, Ints
from outlane.oneclass.distances import table_starts
from outlane.oneclass.ensemble import Ensemble
from outlane.oneclass.scaling import fit_scaling
from outlane.progress import Progress


def fit_ensemble(
    numbers: Floats, codes: Codes, sizes: Ints, rng: np.random.Generator, progress: Progress
) -> Ensemble:
    scaling = fit_scaling(numbers)
    chosen = rng.permutation(len(numbers))[: min(256, max(1, len(numbers) // 4))]
    points = np.nan_to_num(scaling.apply(numbers[chosen]))
    starts = table_starts(sizes)
    table = np.full((int(np.sum(sizes) + 2 * len(sizes)), len(chosen)), 2, np.float32)
    table[starts + codes[chosen], np.arange(len(chosen))[:, None]] = 0
    table[starts + MISSING] = 0
    owners = (points[:, :1] > 0).sum(axis=1)
    shares = np.bincount(owners) / len(owners)
    progress("Fitting", 1.0)
    return Ensemble(scaling, points.T.copy(), starts, table, owners, shares)
