"""Timing calls and whole processes, and setting two timings side by side."""

import atexit
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

OUTLANE = [str(Path(sys.executable).with_name("outlane"))]
PEERS = [sys.executable, "-m"]
REPEATS = 3
HEADERS = ["Interface", "Input", "Beside", "Outlane", "Peer", "Ratio (range)", "Target", ""]

# A child's peak memory starts at its parent's, so the parent must be a small process.
_WATCH = """
import json, resource, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, lambda *_: None)
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stderr=subprocess.DEVNULL)
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
json.dump([code, wall, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024], sys.stderr)
"""


class Usage(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    output: bytes


class Process:
    """A command that is running. `finish` waits for it, and requires exit code 0."""

    def __init__(self, command: Sequence[object], **options: object) -> None:
        self._command = [str(word) for word in command]
        watched = [sys.executable, "-S", "-c", _WATCH, *self._command]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self._process = subprocess.Popen(watched, process_group=0, **pipes, **options)
        atexit.register(self._abandon)

    def _abandon(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)

    def stop(self) -> Usage:
        os.killpg(self._process.pid, signal.SIGTERM)
        return self.finish()

    def finish(self) -> Usage:
        output, report = self._process.communicate(timeout=600)
        code, *figures = json.loads(report)
        assert code == 0, f"{' '.join(self._command)} exited with {code}"
        return Usage(*figures, output)


def run(command: Sequence[object], **options: object) -> Usage:
    return Process(command, **options).finish()


def seconds(call: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    """The time of one call, from as many calls as fill a tenth of a second."""
    calls, start = 0, clock()
    while (elapsed := clock() - start) < 0.1:
        call()
        calls += 1
    return elapsed / calls


def compare(
    names: Sequence[str], ours: Callable[[], float], theirs: Callable[[], float], target: float = 0
) -> list[str]:
    """A row of the table from two measurements of seconds, taken in turns."""
    return ratio_row(names, [(ours(), theirs()) for _ in range(REPEATS)], target)


def ratio_row(
    names: Sequence[str], pairs: Sequence[tuple[float, float]], target: float = 0
) -> list[str]:
    """The ratio is the peer's time over ours, so higher is better."""
    ratios = [theirs / ours for ours, theirs in pairs]
    ratio = statistics.median(ratios)
    times = [duration(statistics.median(side)) for side in zip(*pairs, strict=True)]
    spread = f"{ratio:.3g} ({min(ratios):.3g}–{max(ratios):.3g})"
    return [
        *names,
        *times,
        spread,
        f"{target:.2g}" if target else "",
        "" if ratio >= target else "short",
    ]


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"
