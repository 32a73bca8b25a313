"""python -m benchmarks.speed DATA_FOLDER [--part NAME]... [--case NAME]... [--rows N]"""

import argparse
import compileall
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

import outlane
import outlane_connectors
from benchmarks.speed import commands, daemons, formats, growth, latency, python_calls, throughput
from benchmarks.speed.cases import USUAL, load_cases
from benchmarks.speed.measure import HEADERS
from benchmarks.tables import print_table
from tests.support.broker import Broker

PARTS = ("bulk", "river", "training", "score", "daemon", "latency", "formats", "start", "growth")
FEWEST_ROWS = 200_000


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=PARTS, action="append", help="by default, all")
    parser.add_argument("--case", action="append", help="only these inputs, such as '5 numbers'")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the size of a large input")
    options = parser.parse_args()
    if options.rows < FEWEST_ROWS:
        parser.error(f"with under {FEWEST_ROWS:,} rows, start-up drowns what a record costs")
    folder, large, every = options.folder, options.rows, load_cases(options.folder)
    cases = {name: every[name] for name in options.case or every}
    usual, narrow = every[USUAL], every["5 numbers"]

    for package in outlane, outlane_connectors:  # as pip has done for the peers
        compileall.compile_dir(package.__path__[0], quiet=1)
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = cache(lambda: stack.enter_context(Broker(scratch / "broker")))
        for part in options.part or PARTS:
            match part:
                case "bulk":
                    print_table(HEADERS, python_calls.bulk_scoring(cases, large))
                    rows = [
                        *python_calls.paper_scoring(usual, large),
                        python_calls.deciding(usual, large),
                    ]
                    print_table(HEADERS, rows)
                case "river":
                    print_table(HEADERS, python_calls.river_calls(cases))
                case "training":
                    rows = [*python_calls.training(folder), *python_calls.search_coding(folder)]
                    print_table(HEADERS, rows)
                case "score":
                    print_table(HEADERS, commands.score_command(cases, large, scratch))
                case "daemon":
                    rows = throughput.cpu_a_record(broker(), cases, usual, large, scratch)
                    print_table(HEADERS, rows)
                case "latency":
                    bench = daemons.Bench(broker(), usual, scratch)
                    rows = [
                        *latency.produce_to_alert(bench),
                        latency.two_daemons(bench, large),
                    ]
                    print_table(HEADERS, rows)
                case "formats":
                    print_table(HEADERS, [*formats.messages(), *formats.files(scratch)])
                case "start":
                    print_table(["Start-up", "Time"], commands.start_up(usual, scratch))
                case "growth":
                    bench = daemons.Bench(broker(), narrow, scratch)
                    rows = [
                        *growth.in_python(usual, large),
                        *growth.in_processes(bench, large, scratch),
                    ]
                    print_table(growth.HEADERS, rows)


main()
