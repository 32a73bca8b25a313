import numpy as np
import pytest
from scipy import special, stats

from outlane import GaussianBayes, InputError, MinimumRisk


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    parts = [
        rng.normal(size=(n, 4)) @ rng.normal(size=(4, 4)) + k for k, n in enumerate([20, 90, 300])
    ]
    units = [1e-6, 1, 1e3, 1e9]
    return np.vstack(parts) * units, np.repeat([0, 1, 2], [20, 90, 300])


def scipy_log_joint(rows, labels, fresh):
    """On z-scores, since SciPy takes fields of very different sizes for a singular matrix."""
    units = rows.std(axis=0)
    columns = []
    for label in np.unique(labels):
        members = rows[labels == label] / units
        density = stats.multivariate_normal(members.mean(axis=0), np.cov(members.T))
        columns.append(density.logpdf(fresh / units) + np.log(np.mean(labels == label)))
    return np.column_stack(columns) - np.log(units).sum()


def test_densities_and_posteriors_are_scipys(data):
    model, expected = GaussianBayes().fit(*data), scipy_log_joint(*data, data[0])
    assert model.predict_joint_log_proba(data[0]) == pytest.approx(expected, rel=1e-8)
    assert model.predict_proba(data[0]) == pytest.approx(special.softmax(expected, axis=1))


@pytest.mark.parametrize("kept", [[0, 1, 3], [1, 2], [2]])
def test_a_missing_number_is_integrated_out(data, kept):
    rows, labels = data
    holed = np.full_like(rows, np.nan)
    holed[:, kept] = rows[:, kept]
    expected = scipy_log_joint(rows[:, kept], labels, rows[:, kept])
    assert GaussianBayes().fit(*data).predict_joint_log_proba(holed) == pytest.approx(expected)


def test_with_0_1_costs_the_least_risk_is_the_prediction(data):
    model = GaussianBayes().fit(*data)
    decisions = MinimumRisk.zero_one(model.classes_).decide(model.predict_proba(data[0]))
    assert decisions == model.predict(data[0]).tolist()


def test_a_constant_field_changes_nothing_even_when_it_moves(data):
    rows, labels = data
    model = GaussianBayes().fit(np.c_[rows, np.full(len(rows), 0.1)], labels)
    plain = GaussianBayes().fit(rows, labels).predict_proba(rows)
    assert model.predict_proba(np.c_[rows, np.full(len(rows), 7.0)]) == pytest.approx(plain)


def test_a_repeated_field_favours_no_class(data):
    rows, labels = data
    twice = np.c_[rows, rows[:, 1]]
    agreed = GaussianBayes().fit(twice, labels).predict(twice) == GaussianBayes().fit(
        *data
    ).predict(rows)
    assert agreed.mean() > 0.95


def test_a_class_of_one_or_two_rows_still_claims_its_neighbourhood():
    rng = np.random.default_rng(0)
    centres = np.array([0, 8, -8])[:, None]
    labels = np.repeat([0, 1, 2], [200, 1, 2])
    model = GaussianBayes().fit(rng.normal(size=(203, 5)) + centres[labels], labels)
    truth = np.arange(300) % 3
    assert (model.predict(rng.normal(size=(300, 5)) + centres[truth]) == truth).all()


def test_covariances_past_the_limit_are_refused():
    with pytest.raises(InputError, match="512 MiB"):
        GaussianBayes().fit(np.eye(256, 600), np.arange(256))


def test_the_widest_class_wins_however_far_out():
    rows = np.random.default_rng(0).normal(size=(100, 1)) * np.repeat([1, 3], 50)[:, None]
    model = GaussianBayes().fit(rows, np.repeat([0, 1], 50))
    assert model.predict_proba([[1e6], [np.inf], [-1e308]]).tolist() == [[0, 1]] * 3
