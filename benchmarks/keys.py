"""Many keys, on synthetic traffic: cold keys, false incidents, a burst, and memory.

python -m benchmarks.keys [--parts cold incidents memory]
"""

import argparse
import resource
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.signal import lfilter

from benchmarks.tables import print_table
from outlane import Detector
from outlane.features.means import SPAN
from outlane.fields.batch import Batch
from outlane.fields.columns import Cells
from outlane.fields.source import Source
from outlane.stream.settings import StreamSettings
from outlane.stream.stream import Stream

FIELDS = 8
BATCH = 50_000
DAY = 86_400


@dataclass
class Traffic:
    """Records of random keys. Each key has a level of its own, and all wander together."""

    keys: int = 0
    levels: float = 0  # their standard deviation, where that of the noise is 1
    correlation: float = 0  # from one record to the next
    per_second: float = 2000

    def __post_init__(self) -> None:
        self._rng, self._sent = np.random.default_rng(0), 0
        self._levels = self.levels * self._rng.normal(size=(max(self.keys, 1), FIELDS))
        self._wander = np.zeros((1, FIELDS))

    def batch(self, rows: int) -> Batch:
        key = self._rng.integers(len(self._levels), size=rows)
        gain = np.sqrt(1 - self.correlation**2)
        noise, self._wander = lfilter(
            [gain], [1, -self.correlation], self._rng.normal(size=(rows, FIELDS)), 0, self._wander
        )
        positions = self._sent + np.arange(rows)
        self._sent += rows
        keys = Cells.of([f"host-{k}" for k in key.tolist()]) if self.keys else None
        numbers, codes = noise + self._levels[key], np.zeros((rows, 0), np.int32)
        return Batch(Source(), positions, numbers, codes, keys, positions / self.per_second)

    def train(self, rows: int) -> Detector:
        batch = self.batch(rows)
        frame = pl.DataFrame(batch.numbers)
        if not batch.keys:
            return Detector().fit(frame)
        frame = frame.with_columns(host=pl.Series(batch.keys.tolist()))
        return Detector(key="host").fit(frame)


def cold_keys() -> Iterator[tuple]:
    """Each round begins with strangers, which evict the regular keys; then those return."""
    for levels in (0, 1, 10):
        traffic = Traffic(keys=100, levels=levels)
        model = traffic.train(20_000).model
        for rate in (0.01, 0.001):
            stream = Stream(model, model.policy(rate), StreamSettings(max_keys=100))
            alerts = {"new": [], "evicted": [], "warm": []}
            for turn in range(60):
                strangers = traffic.batch(2000)
                strangers.keys = Cells.of([f"{turn}-{row}" for row in range(2000)])
                alerts["new"].append(stream.advance(strangers).action)
                alerts["evicted"].append(stream.advance(traffic.batch(100 * SPAN)).action)
                stream.advance(traffic.batch(100 * SPAN))
                alerts["warm"].append(stream.advance(traffic.batch(5000)).action)
            yield levels, f"{rate:.1%}", *(f"{np.mean(kind):.3%}" for kind in alerts.values())


def burst(stream: Stream, traffic: Traffic) -> int:
    """How many incidents open when one key sends 50 records in 5,000 with a field far out."""
    batch = traffic.batch(5000)
    rows = slice(None, None, 100) if batch.keys else slice(50)
    batch.numbers[rows, 0] += 12 * (1 + traffic.levels)
    if batch.keys:
        batch.keys.index[rows] = 0
    return sum(incident.status == "opened" for incident in stream.advance(batch).incidents)


def false_incidents() -> Iterator[tuple]:
    """At 2,000 records a second the budget is raised, so that a short run could spend it."""
    records = 3_000_000
    for name, shape in {
        "unkeyed": {},
        "unkeyed, correlation 0.95": {"correlation": 0.95},
        "100,000 keys": {"keys": 100_000},
        "100,000 keys with levels": {"keys": 100_000, "levels": 1},
    }.items():
        traffic = Traffic(**shape)
        detector = traffic.train(200_000 if traffic.keys else 20_000)
        for traffic.per_second, budget in ((2, 1), (2000, 300)):
            stream = detector.stream(false_incidents_per_day=budget)
            alerts = opened = 0
            for _ in range(records // BATCH):
                verdicts = stream.advance(traffic.batch(BATCH))
                alerts += len(verdicts.alerts)
                opened += sum(incident.status == "opened" for incident in verdicts.incidents)
            allowed = budget * records / traffic.per_second / DAY
            yield name, traffic.per_second, budget, alerts, allowed, opened, burst(stream, traffic)


def memory() -> Iterator[tuple]:
    traffic = Traffic(keys=100, levels=1)
    stream = traffic.train(5000).stream()
    for seen in range(10_000, 1_000_001, 10_000):
        batch = traffic.batch(10_000)
        batch.keys = Cells.of([f"visitor-{position}" for position in batch.positions.tolist()])
        stream.advance(batch)
        if seen in (10_000, 100_000, 250_000, 500_000, 1_000_000):
            size = len(stream.snapshot()) / 1e6
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            peak /= 1e6 if sys.platform == "darwin" else 1e3
            yield f"{seen:,}", f"{stream.keys_held:,}", f"{stream.evictions:,}", size, round(peak)


# Memory is first, since its measure is the peak of the process.
PARTS = {
    "memory": (memory, "Keys seen|Held|Evictions|Snapshot, MB|Peak memory, MB"),
    "cold": (cold_keys, "Spread of the keys' levels|Rate asked|New keys|Evicted keys|Warm keys"),
    "incidents": (
        false_incidents,
        "Traffic|Records a second|Budget a day|Alerts|Incidents allowed|Opened|Opened by a burst",
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    for part in parser.parse_args().parts:
        rows, headers = PARTS[part]
        print_table(headers.split("|"), rows())


if __name__ == "__main__":
    main()
