"""Real records of several widths and kinds, with Outlane and its peers trained on the same rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.datasets import nsl_kdd
from benchmarks.speed.peers.forest import Forest
from outlane import Detector
from outlane.fields.reader import Reader
from outlane.stream.settings import StreamSettings
from outlane.stream.stream import Stream

TRAINING_ROWS = 2500
MOST_CELLS = 50_000_000
KEYS, TRAINING_KEYS = 1000, 10
USUAL = "38 numbers"  # the case that meets every peer
RATES = (0.001, 0.2)


@dataclass(frozen=True, eq=False)
class Case:
    """`normal` holds real rows. `options` go to the detector, and `labelled` adds known faults.

    A case that is `drifting` keeps its rows in order, and is judged with `--adapt`.
    """

    name: str
    normal: pl.DataFrame
    options: dict = field(default_factory=dict)
    labelled: pl.DataFrame | None = None
    drifting: bool = False

    @cached_property
    def detector(self) -> Detector:
        rows = self.normal.head(TRAINING_ROWS)
        if self.labelled is None:
            return Detector(**self.options).fit(rows)
        return Detector(**self.options).fit(
            pl.concat([rows, self.labelled], how="diagonal"), "fault"
        )

    @cached_property
    def forest(self) -> Forest:
        return Forest(self.normal.head(TRAINING_ROWS).drop("host", strict=False))

    @property
    def numeric(self) -> bool:
        return pl.String not in self.normal.dtypes

    @property
    def flags(self) -> list[str]:
        return ["--adapt"] if self.drifting else []

    def rows(self, count: int) -> pl.DataFrame:
        """Rows that training did not see, drawn with replacement. Wide cases give fewer."""
        count, unseen = min(count, MOST_CELLS // self.normal.width), self.normal[TRAINING_ROWS:]
        if self.drifting:
            return unseen[np.arange(count) % len(unseen)]
        rows = unseen.sample(count, with_replacement=True, seed=0).rechunk()
        # Keys are drawn afresh, or each would repeat its own few rows and look odd for it.
        return rows.with_columns(_hosts(count, KEYS)) if "host" in rows else rows

    def alerts(self, rows: pl.DataFrame, rate: float) -> list[int]:
        """The rows that Python alerts on, which every other interface must match."""
        model = self.detector.model
        stream = Stream(model, model.policy(rate), StreamSettings(adapt=self.drifting))
        batches = Reader(model.schema).read_frame(rows)
        return [row for b in batches for row in b.positions[stream.advance(b).alerts].tolist()]


def load_cases(folder: Path) -> dict[str, Case]:
    return {case.name: case for case in _cases(folder)}


def _cases(folder: Path) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    with np.load(folder / "one-class" / "wilt.npz") as wilt:
        yield Case("5 numbers", _frame(rng.permutation(wilt["X"][wilt["y"] == 0])))

    server = pl.read_csv(folder / "streams" / "smd" / "machine-2-1-train.csv.gz")
    in_order = server.drop("anomaly", strict=False).to_numpy()
    server = rng.permutation(in_order)
    yield Case(USUAL, _frame(server))
    yield Case(
        "38, a fifth missing", _frame(np.where(rng.random(server.shape) < 0.2, np.nan, server))
    )
    keyed = _frame(server).with_columns(_hosts(len(server), TRAINING_KEYS))
    yield Case("38, with keys", keyed, {"key": "host"})
    yield Case("38, adapting", _frame(in_order), drifting=True)

    traffic, _ = nsl_kdd(folder)
    normal = traffic.filter(category="normal").drop("category")
    attacks = traffic.filter(pl.col("category") != "normal").head(100).rename({"category": "fault"})
    yield Case("41 mixed", normal)
    yield Case("41, with labels", normal, labelled=attacks)

    # No set here is so wide, so each row is ten consecutive readings of a plant's 50 sensors.
    plant = pl.read_csv(folder / "streams" / "tep" / "test.csv.gz").filter(state="normal")
    readings = plant[:, :50].to_numpy()
    windows = np.hstack([readings[lag : len(readings) - 10 + lag] for lag in range(10)])
    yield Case("500 numbers", _frame(rng.permutation(windows)))


def _hosts(count: int, keys: int) -> pl.Series:
    names = pl.Series("host", [f"host-{key}" for key in range(keys)])
    return names.sample(count, with_replacement=True, seed=1)


def _frame(numbers: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(numbers, [f"x{j}" for j in range(numbers.shape[1])]).fill_nan(None)
