"""The daemon beside `outlane score` on the same topic."""

import json
import time

import numpy as np
import polars as pl

from outlane import Detector
from tests.support import hosts
from tests.support.batches import SLOW, batches
from tests.support.commands import outlane
from tests.support.daemons import run_to_end
from tests.support.flows import Flow


def published(flow, output):
    messages = [{k: v for k, v in each.items() if k != "group"} for each in flow.published(output)]
    return sorted(messages, key=lambda message: message["id"])


def scored(flow, model, *options):
    url = f"kafka://{flow.broker.address}/{flow.topic}"
    return sorted(outlane("score", model, url, *options).lines, key=lambda message: message["id"])


def test_score_opens_the_incidents_that_the_daemon_does(broker, tmp_path):
    """Short runs of slight alerts are incidents under a whole budget, but not under a share."""
    hosts.plain().save(model := tmp_path / "m")
    flow, frame = Flow(broker, partitions=30), hosts.traffic(30_000, 1)
    run = np.arange(30_000) % 1500 - 1490
    slight = pl.Series(np.linspace(53.8, 55, 30_000))  # so that some runs lie between the budgets
    frame = frame.with_columns(
        latency=pl.when(pl.Series((run >= 0) & (run < 4))).then(slight).otherwise("latency")
    )
    stamps = (np.arange(30_000) + 1000 * int(time.time() - 100)).tolist()
    broker.produce(
        flow.topic, frame.write_ndjson().encode().splitlines(), timestamps=stamps, partition=0
    )
    run_to_end(flow, model)
    assert scored(flow, model, "--incidents") == published(flow, "incidents")
    whole_budget = scored(flow, model, "--incidents", "--false-incidents-per-day", 30)
    assert len(whole_budget) > len(published(flow, "incidents"))


def test_each_element_is_a_record_and_each_message_one_dead_letter(broker, tmp_path, delivery):
    Detector(key="host", explode="requests").fit(batches()).save(model := tmp_path / "m")
    flow, messages = Flow(broker, partitions=1), batches(40, seed=1)
    messages[6]["requests"][1:5] = SLOW, "?", SLOW | {"ms": "abc"}, SLOW
    messages[-2:] = {"host": "web-0"}, {"host": "web-0", "requests": []}
    values = [json.dumps(message).encode() for message in messages]
    broker.produce(flow.topic, values)
    metrics = run_to_end(flow, model, **delivery).metrics

    alerts = published(flow, "alerts")
    assert alerts == scored(flow, model)
    assert {f"{flow.topic}:0:6[1]", f"{flow.topic}:0:6[4]"} <= {alert["id"] for alert in alerts}
    letters = [(dict(each.headers()), each.value()) for each in flow.dead_letters()]
    assert sorted((h["source"].decode(), h.get("elements"), value) for h, value in letters) == [
        (f"{flow.topic}:0:38", None, values[38]),
        (f"{flow.topic}:0:6", b"2,3", values[6]),
    ]
    assert flow.committed() == 40
    assert metrics.total("records_total") == sum(len(m["requests"]) for m in messages[:-2]) + 2
