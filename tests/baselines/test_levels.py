import numpy as np
import polars as pl
import pytest

from outlane import Detector
from outlane.baselines import expecting
from tests.support.hosts import batch_of, disturbed, plain, traffic
from tests.support.series import DAY, HOUR, MINUTE, fitted, frame_of, noise, replay

SIZES = np.array([5, 50, 500, 50_000.0])


@pytest.mark.parametrize("host", range(4))
def test_each_key_has_its_own_level_and_spread_from_its_first_record(host):
    values = SIZES * (1 + 0.04 * noise(1100, 4))
    values[1000:1003, host] *= 1.4
    found = replay(values, 1000)
    assert found.alert[1000:1003, host].all()
    assert found.alert.sum() < 7
    assert found.because[1000, host]["expected"] == pytest.approx(SIZES[host], rel=0.05)


@pytest.mark.parametrize("by", [10, 1e6, 1e308, np.inf])
def test_an_outage_is_one_incident_that_lasts_as_long_and_leaves_no_trace(by):
    values = 30 + noise(4000, 4)
    values[2100:2400, 0] += by
    values[3000:3300, 0] += by
    found = replay(values, 2000)
    assert found.alert[2100:2400, 0].all()
    assert found.alert[3000:3300, 0].all()
    assert found.alert[2400:3000].mean() < 0.005
    assert found.story == [("h0", "opened"), ("h0", "recovered")] * 2
    assert 300 <= found.messages[-1].count <= 303
    assert found.because[2399, 0]["expected"] == pytest.approx(30, abs=3)


@pytest.mark.parametrize(
    ("step", "pace", "records"),
    [
        (MINUTE, "6h", 360),
        (MINUTE, "90m", 90),
        (1, "10min", 600),
        (1, 200, 200),
        (HOUR, "6h", 6),
        (DAY, "6h", 6),
    ],
)
def test_a_change_is_accepted_after_the_pace_and_its_ending_says_so(step, pace, records):
    values = 30 + noise(3500)
    values[2100:] += 20
    values[3400] -= 40
    found = replay(values, 2000, step, pace=pace)
    assert found.alert[2100 : 2100 + records - 1].all()
    assert found.alert[2100 + records + 2 : 3400].mean() < 0.01
    assert [each for each in found.story if each[1] == "accepted"] == [(None, "accepted")]
    assert found.because[3400]["expected"] == pytest.approx(50, abs=2)


@pytest.mark.parametrize("back", [2600, 4000])
def test_a_return_to_the_old_level_pages_nobody_but_a_second_outage_does(back):
    values = 30 + noise(6000)
    values[2100:back] += 20
    values[5000:5100] += 20
    found = replay(values, 2000)
    assert found.alert[back:5000].mean() < 0.005
    assert [status for _, status in found.story] == ["opened", "accepted", "opened", "recovered"]


def test_ten_minutes_on_a_busy_topic_are_not_a_pace():
    values = np.exp(0.2 * noise(200_000))
    values[50_000:] *= 3
    assert replay(values, 20_000, step=0.004).alert[-2000:].mean() > 0.9


def test_a_model_without_times_takes_its_pace_from_the_messages():
    frame = disturbed(traffic(3000, 1, seconds_apart=10), 100, 3000, by=20)
    alerts = plain().stream(adapt=True, pace="1h").advance(batch_of(plain(), frame)).alerts
    assert np.sum(alerts < 1000) == pytest.approx(360, abs=5)


@pytest.mark.parametrize("slope", [0.0005, 0.005, 0.1])
@pytest.mark.parametrize("starts", [0, 4000])
def test_a_trend_is_followed(slope, starts):
    values = 100 + slope * (np.arange(25_000) - starts).clip(0) * (slope < 0.1 or not starts)
    values = values + noise(25_000)
    values[24_000:24_003] += 12
    found = replay(values, 3000, options={"number": ["v"]})
    assert found.alert[15_000:24_000].mean() < 0.003
    assert found.alert[24_000:24_003].all()


def test_a_slight_shift_adds_up():
    values = noise(4000)
    values[3500:] += 1
    found = replay(values, 3000)
    assert found.alert[3560:3700].mean() > 0.8
    assert len(found.opened) == 1


