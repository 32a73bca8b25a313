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

from benchmarks.speed.cases import RATES, TRAINING_ROWS, Case
from benchmarks.speed.measure import compare, seconds
from benchmarks.speed.peers.trees import half_space_trees
from outlane import Detector, SearchCodedBayes
from outlane.oneclass.paper.sampler import Sampler
from outlane.river import AnomalyDetector

RIVER_RECORDS = 10_000


def bulk_scoring(cases: dict[str, Case], large: int) -> Iterator[list[str]]:
    for case in cases.values():
        if not case.drifting:  # Only a stream adapts.
            for count in (100, large):
                yield from _bulk(case, case.rows(count))


def _bulk(case: Case, rows: pl.DataFrame) -> Iterator[list[str]]:
    detector, forest = case.detector, case.forest
    expected = detector.anomaly_score(rows)
    assert (expected[:100] == detector.anomaly_score(rows.head(100).to_dicts())).all()
    inputs = {
        "polars": (rows, forest.from_polars),
        "pandas": (rows.to_pandas(), forest.from_pandas),
    }
    if case.numeric:
        inputs["NumPy"] = rows.to_numpy(order="c"), lambda array: array
    for kind, (data, encode) in inputs.items():
        assert (detector.anomaly_score(data) == expected).all()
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


def deciding(case: Case, large: int) -> list[str]:
    rows, forest = case.rows(large // 5), case.forest
    actions = case.detector.decide(rows)["action"]
    assert (actions == "alert").arg_true().to_list() == case.alerts(rows, RATES[0])
    return compare(
        ["`decide`, polars", f"{case.name}, {len(rows):,} rows", "IsolationForest"],
        lambda: seconds(lambda: case.detector.decide(rows)),
        lambda: seconds(lambda: forest.score(forest.from_polars(rows))),
    )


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
    expected = case.detector.stream(adapt=True).step(rows)["score"].to_list()
    assert score_and_learn(river, ours) == expected

    for name, call, target in (
        ("`score_one`", _score, 5),
        ("with `learn_one`", score_and_learn, 2),
    ):
        yield compare(
            [name, case.name, "HalfSpaceTrees"],
            lambda call=call: seconds(lambda: call(river, ours)) / len(rows),
            lambda call=call: seconds(lambda: call(trees, theirs)) / len(rows),
            target,
        )


def _score(model: object, records: list[dict]) -> list[float]:
    return list(map(model.score_one, records))


def score_and_learn(model: object, records: list[dict]) -> list[float]:
    scores = []
    for record in records:
        scores.append(model.score_one(record))
        model.learn_one(record)
    return scores


def training(folder: Path) -> Iterator[list[str]]:
    with np.load(folder / "one-class" / "cover.npz") as cover:
        forest_cover = cover["X"][cover["y"] == 0][:200_000].astype(float)
    rows = forest_cover.reshape(100_000, 20)  # two neighbouring plots a row
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    assert 0.08 < np.mean(Detector().fit(rows).p_value(rows) <= 0.1) < 0.12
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
