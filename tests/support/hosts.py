"""Seeded traffic from hosts that each run at a level of their own."""

from functools import cache

import numpy as np
import polars as pl

from outlane import Detector
from outlane.fields.batch import Batch
from outlane.fields.reader import Reader
from outlane.fields.source import Source

HOSTS = 20
START = 1.7e9


def traffic(rows, seed, hosts=HOSTS, seconds_apart=1.0):
    """Host k has a `load` of about 10 (k mod 20). Every number has noise of deviation 1."""
    rng = np.random.default_rng(seed)
    host = rng.integers(hosts, size=rows)
    return pl.DataFrame(
        {
            "host": [f"h{k}" for k in host],
            "ts": START + seconds_apart * np.arange(rows),
            "load": 10.0 * (host % HOSTS) + rng.normal(size=rows),
            "latency": 50 + rng.normal(size=rows),
            "queue": rng.normal(size=rows),
            "zone": rng.choice(["east", "west"], rows),
        }
    )


def disturbed(frame, start, end, by=15.0, host=None, field="latency"):
    """The frame with a field raised in some rows, on one host or on all."""
    rows = pl.int_range(pl.len()).is_between(start, end, closed="left")
    if host is not None:
        rows &= pl.col("host") == host
    return frame.with_columns(pl.col(field) + pl.when(rows).then(by).otherwise(0))


@cache
def keyed():
    return Detector(key="host", time="ts").fit(traffic(6000, 0))


@cache
def plain():
    """Has no context."""
    return Detector(ignore=["host", "ts"]).fit(traffic(6000, 0))


def batch_of(detector, frame) -> Batch:
    """As the daemon reads a partition, where every record has a timestamp."""
    (batch,) = Reader(detector.model.schema).read_frame(frame)
    batch.source, batch.times = Source(topic="flows", partition=3), frame["ts"].to_numpy().copy()
    return batch
