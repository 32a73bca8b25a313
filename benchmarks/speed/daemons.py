"""The daemon and the loops that it replaces, run on a real broker and checked."""

import json
import pickle
import sys
import uuid
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.speed.cases import TRAINING_ROWS, Case
from benchmarks.speed.measure import OUTLANE, PEERS, Process, Usage
from benchmarks.speed.peers.trees import half_space_trees
from tests.support.cluster import Cluster

# Quix Streams needs an older Kafka client than Outlane, so `make benchmarks` installs it apart.
QUIX = [Path(sys.prefix) / "quix" / "bin" / "python", "-m"]


class Feed:
    """A topic that holds a case's first rows as JSON."""

    def __init__(self, cluster: Cluster, case: Case, count: int, partitions: int = 1) -> None:
        self.rows = case.rows(count)
        self.count, self.topic = len(self.rows), cluster.topic(partitions)
        self.alerts = cache(partial(case.alerts, self.rows))
        for part in self.rows.iter_slices(100_000):
            lines = part.write_ndjson().encode().splitlines()
            cluster.produce(self.topic, lines, config={"sticky.partitioning.linger.ms": 0})


class Bench:
    """Starts the daemon or a peer on a feed, each time in a new group."""

    def __init__(self, cluster: Cluster, case: Case, scratch: Path) -> None:
        self.cluster, self.case, self._scratch = cluster, case, scratch
        self.model = scratch / f"{case.name}.outlane"
        case.detector.save(self.model)

    def group(self) -> str:
        name = uuid.uuid4().hex[:12]
        self.cluster.topic(
            name=f"{name}.alerts", config={"message.timestamp.type": "LogAppendTime"}
        )
        return name

    def start_daemon(self, topic: str, group: str, rate: float, options: Sequence[str]) -> Process:
        command = [*OUTLANE, "run", self.model, "--brokers", self.cluster.address, *self.case.flags]
        command += ["--topic", topic, "--group", group, "--alerts-topic", f"{group}.alerts"]
        return Process([*command, "--false-alarm-rate", rate, "--metrics-port", 0, *options])

    def start_peer(self, loop: str, topic: str, group: str, count: int, rate: float) -> Process:
        (self._scratch / loop).write_bytes(pickle.dumps(self._peer_model(loop, rate)))
        command = [*(QUIX if loop == "quix" else PEERS), "benchmarks.speed.peers.loops", loop]
        return Process(
            [*command, self.cluster.address, topic, group, count, self._scratch / loop, rate]
        )

    def daemon(self, feed: Feed, rate: float, options: Sequence[str] = ()) -> Usage:
        group = self.group()
        usage = self.start_daemon(feed.topic, group, rate, [*options, "--exit-at-end"]).finish()
        assert sorted(self.alerts(group)) == feed.alerts(rate)
        assert self.cluster.committed(group, feed.topic) == {0: feed.count}
        return usage

    def peer(self, loop: str, feed: Feed, rate: float) -> Usage:
        group = self.group()
        usage = self.start_peer(loop, feed.topic, group, feed.count, rate).finish()
        assert self.cluster.committed(group, feed.topic) == {0: feed.count}
        return usage

    def alerts(self, group: str) -> dict[int, int]:
        """When each alert reached the broker, in milliseconds, by the offset of its record."""
        messages = self.cluster.read(f"{group}.alerts")
        return {json.loads(m.value())["source"]["offset"]: m.timestamp()[1] for m in messages}

    def _peer_model(self, loop: str, rate: float) -> object:
        forest = self.case.forest
        if loop == "forest":
            return forest
        if loop == "decode_only":
            return (
                forest.numbers,
                list(forest.values),
                self.case.normal.null_count().max_horizontal()[0] > 0,
            )
        records = self.case.normal.head(TRAINING_ROWS).to_dicts()
        trees = half_space_trees(records)
        return trees, float(np.quantile(list(map(trees.score_one, records)), 1 - rate))
