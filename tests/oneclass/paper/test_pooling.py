import numpy as np
import pytest
from scipy import special, stats

from outlane.oneclass.conditionals import log_densities
from outlane.oneclass.paper.chain import Chain
from outlane.oneclass.paper.fitting import pose, run_chain, to_ensemble
from outlane.oneclass.paper.pooling import pool_samples
from outlane.oneclass.paper.sampler import Sampler
from outlane.progress import silent
from tests.support.six_gaussians import six_gaussians

SAMPLER = Sampler(sweeps=200, keep_every=2)


def no_codes(rows):
    return np.empty((len(rows), 0), np.int32)


def overlapping(seed):
    """Blurred until the samples disagree about many rows."""
    rows, _ = six_gaussians(seed, each=60)
    return rows + np.random.default_rng(seed).normal(0, 1.5, rows.shape)


@pytest.fixture(scope="module")
def run():
    rows, rng = overlapping(0), np.random.default_rng(0)
    problem = pose(SAMPLER, rows, no_codes(rows), np.empty(0, np.int64), rng)
    return problem, run_chain(SAMPLER, Chain(problem.posterior, problem.start, rng), silent)


def test_the_pool_ranks_rows_as_judging_them_under_every_sample_does(run):
    problem, samples = run
    fresh = overlapping(1)
    rows = problem.scaling.apply(fresh)
    features = np.exp(-problem.landmarks.distances(rows, no_codes(rows)) / problem.width)
    exact = 0
    for _, shares, means, whiteners, weights in samples:
        log_joint = np.log(shares) + log_densities(rows @ problem.axes, means, whiteners)
        exact += (special.softmax(log_joint, axis=1) * (features @ weights)).sum(axis=1)
    ensemble = to_ensemble(problem, pool_samples(samples, problem.posterior, SAMPLER.eta))
    assert stats.spearmanr(-exact, ensemble.score(fresh, no_codes(fresh)).score).statistic > 0.99


def test_the_numbering_of_a_samples_clusters_does_not_matter(run):
    problem, samples = run
    renumbered = [
        sample._replace(
            assignments=(sample.assignments + shift) % 10,
            weights=np.roll(sample.weights, shift, axis=1),
        )
        for shift, sample in enumerate(samples)
    ]
    before, after = (pool_samples(each, problem.posterior, 0.1) for each in (samples, renumbered))
    assert np.sort(after.weights, axis=0) == pytest.approx(np.sort(before.weights, axis=0))


@pytest.mark.parametrize("outside", [0.05, 0.3])
def test_the_asked_share_of_training_rows_has_a_negative_margin(run, outside):
    problem, samples = run
    rows = overlapping(0)
    ensemble = to_ensemble(problem, pool_samples(samples, problem.posterior, outside))
    margins = ensemble.score(rows, no_codes(rows)).margin
    assert np.mean(margins < 0) == pytest.approx(outside, abs=0.02)
