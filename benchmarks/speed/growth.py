"""What ten times the rows costs, in time and in peak memory."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.cases import RATES, Case
from benchmarks.speed.commands import alerted_rows
from benchmarks.speed.daemons import Bench, Feed
from benchmarks.speed.measure import OUTLANE, Usage, duration, run, seconds
from benchmarks.speed.python_calls import score_and_learn
from outlane import Detector, SearchCodedBayes
from outlane.river import AnomalyDetector

HEADERS = ["Interface", "Rows", "Time", "Ten times the rows", "Growth", "Peak MB", ""]
MOST_TIME, MOST_MEMORY = 12, 1.25


def in_python(case: Case, large: int) -> Iterator[list[str]]:
    detector = case.detector

    def learn(records: list[dict]) -> None:
        score_and_learn(AnomalyDetector(model=detector), records)

    def classify(rows: pl.DataFrame) -> None:
        SearchCodedBayes().fit(rows, np.arange(len(rows)) % 10).predict(rows)

    for name, call, count in (
        ("`fit`", Detector().fit, large // 10),
        ("`anomaly_score`", detector.anomaly_score, large // 10),
        ("`decide`", detector.decide, large // 10),
        ("`score_one` with `learn_one`", learn, large // 100),
        ("`SearchCodedBayes`", classify, large // 50),
    ):
        sizes = [case.rows(n) for n in (count, 10 * count)]
        inputs = [rows.to_dicts() for rows in sizes] if call is learn else sizes
        small, big = (
            min(seconds(lambda c=call, d=data: c(d)) for _ in range(3)) for data in inputs
        )
        yield _row(name, count, Usage(small, 0, 0, b""), Usage(big, 0, 0, b""))


def in_processes(bench: Bench, large: int, scratch: Path) -> Iterator[list[str]]:
    """From `large` rows to ten times as many."""
    model, sizes, alerts = bench.model, (large, 10 * large), {}
    for count in sizes:
        rows = bench.case.rows(count)
        alerts[count] = bench.case.alerts(rows, RATES[0])
        rows.write_csv(scratch / f"{count}.csv")
        rows.write_parquet(scratch / f"{count}.parquet")
        rows.write_ndjson(scratch / f"{count}.jsonl")

    def command(kind: str, *words: object) -> Callable[[int], Usage]:
        return lambda count: run([*OUTLANE, *words, scratch / f"{count}.{kind}"])

    def score(kind: str, count: int) -> Usage:
        usage = command(kind, "score", model)(count)
        assert alerted_rows(usage) == alerts[count]
        return usage

    contenders = {f"`score`, {kind}": partial(score, kind) for kind in ("csv", "parquet", "jsonl")}
    contenders["`evaluate`"] = command(
        "csv", "evaluate", "--report", scratch / "report.html", model
    )
    contenders["`train`"] = command("csv", "train", "--output", scratch / "trained")
    contenders["Daemon"] = lambda n: bench.daemon(Feed(bench.cluster, bench.case, n), RATES[0])
    for name, measure in contenders.items():
        measure(large)  # A first run may compile, and would flatter the second.
        yield _row(name, large, *map(measure, sizes))


def _row(name: str, count: int, small: Usage, big: Usage) -> list[str]:
    growth = big.seconds / small.seconds
    memory = f"{small.megabytes:.0f}, then {big.megabytes:.0f}" if small.megabytes else ""
    holds = growth <= MOST_TIME and big.megabytes <= MOST_MEMORY * small.megabytes
    times = duration(small.seconds), duration(big.seconds)
    return [name, f"{count:,}", *times, f"{growth:.1f}x", memory, "" if holds else "grows"]
