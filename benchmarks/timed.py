"""Real series with times: NAB, Microsoft's cloud monitoring set, and the servers of ASD.

    python -m benchmarks.timed DATA_FOLDER [--ours]

Each series trains on its first part, with its anomalies left in and their labels unseen, and
streams the rest. An event is a run of labelled rows. It is paged if an incident opens in it or
within five rows after it. Any other opening is false, and any other row is normal.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from krcf import RandomCutForest
from river import anomaly, preprocessing

from benchmarks.streams import stretches
from benchmarks.tables import print_table
from outlane import Detector
from outlane.stream.settings import StreamSettings
from outlane.stream.stream import Stream

COLLECTIONS = {"nab": "NAB", "cloud": "Cloud", "asd": "ASD"}
RATE = 0.001
NAB_RATES = 0.01, 0.003, RATE, 0.0003  # Its scoreboard lets a detector choose one for all series.
GRACE = 5
CALM = 10  # A peer's incident ends after this many rows with no alert, as Outlane's does at least.
RECENT = 8000  # scores, from which a peer's moving threshold comes


class Series(NamedTuple):
    collection: str
    rows: pd.DataFrame  # `time` and the fields
    anomalous: np.ndarray
    trained: int


class Outcome(NamedTuple):
    """Of the rows after training."""

    alert: np.ndarray
    opened: np.ndarray  # the row at which each incident opened


def read_series(folder: Path) -> Iterator[Series]:
    for collection in COLLECTIONS:
        for path in sorted((folder / "timed" / collection).glob("*.csv.gz")):
            rows = pd.read_csv(path, parse_dates=["time"])
            trained = int(rows.pop("part").eq("train").sum())
            yield Series(collection, rows.drop(columns="anomaly"), rows.anomaly.values > 0, trained)


def outlane(series: Series) -> dict[float, Outcome]:
    model = Detector(time="time").fit(series.rows[: series.trained]).model
    later, outcomes = series.rows[series.trained :], {}
    for rate in NAB_RATES:
        stream = Stream(model, model.policy(rate), StreamSettings())
        alert = stream.step(later)["action"].to_numpy() != "ignore"
        opened = [each.last_id for each in stream.incidents if each.status == "opened"]
        outcomes[rate] = Outcome(alert, np.array([int(id[4:]) for id in opened], int))
    return outcomes


def half_space_trees(rows: pd.DataFrame) -> list[float]:
    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for record in rows.reset_index(drop=True).to_dict("records"):
        scores.append(model.score_one(record))
        model.learn_one(record)
    return scores


def random_cut_forest(rows: pd.DataFrame) -> list[float]:
    """A single field gets shingles of four values, as on NAB's scoreboard."""
    options = {"dimensions": rows.shape[1], "shingle_size": 4 if rows.shape[1] == 1 else 1}
    forest, scores = RandomCutForest(options | {"random_seed": 0}), []
    for point in rows.to_numpy(float).tolist():
        scores.append(forest.score(point))
        forest.update(point)
    return scores


def seasonal_median(rows: pd.DataFrame) -> pd.Series:
    """Against the median of the same quarter of an hour on the last seven days.

    The z-score is by the median absolute offset of the last week, and the largest field's counts.
    """
    quarters = rows.index.floor("15min")
    means = rows.groupby(quarters).mean()
    days = means.groupby(means.index.time).transform(
        lambda each: each.shift().rolling(7, min_periods=1).median()
    )
    expected = days.reindex(quarters).set_axis(rows.index).fillna(rows.expanding().median())
    offsets = (rows - expected).abs()
    week = offsets.rolling("7D", closed="left")
    # Most offsets of a sparse field are 0, and their mean must do.
    spread = week.median().where(lambda each: each > 0, week.mean()).clip(lower=1e-12)
    return (offsets / spread).max(axis=1).fillna(0)


PEERS = {
    "HalfSpaceTrees": half_space_trees,
    "Random Cut Forest": random_cut_forest,
    "Seasonal median": seasonal_median,
}