def test_without_adapting_a_change_alerts_for_good():
    values = 30 + noise(5000)
    values[2100:] += 20
    assert replay(values, 2000, adapt=False).alert[2100:].all()
    frame = frame_of(values)
    detector = fitted(frame[:2000])
    assert (detector.p_value(frame[2100:], adapt=False) < 0.001).all()
    assert (detector.decide(frame[2100:], pace="1h")["action"][70:] == "ignore").mean() > 0.99


def test_a_model_without_times_stays_as_trained_unless_asked():
    frame = frame_of(30 + noise(40_000) + 20 * (np.arange(40_000) >= 2000)).drop("t")
    detector = Detector(ordered=True).fit(frame[:2000])
    assert (detector.p_value(frame[2000:]) < 0.001).all()
    assert (detector.p_value(frame[2000:], adapt=True)[25_000:] < 0.001).mean() < 0.005


@pytest.mark.parametrize("size", [1, 200, 2e5])
def test_a_new_key_borrows_from_the_others_and_soon_has_its_own(size):
    values = np.append(SIZES, size) * (1 + 0.04 * noise(1500, 5))
    values[1200:1205, 4] *= 1.5
    frame = frame_of(values)
    stream = fitted(frame[:5000].filter(pl.col("host") != "h4")).stream()
    alerts = (stream.step(frame[5000:])["action"] != "ignore").to_numpy()[4::5]
    assert alerts[:200].sum() <= 2
    assert alerts[200:205].all()
    assert [each.key for each in stream.incidents if each.status == "opened"] == ["h4"]


def test_where_keys_are_alike_a_new_one_is_held_to_their_level():
    values = 30 + noise(1100, 5)
    values[:, 4] += 20
    frame = frame_of(values)
    detector = fitted(frame[:5000].filter(pl.col("host") != "h4"))
    assert (detector.p_value(frame[5000:])[4::5] < 0.001).all()


def test_keys_with_few_records_start_warm():
    rng = np.random.default_rng(0)
    usual, customer = rng.lognormal(3, 1.5, 500), rng.integers(500, size=12_000)
    amount = usual[customer] * rng.lognormal(0, 0.3, 12_000)
    amount[10_000::20] *= 10
    frame = frame_of(amount, 300).with_columns(host=pl.Series(customer).cast(str))
    alerts = fitted(frame[:10_000]).p_value(frame[10_000:]) < 0.01
    assert alerts[::20].mean() > 0.9
    assert np.delete(alerts, np.s_[::20]).mean() < 0.03


@pytest.mark.parametrize("decimals", [0, 6])
def test_a_value_that_sticks_is_seen(decimals):
    values = (50 + 2 * noise(2400)).round(decimals)
    values[2100:2300] = 51
    found = replay(values, 2000)
    assert found.alert[2200:2300].all()
    assert found.story == [(None, "opened"), (None, "recovered")]


@pytest.mark.parametrize("share", [0, 0.002, 0.05])
def test_a_field_that_is_mostly_still_is_not_stuck(share):
    errors = np.random.default_rng(1).poisson(share, 20_000)
    found = replay(noise(20_000), 3000, others={"errors": errors})
    assert found.alert.mean() < 0.005
    assert len(found.opened) <= 4


def test_keys_beyond_the_room_for_courses_still_have_levels(monkeypatch):
    monkeypatch.setattr(expecting, "MOST_COURSES", 3)
    values = SIZES * (1 + 0.04 * noise(3000, 4))
    values[1500:, 3] *= 2
    found = replay(values, 1000)
    assert found.alert[1500:1520, 3].all()
    assert found.alert[2200:].mean() < 0.01


def test_a_new_model_keeps_the_level_that_a_stream_has_come_to():
    values = 30 + noise(4000, 2)
    values[1100:] += 20
    frame = frame_of(values)
    first, second = fitted(frame[:2000]), fitted(frame[:2000], seed=1)
    stream = first.stream()
    stream.step(frame[2000:6000])
    stream.swap(second.model, second.policy)
    assert (stream.step(frame[6000:])["action"] != "ignore").mean() < 0.005


def test_a_stream_that_does_not_adapt_takes_a_new_models_levels():
    frame = frame_of(30 + noise(3000, 2) + 20 * (np.arange(3000) >= 1000)[:, None])
    stream, second = fitted(frame[:2000]).stream(adapt=False), fitted(frame[2000:4000])
    stream.step(frame[2000:4000])
    stream.swap(second.model, second.policy)
    assert (stream.step(frame[4000:])["action"] != "ignore").mean() < 0.01
