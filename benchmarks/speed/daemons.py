"""The daemon on a real broker, beside the loops that it replaces."""

import json
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.cases import MOST_CELLS, TRAINING_ROWS, USUAL, Case
from benchmarks.speed.measure import OUTLANE, PEERS, REPEATS, Process, Usage, ratio_row
from benchmarks.speed.peers.trees import half_space_trees
from tests.support.cluster import Cluster

# Quix Streams needs an older Kafka client than Outlane, so `make benchmarks` installs it apart.
QUIX = [Path(sys.prefix) / "quix" / "bin" / "python", "-m"]
PLAIN = ["--no-incidents"]
FEW = 1000


class Feed:
    """A topic that holds a case's first rows as JSON."""

    def __init__(self, cluster: Cluster, case: Case, count: int, partitions: int = 1) -> None:
        self.rows = case.rows(count)
        self.count, self.topic = len(self.rows), cluster.topic(partitions)
        for part in self.rows.iter_slices(100_000):
            lines = part.write_ndjson().encode().splitlines()
            cluster.produce(self.topic, lines, config={"sticky.partitioning.linger.ms": 0})


class Bench:
    """Starts the daemon or a peer on a feed, each time in a new group."""

    def __init__(self, cluster: Cluster, case: Case, scratch: Path) -> None:
        self.cluster, self.case, self._scratch = cluster, case, scratch
        case.detector.save(scratch / "model")

    def group(self) -> str:
        name = uuid.uuid4().hex[:12]
        self.cluster.topic(
            name=f"{name}.alerts", config={"message.timestamp.type": "LogAppendTime"}
        )
        return name

    def start_daemon(self, topic: str, group: str, rate: float, options: Sequence[str]) -> Process:
        command = [*OUTLANE, "run", self._scratch / "model", "--brokers", self.cluster.address]
        command += ["--topic", topic, "--group", group, "--alerts-topic", f"{group}.alerts"]
        return Process([*command, "--false-alarm-rate", rate, "--metrics-port", 0, *options])

    def start_peer(self, loop: str, topic: str, group: str, count: int, rate: float) -> Process:
        (self._scratch / loop).write_bytes(pickle.dumps(self._peer_model(loop, rate)))
        command = [*(QUIX if loop == "quix" else PEERS), "benchmarks.speed.peers.loops", loop]
        return Process(
            [*command, self.cluster.address, topic, group, count, self._scratch / loop, rate]
        )

    def daemon(self, feed: Feed, rate: float, options: Sequence[str] = PLAIN) -> Usage:
        group = self.group()
        usage = self.start_daemon(feed.topic, group, rate, [*options, "--exit-at-end"]).finish()
        if "--adapt" not in options:
            expected = np.flatnonzero(self.case.detector.p_value(feed.rows) <= rate).tolist()
            assert sorted(self.alerts(group)) == expected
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
            return forest.numbers, list(forest.values)
        records = self.case.normal.head(TRAINING_ROWS).to_dicts()
        trees = half_space_trees(records)
        return trees, float(np.quantile(list(map(trees.score_one, records)), 1 - rate))


def cpu_a_record(
    cluster: Cluster, cases: dict[str, Case], large: int, scratch: Path
) -> Iterator[list[str]]:
    for name, case in cases.items():
        yield from _cpu(Bench(cluster, case, scratch), large, thorough=name == USUAL)


def _cpu(bench: Bench, large: int, thorough: bool) -> Iterator[list[str]]:
    # The slow contenders get fewer records.
    large = min(large, MOST_CELLS // bench.case.normal.width)
    few, some, many = (Feed(bench.cluster, bench.case, n) for n in (FEW, large // 20, large // 2))

    def cost(contender: Callable[[Feed], Usage], feed: Feed = many) -> list[float]:
        """Seconds of CPU a record, less those of starting and stopping."""
        base = min(contender(few).cpu for _ in range(2))  # The first start may compile.
        return [(contender(feed).cpu - base) / (feed.count - few.count) for _ in range(REPEATS)]

    def daemon(*options: str, rate: float = 0.001, feed: Feed = many) -> list[float]:
        return cost(partial(bench.daemon, rate=rate, options=options), feed)

    def peer(loop: str, rate: float = 0.001, feed: Feed = many) -> list[float]:
        return cost(partial(bench.peer, loop, rate=rate), feed)

    def row(
        what: str, beside: str, ours: list[float], theirs: list[float], target: float
    ) -> list[str]:
        return ratio_row(
            [what, bench.case.name, beside], list(zip(ours, theirs, strict=True)), target
        )

    plain = daemon(*PLAIN)
    yield row("Daemon", "a tuned forest loop", plain, peer("forest"), 2)
    yield row("Daemon", "decoding alone", plain, peer("decode_only"), 1 / 1.5)
    yield row("Daemon with incidents and state", "the plain daemon", daemon(), plain, 0.5)
    if not thorough:
        return
    yield row(
        "Daemon, 20% alerts",
        "a tuned forest loop",
        daemon(*PLAIN, rate=0.2),
        peer("forest", 0.2),
        2,
    )
    yield row("Daemon", "Quix with HalfSpaceTrees", plain, peer("quix", feed=some), 7)
    pure = daemon(*PLAIN, "--client", "kafka-python", feed=some)
    yield row(
        "Daemon with kafka-python", "kafka-python with river", pure, peer("river", feed=some), 2
    )
    for option in ("--exactly-once", "--adapt"):
        yield row(f"Daemon with `{option}`", "the plain daemon", daemon(option), plain, 0.5)