def peer(score: Callable, series: Series) -> list[dict[float, Outcome]]:
    """Twice: with a threshold from training's last two thirds, and with one from recent scores."""
    rows, start = series.rows.set_index(series.rows.time.cummax()), series.trained
    scores = pd.Series(np.asarray(score(rows.drop(columns="time").ffill().fillna(0))))
    warm = scores[start // 3 :]
    thresholds = (
        lambda rate: scores[start // 3 : start].quantile(1 - rate),
        lambda rate: warm.rolling(RECENT, min_periods=1).quantile(1 - rate).shift().loc[start:],
    )
    return [
        {rate: _incidents((scores[start:] > each(rate)).to_numpy()) for rate in NAB_RATES}
        for each in thresholds
    ]


def _incidents(alert: np.ndarray) -> Outcome:
    rows = np.flatnonzero(alert)
    return Outcome(alert, rows[np.diff(rows, prepend=-2 * CALM) > CALM])


def tally(series: Series, outcome: Outcome) -> tuple[float, int, int, int]:
    """The percentage of normal rows that alert; the events, those paged, and false incidents."""
    anomalous = series.anomalous[series.trained :]
    events, near = stretches(anomalous) + np.array([0, GRACE]), np.zeros(len(anomalous), bool)
    for start, end in events:
        near[start:end] = True
    paged = sum(((start <= outcome.opened) & (outcome.opened < end)).any() for start, end in events)
    return 100 * outcome.alert[~near].mean(), len(events), paged, np.sum(~near[outcome.opened])


def nab_points(series: Series, outcome: Outcome) -> tuple[float, int]:
    """By NAB's standard profile, counted from a miss, and the most that could be had.

    A window's first detection earns 1 at its start and less later, and a miss loses 1. A detection
    outside loses 0.11, or less just after a window.
    """

    def sigmoid(place: float) -> float:
        return 2 / (1 + np.exp(5 * place)) - 1 if place <= 3 else -1.0

    windows, rows, points = stretches(series.anomalous), outcome.opened + series.trained, 0.0
    for start, end in windows:
        if len(inside := rows[(start <= rows) & (rows < end)]):
            points += 1 + sigmoid((inside[0] - end) / (end - start)) / sigmoid(-1)
    for row in rows[~series.anomalous[rows]]:
        places = [(row - end + 1) / (end - start - 1) for start, end in windows if end <= row]
        points += 0.11 * sigmoid(places[-1] if places else np.inf)
    return points, 2 * len(windows)


def summarise(every: list[Series], outcomes: list[dict[float, Outcome]]) -> list:
    tallies = pd.DataFrame(
        [tally(series, each[RATE]) for series, each in zip(every, outcomes, strict=True)],
        [series.collection for series in every],
        ["share", "events", "paged", "false"],
    )
    shares = (tallies.share[[name]] for name in COLLECTIONS)
    _, events, paged, false = tallies.sum().astype(int)
    nab = [pair for pair in zip(every, outcomes, strict=True) if pair[0].collection == "nab"]
    sums = (np.sum([nab_points(s, each[rate]) for s, each in nab], axis=0) for rate in NAB_RATES)
    return [
        *(f"{each.mean():.2f} / {each.median():.2f}" for each in shares),
        f"{paged} of {events}",
        false,
        200 * paged / (events + paged + false),
        max(100 * points / most for points, most in sums),
    ]


def compare(every: list[Series], peers: dict[str, Callable]) -> Iterator[list]:
    with get_context("spawn").Pool() as pool:
        yield ["Outlane", *summarise(every, pool.map(outlane, every, 1))]
        for name, score in peers.items():
            both = zip(*pool.map(partial(peer, score), every, 1), strict=True)
            for kind, outcomes in zip(("fixed", "moving"), both, strict=True):
                yield [f"{name}, {kind} threshold", *summarise(every, outcomes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ours", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    shares = (f"{name}, % alerting" for name in COLLECTIONS.values())
    headers = "Detector", *shares, "Events paged", "False incidents", "Event F1", "NAB score"
    print_table(headers, compare(list(read_series(options.data)), {} if options.ours else PEERS))


if __name__ == "__main__":
    main()
