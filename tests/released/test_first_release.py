"""What the first release stored opens whole, and gives what it gave then.

The files in 0.1.0/ were made by that release, and are never made again.
"""

import json
from pathlib import Path

import msgspec
import polars as pl
import pytest

from outlane import Detector

FOLDER = Path(__file__).with_name("0.1.0")
RECORDS = pl.read_csv(FOLDER / "records.csv").to_dicts()


def recorded(name):
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]


def about(value):
    """Processors differ in the last bits of single-precision sums."""
    match value:
        case dict():
            return {key: about(each) for key, each in value.items()}
        case list():
            return list(map(about, value))
        case float():
            return pytest.approx(value, rel=2e-3, abs=1e-5)
    return value


@pytest.mark.parametrize("name", ["plain", "labelled", "paper"])
def test_a_model_keeps_its_id_and_its_verdicts(name):
    verdicts = Detector.load(FOLDER / f"{name}.outlane").decide(RECORDS[:180])
    assert verdicts[115:] == about(recorded(name))


def column(verdicts, name):
    return [verdict[name] for verdict in verdicts]


def test_a_keyed_model_keeps_its_id_and_its_margins():
    """Its recent scores no longer lift the next, which changes a p-value but no clear verdict."""
    found = Detector.load(FOLDER / "keyed.outlane").decide(RECORDS[:180], adapt=False)[115:]
    for now, then in zip(found, recorded("keyed"), strict=True):
        clear = not 0.0005 < then["p_value"] < 0.002
        names = "model", "key", "cluster", "margin", *["action", "because"] * clear
        assert [now[name] for name in names] == about([then[name] for name in names])


def test_a_stream_goes_on_with_its_keys_levels_its_new_normal_and_its_incidents():
    stream = Detector.load(FOLDER / "keyed.outlane").stream(adapt=True, pace=200)
    stream.restore((FOLDER / "keyed.state").read_bytes())
    opened = [(each.id, each.key, each.started, each.worst.id) for each in stream.open_incidents]
    verdicts = stream.step(RECORDS[900:])
    found, due = verdicts[:100:2] + verdicts[100::10], recorded("after-state")
    assert column(found, "action") == column(due, "action")

    endings = [each for each in stream.incidents if each.status == "resolved"]
    assert {(each.id, each.key) for each in endings} == {each[:2] for each in opened}
    assert {each[:3] for each in opened} == {
        (each["id"], each["key"], each["started"]) for each in recorded("incidents")
    }
    assert not stream.open_incidents
    assert "opened" not in column(msgspec.to_builtins(stream.incidents), "status")
