"""The command line, as whole processes: start-up included."""

import os
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.speed.cases import RATES, USUAL, Case
from benchmarks.speed.measure import OUTLANE, PEERS, REPEATS, Usage, compare, duration, run

PEER = "polars and IsolationForest"


def score_command(cases: dict[str, Case], large: int, scratch: Path) -> Iterator[list[str]]:
    few, many = RATES
    for case in cases.values():
        case.detector.save(scratch / "model")
        case.forest.save(scratch / "forest")
        _compile(case, scratch)
        for count, runs in (
            (100, [("csv", few)]),
            (large, [("csv", few), ("parquet", few), ("csv", many)]),
        ):
            rows = case.rows(count)
            rows.write_csv(scratch / "rows.csv")
            rows.write_parquet(scratch / "rows.parquet")
            for kind, rate in runs:
                yield _score(case, rows, scratch / f"rows.{kind}", rate)
        if case.name == USUAL:
            yield _evaluate(case, rows, scratch / "rows.csv")


def _compile(case: Case, scratch: Path) -> None:
    """A first run may compile, so it is not timed."""
    case.rows(100).write_csv(scratch / "rows.csv")
    run([*OUTLANE, "score", scratch / "model", scratch / "rows.csv", "--all", *case.flags])


def _score(case: Case, rows: pl.DataFrame, data: Path, rate: float) -> list[str]:
    alerts = case.alerts(rows, rate)
    command = [*OUTLANE, "score", data.with_name("model"), data, "--false-alarm-rate", rate]

    def ours() -> float:
        usage = run([*command, *case.flags])
        assert alerted_rows(usage) == alerts
        return usage.seconds

    what = f"{case.name}, {len(rows):,} rows, {rate:.1%}"
    return compare([f"`score`, {data.suffix[1:]}", what, PEER], ours, partial(_peer, data, rate), 2)


def _evaluate(case: Case, rows: pl.DataFrame, data: Path) -> list[str]:
    alerts = f"{len(case.alerts(rows, RATES[0])):,}".encode()

    def ours() -> float:
        usage = run([*OUTLANE, "evaluate", data.with_name("model"), data])
        assert alerts in usage.output
        return usage.seconds

    names = ["`evaluate`, csv", f"{case.name}, {len(rows):,} rows, {RATES[0]:.1%}", PEER]
    return compare(names, ours, partial(_peer, data, RATES[0]))


def _peer(data: Path, rate: float) -> float:
    script = [*PEERS, "benchmarks.speed.peers.forest"]
    return run([*script, data.with_name("forest"), rate, data]).seconds


def alerted_rows(usage: Usage) -> list[int]:
    found = pl.read_ndjson(usage.output, schema={"source": pl.Struct({"row": pl.Int64})})
    return found["source"].struct.field("row").to_list()


def start_up(case: Case, scratch: Path) -> Iterator[list[str]]:
    case.detector.save(scratch / "model")
    case.rows(1).write_csv(scratch / "one.csv")
    first_verdict = [*OUTLANE, "score", scratch / "model", scratch / "one.csv", "--all"]

    def median(command: list[object]) -> str:
        return duration(statistics.median(run(command).seconds for _ in range(2 * REPEATS + 1)))

    yield ["`outlane --help`", median([*OUTLANE, "--help"])]
    yield ["`outlane run --help`", median([*OUTLANE, "run", "--help"])]
    cold = run(first_verdict, env=os.environ | {"NUMBA_CACHE_DIR": str(scratch / "cold")})
    assert cold.output.count(b"\n") == 1
    yield ["First verdict, nothing compiled yet", duration(cold.seconds)]
    yield ["First verdict, compiled code cached", median(first_verdict)]
