"""The default model beside five peers on ADBench, clean and with anomalies hidden in training.

python -m benchmarks.one_class DATA_FOLDER [--splits 3] [--cache FOLDER]

Peers are calibrated too: the threshold is a quantile of their scores on a held-out quarter of the
training rows. Their AUROC and AUPRC come from a second fit, to all training rows.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from pyod.models.ecod import ECOD
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from pyod.models.ocsvm import OCSVM
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.datasets import Split, nsl_kdd, one_class_sets, split_one_class
from benchmarks.tables import print_table
from outlane import Detector
from outlane.arrays import Flags, Floats

OURS = "Outlane"
TOLD = "Outlane, told the share"
PEERS = {
    "kNN": KNN,
    "LOF": LOF,
    "Isolation forest": partial(IForest, random_state=0),
    "One-class SVM": OCSVM,
    "ECOD": ECOD,
}
HIDDEN = (0.0, 0.01, 0.03, 0.08)
RATE = 0.01
DEFAULT_RATE = 0.001
MISSING_SHARE = 0.2
LARGE = 1000

Figures = dict[str, float]
# By method and share of hidden anomalies: for each set, the mean over its splits.
Results = dict[tuple[str, float], dict[str, Figures]]


def judge(scores: Floats, alerts: Flags, anomalous: Flags) -> Figures:
    return {
        "AUROC": 100 * roc_auc_score(anomalous, scores),
        "AUPRC": 100 * average_precision_score(anomalous, scores),
        "Recall": 100 * alerts[anomalous].mean(),
        "False alarms": 100 * alerts[~anomalous].mean(),
    }


def run_outlane(split: Split, seed: int, contamination: float | None = None) -> Figures:
    detector = Detector(seed=seed, contamination=contamination).fit(split.train)
    p_values, normal = detector.p_value(split.test), ~split.test_anomalous
    gaps = np.random.default_rng(seed).random(split.test.shape) < MISSING_SHARE
    gapped = detector.p_value(np.where(gaps, np.nan, split.test))
    return judge(detector.anomaly_score(split.test), p_values <= RATE, split.test_anomalous) | {
        "rows": len(split.train),
        "default rate": 100 * np.mean(p_values[normal] <= DEFAULT_RATE),
        "missing": 100 * np.mean(gapped[normal] <= RATE),
    }


def run_peer(peer: Callable, split: Split) -> Figures:
    train, _, test, anomalous = split.z_scored()
    held_out, rest = np.split(train, [len(train) // 4])
    # One call for both, since ECOD ranks a row among the others that it is scored with.
    both = peer().fit(rest).decision_function(np.vstack([held_out, test]))
    threshold = np.quantile(both[: len(held_out)], 1 - RATE)
    scores = peer().fit(train).decision_function(test)
    return judge(scores, both[len(held_out) :] > threshold, anomalous)


def cached(path: Path | None, run: Callable[[], Figures]) -> Figures:
    if path is None:
        return run()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run()))
    return json.loads(path.read_text())


def runs(split: Split, seed: int, hidden: float) -> dict[str, Callable[[], Figures]]:
    ours = {OURS: partial(run_outlane, split, seed)}
    if hidden:
        ours[TOLD] = partial(run_outlane, split, seed, float(split.train_anomalous.mean()))
    return ours | {name: partial(run_peer, peer, split) for name, peer in PEERS.items()}


def measure(folder: Path, splits: int, cache: Path | None) -> Results:
    results: Results = {}
    for name, rows, anomalous in one_class_sets(folder):
        for hidden in HIDDEN:
            figures: dict[str, list[Figures]] = {}
            for seed in range(splits):
                split = split_one_class(rows, anomalous, seed, hidden=hidden)
                for method, run in runs(split, seed, hidden).items():
                    path = cache and cache / method / f"{name}-{hidden}-{seed}.json"
                    figures.setdefault(method, []).append(cached(path, run))
            for method, each in figures.items():
                results.setdefault((method, hidden), {})[name] = mean(each)
    return results


def mean(figures: list[Figures]) -> Figures:
    return {name: float(np.mean([each[name] for each in figures])) for name in figures[0]}


def summary(results: Results) -> Iterator[list[object]]:
    for (method, hidden), sets in results.items():
        each = list(sets.values())
        means = mean(each)
        halves = [mean(each[start::2])["AUROC"] for start in (0, 1)]
        scores = [means["AUROC"], *halves, means["AUPRC"], means["Recall"]]
        yield [f"{hidden:.0%}", method, *scores, f"{means['False alarms']:.2f}"]


def false_alarms(sets: dict[str, Figures]) -> Iterator[list[object]]:
    large = [figures for figures in sets.values() if figures["rows"] >= LARGE]
    asked = {
        "1%": "False alarms",
        "0.1%": "default rate",
        "1%, a fifth of cells missing": "missing",
    }
    for title, name in asked.items():
        rates = [figures[name] for figures in large]
        overall = mean(list(sets.values()))[name]
        yield [title, *(f"{rate:.2f}" for rate in (np.mean(rates), max(rates), overall))]


def mixed_types(folder: Path) -> Iterator[list[object]]:
    train, test = nsl_kdd(folder)
    detector = Detector().fit(train.filter(category="normal").drop("category"))
    anomalous = (test["category"] != "normal").to_numpy()
    figures = judge(detector.anomaly_score(test), detector.p_value(test) <= RATE, anomalous)
    yield ["NSL-KDD", *figures.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument(
        "--cache", type=Path, help="keep each result here, so that a run can resume"
    )
    options = parser.parse_args()
    results = measure(options.folder, options.splits, options.cache)

    at_rate = ["Recall at 1%", "False alarms at 1%"]
    print_table(
        ["Hidden", "Method", "AUROC", "Half A", "Half B", "AUPRC", *at_rate], summary(results)
    )
    print_table(
        ["Asked for", f"Mean, {LARGE:,} rows or more", "Worst of those", "Mean, all sets"],
        false_alarms(results[OURS, 0.0]),
    )
    methods = [OURS, *PEERS]
    print_table(
        ["Clean AUROC", *methods],
        ([name, *(results[m, 0.0][name]["AUROC"] for m in methods)] for name in results[OURS, 0.0]),
    )
    print_table(["Set", "AUROC", "AUPRC", *at_rate], mixed_types(options.folder))


if __name__ == "__main__":
    main()
