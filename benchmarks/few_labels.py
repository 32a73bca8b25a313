"""AUROC with 20 labelled anomalies, beside a random forest given the same labels."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import Split, one_class_sets, split_one_class
from benchmarks.tables import print_table
from outlane import Detector

LABELS = 20
SEEDS = (0, 1, 2)
RATE = 0.01


def measure(split: Split, seed: int) -> list[float]:
    """Three AUROCs, then the share of normal test rows that alert, all in percent."""
    forest = RandomForestClassifier(random_state=seed).fit(split.train, split.train_anomalous)
    unlabelled = Detector(seed=seed).fit(split.train[~split.train_anomalous])
    labels = np.where(split.train_anomalous, "fault", "normal")
    labelled = Detector(seed=seed).fit(split.train, labels, normal="normal")
    scores = (
        forest.predict_proba(split.test)[:, 1],
        unlabelled.anomaly_score(split.test),
        labelled.anomaly_score(split.test),
    )
    false_alarms = np.mean(labelled.p_value(split.test[~split.test_anomalous]) <= RATE)
    return [100 * roc_auc_score(split.test_anomalous, s) for s in scores] + [100 * false_alarms]


def rows(folder: Path) -> Iterator[list[object]]:
    means = []
    for name, data, anomalous in one_class_sets(folder):
        runs = [measure(split_one_class(data, anomalous, s, labelled=LABELS), s) for s in SEEDS]
        means.append(np.mean(runs, axis=0))
        yield [name, *means[-1]]
    yield ["**Mean**", *np.mean(means, axis=0)]


if __name__ == "__main__":
    headers = [
        "Set",
        "Random forest",
        "No labels",
        f"{LABELS} labels",
        f"% false alarms at {RATE:.0%}",
    ]
    print_table(headers, rows(Path(sys.argv[1])))
