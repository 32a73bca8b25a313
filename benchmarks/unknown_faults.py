"""Leave one attack category out of NSL-KDD's training rows. Is it still caught, and as what?"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.datasets import nsl_kdd
from benchmarks.tables import print_table
from outlane import Detector
from outlane.arrays import Flags, Floats

RATES = (0.001, 0.01)


def caught(p_values: Floats, attacks: Flags, normal: Flags, rate: float) -> list[float]:
    """In percent: as the detector decides, then with false alarms held to the rate on this file."""
    threshold = np.quantile(p_values[normal], rate)
    return [100 * np.mean(p_values[attacks] <= rate), 100 * np.mean(p_values[attacks] < threshold)]


def percent(flags: Flags) -> float | str:
    return 100 * flags.mean() if len(flags) else "no alerts"


def rows(folder: Path) -> Iterator[list[object]]:
    train, test = nsl_kdd(folder)
    truth, test = test["category"].to_numpy(), test.drop("category")
    normal = truth == "normal"
    usual = train.filter(pl.col("category") == "normal").drop("category")
    without = Detector(seed=0).fit(usual).p_value(test)
    for left_out in sorted(set(truth) - {"normal"}):
        seen = train.filter(pl.col("category") != left_out)
        detector = Detector(seed=0, false_alarm_rate=max(RATES))
        verdicts = detector.fit(seen, "category", normal="normal").decide(test)
        p_values, named = verdicts["p_value"].to_numpy(), verdicts["class"].to_numpy()
        attacks = truth == left_out
        for rate in RATES:
            alerts = p_values <= rate
            before, after = (caught(p, attacks, normal, rate) for p in (without, p_values))
            unknown = percent((named == "unknown")[alerts & attacks])
            right = percent((named == truth)[alerts & ~attacks & ~normal])
            pairs = (f"{b:.1f} → {a:.1f}" for b, a in zip(before, after, strict=True))
            yield [left_out, f"{rate:.1%}", *pairs, unknown, right]


if __name__ == "__main__":
    headers = [
        "Left out",
        "Rate",
        "% caught, no labels → labels",
        "The same at equal false alarms",
        "% of its alerts named unknown",
        "% of other attacks' alerts named right",
    ]
    print_table(headers, rows(Path(sys.argv[1])))
