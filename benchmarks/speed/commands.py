"""The command line, as whole processes: start-up included."""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.speed.cases import USUAL, Case
from benchmarks.speed.measure import OUTLANE, PEERS, REPEATS, compare, duration, run

RATES = (0.001, 0.2)


def score_command(cases: dict[str, Case], large: int, scratch: Path) -> Iterator[list[str]]:
    for case in cases.values():
        case.detector.save(scratch / "model")
        case.forest.save(scratch / "forest")
        for count, rates in ((100, RATES[:1]), (large, RATES if case.name == USUAL else RATES[:1])):
            rows = case.rows(count)
            rows.write_csv(scratch / "rows.csv")
            rows.write_parquet(scratch / "rows.parquet")
            p_values = case.detector.p_value(rows)
            for rate in rates:
                what = f"{case.name}, {len(rows):,} rows, {rate:.1%}"
                alerts = (p_values <= rate).nonzero()[0].tolist()
                for kind in ("csv", "parquet") if count == large else ("csv",):
                    yield _score(what, scratch / f"rows.{kind}", rate, alerts)


def _score(what: str, data: Path, rate: float, alerts: list[int]) -> list[str]:
    def ours() -> float:
        usage = run([*OUTLANE, "score", data.with_name("model"), data, "--false-alarm-rate", rate])
        found = pl.read_ndjson(usage.output, schema={"source": pl.Struct({"row": pl.Int64})})
        assert found["source"].struct.field("row").to_list() == alerts
        return usage.seconds

    def theirs() -> float:
        return run(
            [*PEERS, "benchmarks.speed.peers.forest", data.with_name("forest"), rate, data]
        ).seconds

    return compare(
        [f"`score`, {data.suffix[1:]}", what, "polars and IsolationForest"], ours, theirs, 2
    )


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
