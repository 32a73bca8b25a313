import subprocess
from pathlib import Path

import numpy as np
from prometheus_client import Histogram

from outlane_connectors.metrics import DECLARED, P_VALUE_BUCKETS, Metrics
from tests.support.programs import require


def test_a_histogram_agrees_with_prometheus_clients_own():
    values = np.append(np.random.default_rng(0).random(500) ** 8, P_VALUE_BUCKETS)
    metrics, theirs = Metrics(), Histogram("p", "", buckets=P_VALUE_BUCKETS, registry=None)
    for part in np.split(values, [0, 1, 300]):
        metrics.p_value.observe(part)
    for value in values:
        theirs.observe(value)
    ours = metrics.p_value.family("p").samples
    expected = [sample for sample in theirs.collect()[0].samples if sample.name != "p_created"]
    assert [(s.name, s.labels) for s in ours] == [(s.name, s.labels) for s in expected]
    np.testing.assert_allclose([s.value for s in ours], [s.value for s in expected])


def test_two_daemons_count_apart():
    first, second = Metrics(), Metrics()
    first.add("records_total", 3)
    values = [m.registry.get_sample_value("outlane_records_total") for m in (first, second)]
    assert values == [3, 0]


def test_promtool_accepts_every_metric_whatever_its_labels():
    metrics = Metrics()
    metrics.set_gauges(
        {(name, *['a"\\\n'] * len(each.labels)): 1 for name, each in DECLARED.items()}
    )
    command = [require("promtool"), "check", "metrics"]
    checked = subprocess.run(command, input=metrics.render(), capture_output=True)
    assert checked.returncode == 0, checked.stderr


def test_the_manual_names_every_metric():
    manual = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
    names = [*DECLARED, "score", "p_value", "batch_seconds"]
    assert [name for name in names if f"`outlane_{name}`" not in manual] == []
