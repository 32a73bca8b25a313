import json
import time

import numpy as np
import pandas as pd
import pytest

from outlane import Detector
from outlane.fields import sample
from tests.support.commands import outlane
from tests.support.servers import SLOW, USUAL, servers


@pytest.fixture
def train(tmp_path):
    def run(frame, *options):
        frame.to_csv(tmp_path / "train.csv", index=False)
        return outlane("train", tmp_path / "train.csv", "--output", tmp_path / "m", *options)

    return run


def test_a_file_trains_the_model_that_its_frame_does(servers_model):
    assert Detector.load(servers_model).model.id == Detector().fit(servers()).model.id


def test_it_says_what_it_did_with_each_column_and_what_rate_it_supports(train):
    status, plan = np.random.default_rng(0).choice([200, 400, 500], (2, 600))
    frame = servers().assign(request_id=range(600), status=status, plan=plan)
    result = train(frame.assign(port=50_000 + frame.index), "--log", "bytes")
    assert result.code == 0
    for words in (
        "numbers: latency_ms, cpu, plan",
        "numbers, on a log scale: bytes",
        "categories: method (2 values), region (2 values)",
        "left out, an ID: request_id",
        "given to --number: status (3 values), port (1 value,",
        "give --category plan",
        "The lowest false-alarm rate that this sample supports is 0.00",
        "extrapolated",
    ):
        assert words in result.out


def test_it_says_how_many_held_out_rows_would_alert(train):
    assert (
        "Of 600 held-out rows, 30 would alert: 5"
        in train(servers(), "--false-alarm-rate", "0.05").out
    )


def test_it_names_the_option_where_anomalous_rows_use_up_the_rate(train):
    frame = servers(2000)
    assert "--contamination" not in train(frame).out
    frame.loc[::100, ["latency_ms", "cpu"]] = np.random.default_rng(0).uniform(-900, 900, (20, 2))
    assert "give --contamination 0.01" in " ".join(train(frame).out.split())


def test_overrides_and_renames_reach_the_model(train, tmp_path):
    frame = servers().assign(n=range(600), status=200)
    options = "--number n --category status --ignore cpu --rename Bytes=size --seed 3"
    assert train(frame, *options.split()).code == 0
    schema = Detector.load(tmp_path / "m").model.schema
    assert schema.names == ("latency_ms", "size", "n", "method", "region", "status")


def test_odd_cells_and_anomalous_rows_are_listed_by_row(train):
    frame = servers().astype({"cpu": object})
    frame.loc[17, "cpu"], frame.loc[321, "latency_ms"] = "n.a.", 5000
    result = train(frame, "--contamination", "0.002")
    assert "train.csv, row 17: 'cpu' is 'n.a.', not a number" in result.out
    assert "train.csv, row 321" in result.out.split("look anomalous")[1].splitlines()[1]


def test_labels_become_classes_and_giveaways_are_named(train, tmp_path):
    slow = servers(30, seed=2).assign(latency_ms=300.0, state="slow")
    frame = pd.concat([servers().assign(state="OK"), slow])
    result = train(frame, "--label", "state", "--normal", "ok")
    assert "'latency_ms' alone gives the label away" in result.out
    assert Detector.load(tmp_path / "m").decide([USUAL | {"latency_ms": 300}])[0]["class"] == "slow"


def test_a_time_series_is_recognised(train):
    walk = pd.DataFrame(
        np.random.default_rng(0).normal(size=(2000, 3)).cumsum(axis=0), columns=list("abc")
    )
    assert "--ordered" in train(walk).out
    assert "--ordered" not in train(walk.sample(frac=1, random_state=0)).out


def test_the_model_remembers_where(train, tmp_path):
    frame = pd.concat([servers().assign(kind="http"), pd.DataFrame([{"kind": "login"}] * 5)])
    assert "Skipped 5 records by --where" in train(frame, "--where", "kind=http").err
    records = [{"kind": "login"}, SLOW | {"kind": "http"}, SLOW | {"kind": "cron"}]
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, records)))
    result = outlane("score", tmp_path / "m", tmp_path / "new.jsonl")
    assert [alert["source"]["row"] for alert in result.lines] == [1]
    assert "Skipped 2 records" in result.err


def test_each_file_can_be_a_key(tmp_path):
    for name in "ab":
        servers(seed=ord(name)).to_csv(tmp_path / f"{name}.csv", index=False)
    assert outlane("train", tmp_path / "*.csv", "-o", tmp_path / "m", "--key", "@file").code == 0
    verdicts = outlane("score", tmp_path / "m", tmp_path / "*.csv", "--all").lines
    assert len({verdict["key"] for verdict in verdicts}) == 2


def test_records_with_no_key_are_counted(train, tmp_path):
    assert train(servers().assign(host=["a", "b", None] * 200), "--key", "host").code == 0
    assert (
        "200 records with no 'host'" in outlane("score", tmp_path / "m", tmp_path / "train.csv").err
    )


