import numpy as np
import pytest
from scipy import stats

from outlane.calibration.curve import calibrate
from outlane.calibration.live import LiveCalibration
from outlane.decision.evidence import Evidence
from outlane.rows import Rows
from outlane.state.pace import STREAM_PACES
from outlane.state.state import State
from tests.support.stages import UNKEYED

PACE = 360  # records


def p_values(scores, trained):
    rows = Rows(np.zeros((len(scores), 1)), np.zeros((len(scores), 0), np.int32), None, scores)
    rows.evidence, rows.pace[:, STREAM_PACES] = Evidence(scores, None), 1 / PACE
    LiveCalibration(State(UNKEYED), calibrate(trained)).advance(rows)
    return rows.evidence.p_value


def draws(count, seed=0, law=stats.expon):
    return law.rvs(size=count, random_state=seed)


@pytest.mark.parametrize(
    "law", [stats.norm, stats.expon, stats.lognorm(1), stats.pareto(2), stats.poisson(3)]
)
@pytest.mark.parametrize("rate", [0.01, 0.001])
def test_the_rate_comes_true_whatever_training_saw(law, rate):
    found = p_values(2 + 2 * draws(300_000, 1, law).astype(float), trained=draws(2000))
    assert rate / 5 < np.mean(found[50_000:] <= rate) < 1.5 * rate


def test_the_bulk_has_the_p_values_of_its_law():
    scores = draws(50_000, 1)
    np.testing.assert_allclose(
        p_values(scores, draws(20_000))[scores < 3], np.exp(-scores[scores < 3]), rtol=0.15
    )


@pytest.mark.parametrize("share", [1, 0.2])
def test_an_outage_does_not_raise_the_bar_for_itself_or_for_the_next(share):
    scores = draws(6000, 1)
    outages = np.r_[1030:1390, 4000:4300][:: round(1 / share)]
    scores[outages] += 30
    found = p_values(scores, draws(5000))
    assert (found[outages] < 1e-6).all()


def test_a_spike_that_keeps_recurring_becomes_usual():
    scores = draws(20_000, 1)
    scores[200::400] = 30
    found = p_values(scores, draws(5000))[200::400]
    assert (found[:3] < 1e-6).all()
    assert (found[-10:] > 0.001).all()


def test_a_lasting_rise_is_believed_soon_after_the_pace():
    found = p_values(draws(3000, 1) + 20, draws(5000))
    assert (found[:PACE] < 1e-6).all()
    assert np.mean(found[2 * PACE :] < 0.001) < 0.01


def test_scores_that_tie_are_as_likely_as_all_of_them_together():
    scores = np.where(draws(20_000, 1) > 4.6, 9.0, 0.0)
    found = p_values(scores, scores[:5000])
    assert found[scores > 0].min() > 0.005
