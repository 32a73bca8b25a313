"""From producing a record to its alert reaching the broker, and two daemons against one."""

import time
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from benchmarks.speed.daemons import Bench, Feed
from benchmarks.speed.measure import REPEATS, compare, ratio_row
from benchmarks.speed.throughput import Costs
from tests.support.programs import eventually

BACKLOG = 200_000
SECONDS = 5
TICKS_A_SECOND = 200


def produce_to_alert(bench: Bench) -> Iterator[list[str]]:
    top_rate = 1 / Costs(bench, BACKLOG).peer("forest", 0.01)()
    lines = bench.case.rows(10_000).write_ndjson().encode().splitlines()
    # At a trickle, nearly every record must alert for a percentile to mean anything.
    for speed, rate in ((10, 0.9), (round(top_rate / 2, -3), 0.01)):
        yield compare(
            [
                "Produce to alert, 99th percentile",
                f"{speed:,.0f} records a second",
                "a tuned forest loop",
            ],
            lambda speed=speed, rate=rate: _percentile(bench, True, lines, int(speed), rate),
            lambda speed=speed, rate=rate: _percentile(bench, False, lines, int(speed), rate),
            target=1,
        )


def _percentile(bench: Bench, ours: bool, lines: list[bytes], speed: int, rate: float) -> float:
    cluster, group = bench.cluster, bench.group()
    topic, warm = cluster.topic(), len(lines[:1000])
    total = warm + speed * SECONDS
    start = (
        bench.start_daemon(topic, group, rate, [])
        if ours
        else bench.start_peer("forest", topic, group, total, rate)
    )
    cluster.produce(topic, lines[:warm])
    eventually(lambda: cluster.committed(group, topic) == {0: warm})

    producer, sent, source = cluster.producer({"linger.ms": 0}), [0.0] * warm, cycle(lines)
    began = time.time()
    while len(sent) < total:
        now = time.time()
        due = min(warm + int((now - began) * speed), total) - len(sent)
        for line in islice(source, due):
            producer.produce(topic, line)
        sent += [now] * due
        producer.poll(0)
        time.sleep(1 / TICKS_A_SECOND)
    producer.flush()
    eventually(lambda: cluster.committed(group, topic) == {0: total})
    start.stop() if ours else start.finish()

    # The broker's clock has whole milliseconds, so half of one is added.
    delays = [
        (at + 0.5) / 1000 - sent[offset]
        for offset, at in bench.alerts(group).items()
        if offset >= warm
    ]
    return float(np.quantile(delays, 0.99))


def two_daemons(bench: Bench, large: int) -> list[str]:
    feed = Feed(bench.cluster, bench.case, large, partitions=2)

    def drain(daemons: int) -> float:
        """Seconds from the first alert to the last, which leaves out starting and stopping."""
        group, options = bench.group(), ["--exit-at-end"]
        for process in [
            bench.start_daemon(feed.topic, group, 0.001, options) for _ in range(daemons)
        ]:
            process.finish()
        assert sum(bench.cluster.committed(group, feed.topic).values()) == feed.count
        times = [message.timestamp()[1] for message in bench.cluster.read(f"{group}.alerts")]
        return (max(times) - min(times)) / 1000

    names = ["Two daemons", f"{bench.case.name}, {feed.count:,} records", "one daemon"]
    return ratio_row(names, [(drain(2), drain(1)) for _ in range(REPEATS)], target=1)
