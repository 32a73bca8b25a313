"""Spark in local mode against `outlane score`. Run by `make spark`, since it needs PySpark."""

import json
import os
import sys

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import SparkSession

from deploy.spark.backfill import score
from outlane import Detector
from outlane.errors import InputError
from tests.support.commands import outlane

COSTS = """
priors = { unknown = 0.001, slow = 0.01 }
[costs]
ignore = { normal = 0, unknown = 200, slow = 50 }
ticket = { normal = 1, unknown = 100, slow = 1 }
page = { normal = 5, unknown = 5, slow = 5 }
"""


@pytest.fixture(scope="module")
def spark():
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "700",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session


def requests(rows, seed):
    """Numbers, a nested field, a category and missing values. One request in fifty is slow."""
    rng = np.random.default_rng(seed)
    size, slow = rng.normal(500, 100, rows), rng.random(rows) < 0.02
    return [
        {
            "id": row,
            "kind": "probe" if row % 10 == 9 else "request",
            "size": size[row],
            "latency": size[row] / 10 + rng.normal() + 30 * slow[row],
            "host": {"cpu": None if row % 7 == 0 else rng.uniform(0.2, 0.6)},
            "region": str(rng.choice(["east", "west"])),
            "state": "slow" if slow[row] else "normal",
        }
        for row in range(rows)
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backfill")
    new = requests(5000, seed=1)
    new[3]["region"], new[4]["latency"] = "north", 1e308
    for name, records in ("train", requests(2000, seed=0)), ("new", new):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    (folder / "costs.toml").write_text(COSTS)
    options = "--label", "state", "--where", "kind=request", "--output", folder / "model"
    assert outlane("train", folder / "train.jsonl", *options).code == 0
    return folder


def as_message(verdict):
    for cause in verdict["because"]:
        if cause["field"] != "region":
            cause |= {"value": float(cause["value"]), "expected": float(cause["expected"])}
    return verdict


@pytest.mark.parametrize("choice", ["alerts", "all", "rate", "costs"])
def test_the_verdicts_are_those_of_outlane_score(spark, folder, choice):
    options, flags = {
        "alerts": ({}, []),
        "all": ({"all": True}, ["--all"]),
        "rate": ({"false_alarm_rate": 0.05}, ["--false-alarm-rate", "0.05"]),
        "costs": ({"costs": folder / "costs.toml"}, ["--costs", folder / "costs.toml"]),
    }[choice]
    records = spark.read.json(str(folder / "new.jsonl")).repartition(3)
    rows = score(records, folder / "model", **options).collect()
    verdicts = {row.id: as_message(row.verdict.asDict(recursive=True)) for row in rows}

    lines = outlane("score", folder / "model", folder / "new.jsonl", *flags).lines
    assert len(rows) == len(lines) > 50
    assert verdicts == {
        line["source"]["row"]: {
            name: line[name] for name in line.keys() - {"id", "source", "time", "key"}
        }
        for line in lines
    }


def test_a_record_that_cannot_be_read_is_kept_with_its_reason(spark, folder):
    records = spark.read.json(str(folder / "new.jsonl")).where("id < 2")
    records = records.withColumn("size", records.id.cast("string")).replace({"1": "abc"})
    good, bad = score(records, folder / "model", all=True).orderBy("id").collect()
    assert (good.verdict.action, good.error) == ("alert", None)
    assert (bad.verdict, bad.error) == (None, "'size' is 'abc', not a number")


def test_a_model_with_context_is_refused(spark, tmp_path):
    frame = pd.DataFrame(requests(300, seed=0))[["size", "latency"]]
    Detector(ordered=True).fit(frame).save(tmp_path / "model")
    with pytest.raises(InputError, match="Spark keeps no order"):
        score(spark.range(1), tmp_path / "model")
