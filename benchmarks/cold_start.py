"""python -m benchmarks.cold_start DATA_FOLDER

AUROC from a cold start: each record is scored and then learned, anomalies included.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from river import base, datasets
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import nsl_kdd
from benchmarks.speed.peers.trees import half_space_trees
from benchmarks.tables import print_table
from outlane.river import AnomalyDetector


def streams(folder: Path) -> Iterator[tuple[str, pl.DataFrame, np.ndarray]]:
    records, labels = zip(*datasets.Shuttle(), strict=True)
    yield "Shuttle", pl.DataFrame(records), np.array(labels) == 1
    traffic, _ = nsl_kdd(folder)
    rows, attack = traffic.drop("category"), (traffic["category"] != "normal").to_numpy()
    yield "NSL-KDD, as published", rows, attack
    kept = ~attack | (np.random.default_rng(0).random(len(attack)) < 0.04)
    yield "NSL-KDD, attacks thinned", rows.filter(kept), attack[kept]


def auroc(model: base.Estimator, rows: pl.DataFrame, anomalous: np.ndarray) -> float:
    scores = []
    for record in rows.iter_rows(named=True):
        scores.append(model.score_one(record))
        model.learn_one(record)
    return 100 * roc_auc_score(anomalous, scores)


def compare(name: str, rows: pl.DataFrame, anomalous: np.ndarray) -> list[object]:
    # The trees take numbers only. They get the better of one-hot categories and none.
    numbers = rows.select(pl.selectors.numeric())
    encodings = (
        [numbers, rows.to_dummies(pl.selectors.string())] if rows.width > numbers.width else [rows]
    )
    trees = max(auroc(half_space_trees([]), each, anomalous) for each in encodings)
    return [name, f"{anomalous.mean():.1%}", auroc(AnomalyDetector(), rows, anomalous), trees]


if __name__ == "__main__":
    headers = ["Stream", "Anomalies", "Outlane", "Scaler with HalfSpaceTrees"]
    print_table(headers, (compare(*stream) for stream in streams(Path(sys.argv[1]))))
