"""Ordered data: a pump (SKAB), servers (SMD) and a chemical plant (Tennessee Eastman).

    python -m benchmarks.streams DATA_FOLDER [--sets skab smd tep]

Every detector trains on normal rows and is set to 1% false alarms. Each row counts for itself:
there is no point adjustment. An event is a stretch of anomalous rows, and is caught by any alert
within it.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pyod.models.knn import KNN
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from benchmarks.tables import print_table
from outlane import Detector
from outlane.fields.reader import Reader

RATE = 0.01
START = 1.7e9
HEADERS = (
    *("Set", "Detector", "AUROC", "Events caught", "Median delay, rows", "False alarms, %"),
    *("Incidents", "False incidents a day", "Normal time in incidents, %"),
)


class Case(NamedTuple):
    """Both frames have the fields, `run` and `time`."""

    train: pl.DataFrame
    test: pl.DataFrame
    anomalous: np.ndarray
    seconds_a_row: float


class Outcome(NamedTuple):
    score: np.ndarray
    alert: np.ndarray
    incidents: np.ndarray  # the first row of each, and the row after its last


def make_case(train: pl.DataFrame, test: pl.DataFrame, anomalous: pl.Series, step: float) -> Case:
    rows = pl.concat([train, test], how="vertical_relaxed")
    rows = rows.with_columns(time=START + step * pl.int_range(pl.len()))
    rows = rows if "run" in rows else rows.with_columns(run=0)
    return Case(rows[: len(train)], rows[len(train) :], anomalous.to_numpy() > 0, step)


def read_sets(folder: Path, names: list[str]) -> Iterator[tuple[str, list[Case]]]:
    read = partial(pl.read_csv, infer_schema_length=None)
    if "skab" in names:
        cases = []
        for path in sorted(folder.glob("skab/*.csv")):
            rows = read(path, separator=";").drop("datetime", "changepoint")
            fields = rows.drop("anomaly")
            cases.append(make_case(fields[:400], fields[400:], rows["anomaly"][400:], 1))
        yield "SKAB", cases
    if "smd" in names:
        for path in sorted(folder.glob("smd/*-test.csv.gz")):
            train, test = read(str(path).replace("-test.csv", "-train.csv")), read(path)
            case = make_case(
                train.drop("anomaly", strict=False), test.drop("anomaly"), test["anomaly"], 60
            )
            yield f"SMD {path.name.removesuffix('-test.csv.gz')}", [case]
    if "tep" in names:
        train, test = read(folder / "tep/train.csv.gz"), read(folder / "tep/test.csv.gz")
        train = train.filter(state="normal").drop("state")
        yield (
            "Tennessee Eastman",
            [make_case(train, test.drop("state"), test["state"] != "normal", 180)],
        )


def stretches(flags: np.ndarray) -> np.ndarray:
    """The first row of each stretch of true values, and the row after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def follow(detector: Detector, case: Case, adapt: bool) -> Outcome:
    """Ten rows at a time, which is how closely the end of an incident is known."""
    stream, scores, alerts, spans = detector.stream(adapt=adapt), [], [], {}
    for batch in Reader(detector.model.schema).read_frame(case.test):
        for start in range(0, len(batch), 10):
            verdicts = stream.advance(batch.take(slice(start, start + 10)))
            scores.append(verdicts.score)
            alerts.append(verdicts.action > 0)
            for incident in verdicts.incidents:
                ended = incident.status in ("resolved", "stale")
                end = verdicts.batch.positions[-1] + 1 if ended else len(case.test)
                spans[int(incident.id.removeprefix("row:"))] = end
    return Outcome(np.hstack(scores), np.hstack(alerts), np.reshape([*spans.items()], (-1, 2)))


def batch_peer(make: Callable[[], Any], sign: int, train: np.ndarray, test: np.ndarray) -> tuple:
    """Score the last third of training by a model of the rest, and the test by one of all."""

    def scores(known: np.ndarray, new: np.ndarray) -> np.ndarray:
        scaler = StandardScaler().fit(known)
        return sign * make().fit(scaler.transform(known)).decision_function(scaler.transform(new))

    return scores(*np.split(train, [len(train) * 2 // 3])), scores(train, test)


def half_space_trees(train: np.ndarray, test: np.ndarray) -> tuple:
    """It goes on learning through the test, as it is meant to."""
    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for row in np.vstack([train, test]).tolist():
        record = dict(enumerate(row))
        scores.append(model.score_one(record))
        model.learn_one(record)
    return tuple(np.split(np.array(scores), [len(train) * 2 // 3, len(train)])[1:])


PEERS = {
    "kNN": partial(batch_peer, KNN, 1),
    "Isolation forest": partial(batch_peer, partial(IsolationForest, random_state=0), -1),
    "HalfSpaceTrees": half_space_trees,
}


def run_peer(peer: Callable[[np.ndarray, np.ndarray], tuple], case: Case) -> Outcome:
    """The peers have no incidents, so each stretch of alerts counts as one."""
    held_out, score = peer(*(rows.drop("run", "time").to_numpy() for rows in case[:2]))
    alert = score > np.quantile(held_out, 1 - RATE)
    return Outcome(score, alert, stretches(alert))


def summarise(cases: list[Case], outcomes: list[Outcome]) -> tuple:
    """AUROC is a mean over cases, and the rest are pooled. A false incident meets no event."""
    aurocs, delays, events = [], [], 0
    normal = false_alarms = false_incidents = open_rows = 0
    for case, (score, alert, incidents) in zip(cases, outcomes, strict=True):
        aurocs.append(roc_auc_score(case.anomalous, score))
        spans = stretches(case.anomalous)
        events += len(spans)
        delays += [alert[start:end].argmax() for start, end in spans if alert[start:end].any()]
        is_open = np.zeros(len(alert), bool)
        for start, end in incidents:
            is_open[start:end] = True
            false_incidents += not case.anomalous[start:end].any()
        normal += (~case.anomalous).sum()
        false_alarms += alert[~case.anomalous].sum()
        open_rows += is_open[~case.anomalous].sum()
    return (
        100 * np.mean(aurocs),
        f"{len(delays)} of {events}",
        f"{np.median(delays):.0f}" if delays else "",
        100 * false_alarms / normal,
        sum(len(outcome.incidents) for outcome in outcomes),
        false_incidents / (normal * cases[0].seconds_a_row / 86_400),
        100 * open_rows / normal,
    )


def compare(name: str, cases: list[Case]) -> Iterator[tuple]:
    detectors = [
        Detector(false_alarm_rate=RATE, key="run", time="time").fit(c.train) for c in cases
    ]
    for label, adapt in (("Outlane", False), ("Outlane, adapting", True)):
        outcomes = list(map(partial(follow, adapt=adapt), detectors, cases))
        yield name, label, *summarise(cases, outcomes)
    for label, peer in PEERS.items():
        yield name, label, *summarise(cases, [run_peer(peer, case) for case in cases])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    sets = ["skab", "smd", "tep"]
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    options = parser.parse_args()
    named = read_sets(options.data / "streams", options.sets)
    print_table(HEADERS, (row for name, cases in named for row in compare(name, cases)))


if __name__ == "__main__":
    main()
