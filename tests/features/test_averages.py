import numpy as np
import pandas as pd
import pytest

from outlane.features.averages import SPAN, Averages
from outlane.state.order import PATIENCE
from tests.support.stages import described

VALUES = np.random.default_rng(0).normal(size=200)


def averages(values, times=None, keys=None):
    """The average that each value is judged with. Values are wild from 6 away."""
    feature = Averages(SPAN, np.zeros(1), np.full(1, 100.0), np.full(1, 6.0), np.zeros(1))
    return described(values, times, keys, [feature]).values[:, 1]


def test_the_average_is_a_plain_mean_and_then_exponential():
    expected = pd.Series([VALUES[:SPAN].mean(), *VALUES[SPAN:-1]]).ewm(span=SPAN, adjust=False)
    found = averages(VALUES)
    assert np.isnan(found[:SPAN]).all()
    np.testing.assert_allclose(found[SPAN:], expected.mean())


def test_keys_do_not_mix_and_a_missing_key_has_no_context():
    found = averages(np.c_[VALUES, VALUES + 3, VALUES].ravel(), keys=["a", "b", None] * 200)
    np.testing.assert_array_equal(found[::3], averages(VALUES))
    np.testing.assert_allclose(found[1::3], averages(VALUES) + 3)
    assert np.isnan(found[2::3]).all()


@pytest.mark.parametrize("wild", [np.nan, 50, 1e6, -1e308, np.inf])
@pytest.mark.parametrize("at", [0, 5, 100])
def test_a_wild_value_leaves_no_trace(wild, at):
    found = averages(np.insert(VALUES, at, wild))
    np.testing.assert_array_equal(np.delete(found, at), averages(VALUES))


def test_a_key_that_stays_at_a_new_level_starts_afresh_there():
    found = averages(np.r_[VALUES, VALUES + 50])[200:]
    assert (np.abs(found[:PATIENCE]) < 1).all()
    assert (np.abs(found[PATIENCE + SPAN :] - 50) < 1).all()


@pytest.mark.parametrize(("value", "time"), [(3.0, 50), (3.0, -1e12), (VALUES[99], 99)])
def test_late_and_repeated_records_do_not_join(value, time):
    found = averages(np.insert(VALUES, 100, value), np.insert(np.arange(200.0), 100, time))
    np.testing.assert_array_equal(np.delete(found, 100), averages(VALUES))


@pytest.mark.parametrize("time", [1e12, np.nan, 99])
def test_an_odd_time_shuts_out_no_later_record(time):
    times = np.arange(200.0)
    times[100] = time
    np.testing.assert_array_equal(averages(VALUES, times), averages(VALUES))


def test_a_clock_that_is_set_back_is_followed():
    found = averages(VALUES, np.r_[1000:1050, :150].astype(float))
    assert found[-1] == pytest.approx(averages(VALUES)[-1], abs=1e-5)
