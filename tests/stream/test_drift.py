import numpy as np
import polars as pl
import pytest

from tests.support.hosts import batch_of, disturbed, plain, traffic


def drift(frame, size=500):
    stream = plain().stream(incidents=False)
    for part in frame.iter_slices(size):
        stream.advance(batch_of(plain(), part))
    return stream.drift


def test_steady_traffic_shows_none():
    steady = drift(traffic(5000, 1))
    assert steady.alert_rate < 0.004
    assert steady.cluster_shift < 0.05
    assert steady.moved == {}


def test_it_names_the_fields_that_moved_and_how_far():
    frame = disturbed(traffic(5000, 1), 2000, 5000, by=-3).with_columns(zone=pl.lit("east"))
    assert drift(frame).moved == pytest.approx({"latency": 3, "zone": 0.5}, abs=0.1)


def test_cluster_shift_is_the_share_of_records_that_changed_cluster():
    frame = traffic(8000, 1).filter(pl.col("load") < 45)
    shares = plain().model.scorer.shares
    seen = np.bincount(plain().decide(frame)["cluster"], minlength=len(shares)) / len(frame)
    assert drift(frame).cluster_shift == pytest.approx(np.abs(seen - shares).sum() / 2, abs=0.05)


def test_wild_and_missing_values_keep_it_finite():
    frame = traffic(500, 1).with_columns(queue=np.nan)
    frame[3, "latency"] = 1e308
    assert drift(frame).moved == {}
    assert plain().stream().drift == (0, 0, {})
