"""The Python interface: bulk scoring, river's calls, and training."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.mixture import BayesianGaussianMixture
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB

from benchmarks.speed.cases import TRAINING_ROWS, Case
from benchmarks.speed.measure import compare, seconds
from benchmarks.speed.peers.trees import half_space_trees
from outlane import Detector, SearchCodedBayes
from outlane.oneclass.paper.sampler import Sampler
from outlane.river import AnomalyDetector

RIVER_RECORDS = 10_000


def bulk_scoring(cases: dict[str, Case], large: int) -> Iterator[list[str]]:
    for case in cases.values():
        for count in (100, large):
            yield from _bulk(case, case.rows(count))


def _bulk(case: Case, rows: pl.DataFrame) -> Iterator[list[str]]:
    detector, forest = case.detector, case.forest
    expected = detector.anomaly_score(rows.head(100).to_dicts())
    inputs = {
        "polars": (rows, forest.from_polars),
        "pandas": (rows.to_pandas(), forest.from_pandas),
    }
    if case.numeric:
        inputs["NumPy"] = rows.to_numpy(order="c"), lambda array: array
    for kind, (data, encode) in inputs.items():
        assert (detector.anomaly_score(data)[:100] == expected).all()
        yield compare(
            [f"`anomaly_score`, {kind}", f"{case.name}, {len(rows):,} rows", "IsolationForest"],
            lambda data=data: seconds(lambda: detector.anomaly_score(data)),
            lambda data=data, encode=encode: seconds(lambda: forest.score(encode(data))),
            target=5,
        )


def paper_scoring(case: Case, large: int) -> Iterator[list[str]]:
    """The chain is short, since its samples are pooled into a model of one size."""
    paper = replace(case, name=f"{case.name}, paper preset", options={"preset": Sampler(sweeps=60)})
    return islice(_bulk(paper, paper.rows(large // 5)), 1)


def river_calls(cases: dict[str, Case]) -> Iterator[list[str]]:
    for case in cases.values():
        yield from _river(case)


def _river(case: Case) -> Iterator[list[str]]:
    def known(rows: pl.DataFrame) -> list[dict]:
        return [
            {k: v for k, v in row.items() if v is not None} for row in rows.iter_rows(named=True)
        ]

    rows, numbers = case.rows(RIVER_RECORDS), case.forest.numbers
    ours, theirs = known(rows), known(rows[numbers])  # The trees are spared the categories.
    trees = half_space_trees(known(case.normal.head(TRAINING_ROWS)[numbers]))
    river = AnomalyDetector(model=case.detector)
    assert river.score_one(ours[0]) == case.detector.anomaly_score(rows.head(1))[0]

    def scoring(model: object, records: list[dict]) -> float:
        return seconds(lambda: list(map(model.score_one, records))) / len(records)

    def learning(model: object, records: list[dict]) -> float:
        return seconds(lambda: [(model.score_one(r), model.learn_one(r)) for r in records]) / len(
            records
        )

    for name, timed, target in (("`score_one`", scoring, 5), ("with `learn_one`", learning, 2)):
        yield compare(
            [name, case.name, "HalfSpaceTrees"],
            lambda timed=timed: timed(river, ours),
            lambda timed=timed: timed(trees, theirs),
            target,
        )


def training(folder: Path) -> Iterator[list[str]]:
    with np.load(folder / "one-class" / "cover.npz") as cover:
        forest_cover = cover["X"][cover["y"] == 0][:200_000].astype(float)
    rows = forest_cover.reshape(100_000, 20)  # two neighbouring plots a row
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    assert np.isfinite(Detector().fit(rows[:1000]).anomaly_score(rows[:1000])).all()
    with warnings.catch_warnings(action="ignore"):  # The peer stops at its limit of iterations.
        yield compare(
            ["`fit`", "20 numbers, 100,000 rows", "BayesianGaussianMixture"],
            lambda: seconds(lambda: Detector().fit(rows)),
            lambda: seconds(
                lambda: BayesianGaussianMixture(n_components=10, random_state=0).fit(scaled)
            ),
            target=5,
        )


def search_coding(folder: Path) -> Iterator[list[str]]:
    for name in ("vowel", "letter"):
        table = pl.read_csv(folder / "multiclass" / f"{name}.csv")
        X, y = table.drop("class").to_numpy().astype(float), table["class"].to_numpy().astype(str)
        ours = SearchCodedBayes().fit(X, y)
        classes, length = ours.code_.shape
        theirs = OutputCodeClassifier(
            GaussianNB(), code_size=(length + 0.5) / classes, random_state=0
        )
        assert ours.score(X, y) > theirs.fit(X, y).score(X, y)
        yield compare(
            ["`SearchCodedBayes`", f"{name}, {len(y):,} rows", "OutputCodeClassifier"],
            lambda model=ours, X=X, y=y: seconds(lambda: model.fit(X, y).predict(X)),
            lambda model=theirs, X=X, y=y: seconds(lambda: model.fit(X, y).predict(X)),
            target=2,
        )
