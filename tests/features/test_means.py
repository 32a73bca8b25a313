import numpy as np
import pandas as pd
import polars as pl
import pytest

from outlane.features.means import SPAN, Means
from tests.support.hosts import batch_of, disturbed, keyed, plain, traffic
from tests.support.stages import KEYED, described

VALUES = np.random.default_rng(0).uniform(-0.5, 0.5, 200)


def means(values, keys=None):
    return described(values, keys=keys, features=[Means(SPAN)]).values[:, 1]


def test_the_mean_is_exponential_from_zero():
    expected = pd.Series([0, *VALUES]).ewm(span=SPAN, adjust=False).mean()[1:]
    np.testing.assert_allclose(means(VALUES), expected, atol=1e-6)


def test_keys_do_not_mix_and_a_missing_value_changes_nothing():
    found = means(np.c_[VALUES, VALUES + 2, VALUES * np.nan].ravel(), keys=["a", "b", "a"] * 200)
    np.testing.assert_array_equal(found[::3], means(VALUES))
    assert np.isnan(found[2::3]).all()


@pytest.mark.parametrize(("by", "records"), [(1e308, 1), (8, 1), (2, 20)])
def test_it_falls_soon_after_a_recovery(by, records):
    found = means(np.r_[VALUES + by, VALUES])
    assert found[199] > 1.9
    assert (found[199 + records :] < 0.7).all()


@pytest.mark.parametrize(("each", "span"), [(1, 0), (10, 5), (200, SPAN)])
def test_the_span_is_what_half_of_the_training_rows_have_behind_them(each, span):
    rows = described(VALUES, keys=[str(row // each) for row in range(200)])
    feature = Means.fit(KEYED, rows, np.ones(200, bool))
    assert (feature.span if feature else 0) == span


def test_one_host_at_the_level_of_another_alerts_only_with_context():
    frame = disturbed(traffic(2000, 1), 1500, 1800, by=50, host="h3", field="load")
    moved = (frame["load"] != traffic(2000, 1)["load"]).to_numpy()
    assert (keyed().p_value(frame)[moved] < 0.001).all()
    assert (plain().p_value(frame)[moved] < 0.001).mean() < 0.2


def test_new_and_evicted_keys_alert_no_more_than_warm_ones_and_are_still_watched():
    def alerts(frame, **settings):
        return keyed().stream(**settings).scores(batch_of(keyed(), frame)).p_value < 0.01

    frame = disturbed(traffic(30_000, 2), 29_990, 30_000, by=7)
    strangers = frame.with_columns(host=pl.int_range(30_000))
    for found in alerts(strangers), alerts(frame, max_keys=18):
        assert found[:29_990].mean() < 2 * alerts(frame)[:29_990].mean() < 0.05
        assert found[29_990:].all()


def test_the_value_expected_of_a_host_is_its_own_level():
    frame = disturbed(traffic(2000, 1), 1500, 1600, by=50, host="h3", field="load")
    verdicts = keyed().stream().advance(batch_of(keyed(), frame))
    (rows,) = (frame["load"] != traffic(2000, 1)["load"]).to_numpy().nonzero()
    for first, *_ in verdicts.causes(rows):
        assert (first.field, first.expected) == ("load", pytest.approx(30, abs=3))
