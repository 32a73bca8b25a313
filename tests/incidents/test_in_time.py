"""Incidents of a model with times."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from tests.support.series import DAY, HOUR, MINUTE, fitted, frame_of, noise, replay


@pytest.mark.parametrize(("step", "opened"), [(HOUR, 1), (5 * MINUTE, 1), (1, 0)])
def test_one_gross_reading_is_enough_if_it_stands_for_long(step, opened):
    values = 50 + noise(520)
    values[501] += 30
    assert len(replay(values, 500, step).opened) == opened


@pytest.mark.parametrize("hosts", [4, 20])
@pytest.mark.parametrize("at", [1160, 1800])
def test_a_deploy_is_one_incident_under_which_a_host_can_have_its_own(hosts, at):
    cpu, latency = 30 + noise(2000, hosts), 50 + noise(2000, hosts, seed=1)
    cpu[1100:] += 12
    latency[at : at + 60, 2] += 25
    found = replay(cpu, 1000, others={"latency": latency})
    assert [each.key for each in found.opened] == [None, "h2"]
    assert (None, "accepted") in found.story


def test_a_host_that_stays_down_when_the_rest_recover_gets_its_own():
    values = 30 + noise(1400, 5)
    values[1100:1160] += 15
    values[1160:1300, 3] += 15
    assert sorted(each.key or "" for each in replay(values, 1000).opened) == ["", "h3"]


def test_two_hosts_that_fail_in_turn_have_one_each():
    values = 30 + noise(3400, 8)
    values[3100:3300, 1] += 15
    values[3130:3300, 5] += 15
    assert [each.key for each in replay(values, 3000, step=1).opened] == ["h1", "h5"]


def outage_of_h0():
    values = 30 + noise(1600, 4)
    values[1200:1400, 0] += 15
    frame = frame_of(values)
    return fitted(frame[:4000]), frame[4000:]


def story_of_h0(detector, frame):
    stream = detector.stream()
    stream.step(frame)
    return [
        (each.status, each.outcome, each.count) for each in stream.incidents if each.key == "h0"
    ]


@pytest.mark.parametrize("off", [HOUR, -HOUR, 400 * DAY, -400 * DAY])
@pytest.mark.parametrize("host", ["h1", "h3"])
@pytest.mark.parametrize("burst", [1, 10])
def test_one_keys_wrong_clock_does_not_disturb_anothers_incident(off, host, burst):
    detector, frame = outage_of_h0()
    frame = frame.sort(pl.int_range(pl.len()) // (4 * burst), "host", maintain_order=True)
    skewed = frame.with_columns(pl.col("t") + off * (pl.col("host") == host))
    assert story_of_h0(detector, skewed) == story_of_h0(detector, frame) != []


@pytest.mark.parametrize("host", ["h1", "newcomer"])
@pytest.mark.parametrize("rows", [200, 5000])
def test_a_backfill_does_not_either(host, rows):
    detector, frame = outage_of_h0()
    old = frame_of(30 + noise(rows, 1), start=frame["t"][0] - 30 * DAY).with_columns(
        host=pl.lit(host)
    )
    mixed = pl.concat([frame[:1100], old, frame[1100:]])
    assert story_of_h0(detector, mixed) == story_of_h0(detector, frame)


def test_alerts_too_sparse_to_form_runs_are_a_shift():
    values = noise(30_000)
    values[10_000::40] += 6
    (incident,) = replay(values, 5000, step=0.1).opened
    assert incident.kind == "shift"


@pytest.mark.parametrize(
    ("hosts", "correlation", "step"), [(1, 0, 1), (1, 0.95, 1), (1, 0.9, 60), (50, 0.9, 60)]
)
def test_steady_traffic_stays_within_the_budget(hosts, correlation, step):
    steps = 150_000 // hosts
    values = lfilter([1], [1, -correlation], noise(steps, hosts), axis=0)
    found = replay(values, max(5000 // hosts, 1000), step)
    assert 0.0002 < np.mean(found.alert) < 0.003
    assert len(found.opened) <= steps * step / DAY