def test_ambiguous_dates_need_an_order(train, tmp_path):
    frame = servers().assign(at=[f"03/04/2026 {i // 60}:{i % 60:02}" for i in range(600)])
    refused = train(frame, "--time", "at")
    assert (refused.code, "--date-order" in refused.err) == (2, True)
    assert train(frame, "--time", "at", "--date-order", "dmy").code == 0
    first = outlane("score", tmp_path / "m", tmp_path / "train.csv", "--all").lines[0]
    assert first["time"] == "2026-04-03T00:00:00.000Z"


def test_fields_named_like_the_added_ones_are_the_records_own(train, broker, tmp_path):
    moments = pd.date_range("2026-03-02", periods=600, freq="min").strftime("%FT%TZ")
    frame = servers().assign(**{"@timestamp": moments, "@file": "x", "@key": "y"})
    said = train(frame).out
    assert "left out, a timestamp: @timestamp" in said
    assert "@file (1 value), @key (1 value)" in said

    topic = broker.topic()
    broker.produce(topic, frame.to_json(orient="records", lines=True).encode().splitlines())
    url = f"kafka://{broker.address}/{topic}"
    assert outlane("train", url, "--time", "@timestamp", "-o", tmp_path / "m").code == 0
    first = outlane("score", tmp_path / "m", url, "--all").lines[0]
    assert first["time"] == "2026-03-02T00:00:00.000Z"


def test_an_export_with_the_newest_row_first_trains_the_same_model(train, tmp_path):
    at = 1.79e9 + np.arange(600)
    frame = servers().assign(at=at, sent_total=np.exp(servers()["cpu"]).cumsum().round(2))
    assert "as rates unless given to --number: sent_total" in train(frame, "--time", "at").out
    due = (tmp_path / "m").read_bytes()
    assert train(frame[::-1], "--time", "at").code == 0
    assert (tmp_path / "m").read_bytes() == due


@pytest.mark.parametrize("context", [("--time", "at"), ("--key", "region")])
def test_the_latest_rows_of_a_topic_come_from_every_partition(
    broker, tmp_path, monkeypatch, context
):
    """Only the oldest half are of the method OLD, and the last partition has nothing else."""
    monkeypatch.setattr(sample, "MOST_ROWS", 300)
    frame = servers().assign(at=time.time() // 1 - 600 + np.arange(600))
    frame.loc[:299, "method"] = "OLD"
    topic = broker.topic(3)
    for number, part in enumerate([frame[300::2], frame[301::2], frame[:300]]):
        values = part.to_json(orient="records", lines=True).encode().splitlines()
        stamps = [int(1000 * at) for at in part["at"]]
        broker.produce(topic, values, timestamps=stamps, partition=number)
    url = f"kafka://{broker.address}/{topic}"
    assert "300 were kept: the latest" in outlane("train", url, *context, "-o", tmp_path / "m").out
    assert Detector.load(tmp_path / "m").model.schema.categories[0].values == ("GET", "PUT")


def test_a_topic_trains_as_a_file_does(broker, servers_model, tmp_path):
    topic = broker.topic()
    records = [SLOW] * 50 + servers().to_dict("records")
    broker.produce(topic, [json.dumps(record).encode() for record in records])
    url = f"kafka://{broker.address}/{topic}"
    assert outlane("train", url, "--last", "600", "--output", tmp_path / "m").code == 0
    assert (tmp_path / "m").read_bytes() == servers_model.read_bytes()
    assert outlane("score", tmp_path / "m", url).lines[0]["id"] == f"{topic}:0:0"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--label method --normal POST", "only 'GET', 'PUT'"),
        ("--ignore latency", "did you mean 'latency_ms'"),
        ("--rename latency=ms", "--rename names 'latency'"),
        ("--rename latency", "OLD=NEW"),
        ("--rename cpu=bytes", "both 'cpu' and 'bytes'"),
        ("--key @key", "Only a Kafka message"),
        ("--where method=POST", "No record meets"),
        ("--where metod=GET", "did you mean 'method'"),
        ("--false-alarm-rate 0", "between 0 and 1"),
        ("--last 5", "kafka://"),
        ("--no-selection", "--preset paper"),
        ("--preset fast", "paper"),
    ],
)
def test_a_mistake_exits_2_with_one_sentence_and_no_model(train, tmp_path, options, words):
    result = train(servers(50), *options.split())
    assert result.code == 2
    assert words in result.err.splitlines()[-1]
    assert not (tmp_path / "m").exists()


def test_the_data_is_never_overwritten(tmp_path):
    servers(50).to_csv(path := tmp_path / "train.csv")
    assert outlane("train", path, "--output", path).code == 2
    assert len(pd.read_csv(path)) == 50
