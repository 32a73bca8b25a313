"""`outlane demo`, against the same model's verdicts with no broker and no daemon."""

import json
import re

import numpy as np
import pytest

from outlane import Detector
from outlane_connectors.demo.shuttle import load_shuttle
from tests.support.commands import outlane


@pytest.fixture(scope="module")
def truth():
    """For each of the later rows, whether it alerts and whether it is an anomaly."""
    data = load_shuttle()
    verdicts = Detector().fit(data.normal).decide([*map(json.loads, data.messages)])
    return np.array([each["action"] != "ignore" for each in verdicts]), np.array(data.anomalous)


def figures(text, name):
    (line,) = re.findall(rf"^  {name}   *(\d.*)", text, re.MULTILINE)
    return [float(number) for number in re.findall(r"\d[\d.]*", line.replace(",", ""))]


# 70,000 records are more than the data has, and more than the embedded broker keeps.
@pytest.mark.parametrize("records", [1, 70_000])
def test_the_totals_are_those_of_the_model(truth, records):
    alerts, anomalous = (np.resize(column, records) for column in truth)

    result = outlane("demo", "--records", records)

    assert (result.code, result.err) == (0, "")
    assert figures(result.out, "Records") == [records]
    assert figures(result.out, "Alerts") == [alerts.sum()]
    assert figures(result.out, "Anomalies caught")[:2] == [sum(alerts & anomalous), sum(anomalous)]
    assert figures(result.out, "False alarms")[:2] == [sum(alerts & ~anomalous), sum(~anomalous)]
    assert figures(result.out, "Records a second")[0] > 0
    shown = re.findall(r"^ +(\d+) .* is -?\d+, expected", result.out, re.MULTILINE)
    assert list(map(int, shown)) == alerts[: min(200, records // 2)].nonzero()[0].tolist()


def test_it_is_worth_watching(truth):
    alerts, anomalous = truth
    assert alerts[anomalous].mean() > 0.8
    assert alerts[~anomalous].mean() < 0.002


def test_no_records_is_refused():
    result = outlane("demo", "--records", 0)
    assert (result.code, result.err) == (2, "outlane: --records is 0; give 1 or more.\n")
