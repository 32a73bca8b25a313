"""Adapting with a pace in records, mostly by a model that has no baselines of its own."""

import numpy as np
import polars as pl
import pytest

from outlane import Detector
from tests.support.hosts import batch_of, disturbed, keyed, plain, traffic

ROW = pl.int_range(pl.len())
CHANGES = {
    "slight": {"latency": pl.col("latency") + 2.5},
    "gross": {"latency": pl.col("latency") + 100, "load": pl.col("load") + 1000},
    "wider": {"queue": pl.col("queue") * 5},
    "new category": {"zone": pl.lit("north")},
    "new mode": {"latency": pl.col("latency") + 30 * (ROW % 2)},
}


def judge(frame, detector=plain, pace=3000):
    return detector().stream(adapt=True, pace=pace).advance(batch_of(detector(), frame))


def alert_rate(verdicts, start, end):
    return (verdicts.action[start:end] > 0).mean()


@pytest.mark.parametrize("detector", [plain, keyed])
@pytest.mark.parametrize("change", CHANGES)
def test_a_new_normal_is_followed_and_anomalies_still_stand_out(detector, change):
    frame = disturbed(traffic(9000, 1), 8950, 8960, by=-12)
    if change == "slight":  # It is not accepted at once, but followed over several paces.
        frame = pl.concat([traffic(60_000, 2), frame.with_columns(pl.col("ts") + 60_000)])
    frame = frame.with_columns(**CHANGES[change])
    if change == "new mode":  # Two modes are accepted as one wide one.
        frame = disturbed(frame, 8950, 8960, by=-200)
    frozen = detector().stream(adapt=False).advance(batch_of(detector(), frame))
    adapted = judge(frame, detector)
    assert alert_rate(frozen, 4000, 8900) > 0.02
    # A key is away only half of the time in a new mode, so its pace takes longer.
    assert alert_rate(adapted, -3000 if change == "new mode" else -5000, -100) < 0.004
    assert alert_rate(adapted, -50, -40) == 1


def test_a_field_that_was_constant_may_come_to_vary():
    detector = Detector(ignore=["host", "ts"]).fit(traffic(2000, 0).with_columns(queue=0.0))
    verdicts = judge(traffic(4000, 1), lambda: detector, pace=500)
    assert alert_rate(verdicts, 0, 400) > 0.5
    assert alert_rate(verdicts, 2000, 4000) < 0.01


def test_on_steady_traffic_nothing_changes():
    frame = traffic(10_000, 1)
    np.testing.assert_array_equal(judge(frame).score, plain().anomaly_score(frame))


@pytest.mark.parametrize("detector", [plain, keyed])
@pytest.mark.parametrize("by", [10, 1e308])
def test_outages_shorter_than_the_pace_are_never_learned(detector, by):
    frame = disturbed(disturbed(traffic(8000, 1), 1000, 3800, by), 4900, 7700, by)
    verdicts = judge(frame, detector)
    assert alert_rate(verdicts, 1000, 3800) == alert_rate(verdicts, 4900, 7700) == 1


def test_an_outage_is_not_learned_along_with_a_slight_change():
    for start in range(1000, 1128, 16):
        frame = disturbed(
            disturbed(traffic(3000, 1), 900, 3000, by=2), start, 3000, 20, field="queue"
        )
        assert alert_rate(judge(frame), start, 3000) == 1


def test_a_minority_of_anomalies_alerts_for_a_pace_and_is_then_accepted():
    frame = traffic(12_000, 1).with_columns(pl.col("latency") + 10 * (ROW % 5 == 0))
    verdicts = judge(frame)
    assert verdicts.action[:3000:5].all()
    assert alert_rate(verdicts, 6000, 12_000) < 0.002
    assert verdicts.incidents[-1].outcome == "accepted"


def test_the_pace_is_how_long_a_gross_change_alerts():
    frame = disturbed(traffic(3000, 1), 0, 3000, by=20)
    for pace in (500, 2000):
        assert pace <= len(judge(frame, pace=pace).alerts) < pace + 100


def test_a_normal_that_falls_out_of_use_is_forgotten():
    frame = disturbed(disturbed(traffic(4000, 1), 0, 2000, by=20), 3500, 3900, by=20)
    verdicts = judge(frame, pace=500)
    assert alert_rate(verdicts, 1000, 3500) < 0.01
    assert alert_rate(verdicts, 3500, 3900) == 1


def test_reasons_are_in_terms_of_the_new_normal():
    frame = disturbed(disturbed(traffic(2000, 1), 0, 2000, by=40), 1900, 1901, field="queue")
    frame = disturbed(frame, 1950, 1951).with_columns(zone=pl.lit("north"))
    queue, latency = judge(frame, pace=500).causes(np.array([1900, 1950]))
    assert (queue[0].field, latency[0].field) == ("queue", "latency")
    assert latency[0].expected == pytest.approx(90, abs=2)


def test_a_value_that_stays_infinite_alerts_for_a_pace_and_spoils_nothing():
    frame = disturbed(traffic(3000, 1), 0, 2000, by=np.inf)
    verdicts = judge(frame, pace=200)
    assert np.isfinite(verdicts.score).all()
    assert alert_rate(verdicts, 0, 200) == 1
    assert alert_rate(verdicts, 2000, 3000) < 0.01


def test_reasons_follow_each_of_several_new_normals_in_one_batch():
    frame = disturbed(disturbed(traffic(4000, 1), 0, 4000, by=40), 2000, 4000, by=40)
    frame = disturbed(disturbed(frame, 1950, 1951), 3950, 3951)
    first, second = judge(frame, pace=500).causes(np.array([1950, 3950]))
    assert (first[0].expected, second[0].expected) == pytest.approx((90, 130), abs=2)
