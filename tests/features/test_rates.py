import numpy as np
import pytest

from outlane import Detector, InputError
from outlane.river import AnomalyDetector
from tests.support.series import fitted, frame_of, noise, replay


def totals(rows=3000, hosts=3):
    steps = np.random.default_rng(0).poisson(600 * np.arange(1, hosts + 1), (rows, hosts))
    return steps.cumsum(axis=0).astype(float)


def test_a_counter_is_judged_by_its_rate_through_restarts_and_gaps():
    values = totals()
    values[500:, 0] -= values[500, 0]
    values[2200:, 1] -= values[2200, 1] - 40
    values[2300:2320, 2] = np.nan
    values[2800:, 0] += 600 * np.arange(1, 201)
    found = replay(values, 2000)
    assert found.alert[:2800].mean() < 0.003
    assert found.story == [("h0", "opened")]
    reason = found.because[2900, 0]
    assert (reason["value"], reason["expected"]) == pytest.approx((20, 10), rel=0.1)


def test_a_counter_that_stops_or_runs_backwards_alerts():
    values = totals()
    values[2500:, 0] = values[2500, 0]
    values[2700:, 1] -= 5000
    found = replay(values, 2000)
    assert found.alert[2501:2800, 0].all()
    assert found.alert[2700, 1]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("energy", np.cumsum(np.abs(noise(500))), "counter"),
        ("errors_total", np.arange(500) // 200, "counter"),
        ("mem_total", np.full(500, 8e9), "number"),
        ("request_count", np.arange(500) + 20 * noise(500).round(), "number"),
        ("seq", np.cumsum(np.arange(500) % 3 + 1), None),
        ("line", np.arange(500), None),
    ],
)
def test_what_is_taken_for_a_counter(name, values, kind):
    schema = fitted(frame_of(noise(500), **{name: values})).model.schema
    kinds = {field.name: "counter" if field.counter else "number" for field in schema.numbers}
    assert kinds.get(name) == kind


def test_the_user_has_the_last_word():
    frame = frame_of(totals(hosts=1).ravel(), resets=np.arange(3000) % 7)
    schema = fitted(frame, number=["v"], counter=["resets"]).model.schema
    assert [field.counter for field in schema.numbers] == [False, True]
    with pytest.raises(InputError, match="give --time"):
        Detector(counter=["v"]).fit(frame)
    with pytest.raises(InputError, match="choose one"):
        fitted(frame, number=["v"], counter=["v"])


def test_river_gives_the_scores_of_a_stream_with_counters_and_rhythms():
    swing = 10 * np.sin(np.arange(1000) * 2 * np.pi / 96)[:, None] + noise(1000, 3)
    frame = frame_of(totals(1000), step=900, load=swing)
    detector = fitted(frame[:2400], timezone="Asia/Tokyo")
    river, scores = AnomalyDetector(detector), []
    for record in frame[2400:].to_dicts():
        scores.append(river.score_one(record))
        river.learn_one(record)
    assert scores == detector.anomaly_score(frame[2400:]).tolist()
