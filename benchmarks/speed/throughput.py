"""The CPU that the daemon takes for each record."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed.cases import MOST_CELLS, RATES, USUAL, Case
from benchmarks.speed.daemons import Bench, Feed
from benchmarks.speed.measure import Usage, compare
from tests.support.cluster import Cluster

LOOP = "a tuned forest loop"
_FEW = 1000


class Costs:
    """Makes measures of the seconds of CPU a record, less those of starting and stopping."""

    def __init__(self, bench: Bench, count: int) -> None:
        self._bench = bench
        self._few, self._many = (Feed(bench.cluster, bench.case, n) for n in (_FEW, count))

    def daemon(self, *options: str, rate: float = RATES[0]) -> Callable[[], float]:
        return self._measure(partial(self._bench.daemon, rate=rate, options=options))

    def peer(self, loop: str, rate: float = RATES[0]) -> Callable[[], float]:
        return self._measure(partial(self._bench.peer, loop, rate=rate))

    def _measure(self, contender: Callable[[Feed], Usage]) -> Callable[[], float]:
        base = min(contender(self._few).cpu for _ in range(2))  # The first start may compile.
        return lambda: (contender(self._many).cpu - base) / (self._many.count - _FEW)


def cpu_a_record(
    cluster: Cluster, cases: dict[str, Case], usual: Case, large: int, scratch: Path
) -> Iterator[list[str]]:
    def costs_of(case: Case, share: float) -> Costs:
        count = int(share * min(large, MOST_CELLS // case.normal.width))
        return Costs(Bench(cluster, case, scratch), count)

    usual_costs = costs_of(usual, 0.3)
    plain = usual_costs.daemon("--no-incidents")
    for name, case in cases.items():
        costs = usual_costs if name == USUAL else costs_of(case, 0.3)
        daemon, busy = costs.daemon(), costs.daemon(rate=RATES[1])
        yield compare(["Daemon", name, LOOP], daemon, costs.peer("forest"), 2)
        yield compare(
            ["Daemon", name, "decoding alone"], daemon, costs.peer("decode_only"), 1 / 1.5
        )
        yield compare(["Daemon, 20% alerts", name, LOOP], busy, costs.peer("forest", RATES[1]), 2)
        if name == USUAL or case.options or case.drifting:
            yield compare(["Daemon", name, "the plain daemon"], daemon, plain, 0.5)
        if name != USUAL:
            continue
        once = costs.daemon("--exactly-once")
        yield compare(["Daemon with `--exactly-once`", name, "the plain daemon"], once, plain, 0.5)
        slow = costs_of(case, 0.05)
        yield compare(["Daemon", name, "Quix with HalfSpaceTrees"], daemon, slow.peer("quix"), 7)
        names = ["Daemon with kafka-python", name, "kafka-python with river"]
        yield compare(names, slow.daemon("--client", "kafka-python"), slow.peer("river"), 2)
