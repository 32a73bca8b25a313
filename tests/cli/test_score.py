import subprocess
import sys

import pandas as pd
import pytest

from outlane import Detector
from outlane_connectors.cli import replay
from tests.support.commands import outlane
from tests.support.servers import SLOW, USUAL, servers


@pytest.fixture
def score(servers_model, tmp_path):
    def run(records, *options):
        pd.DataFrame(records).to_csv(tmp_path / "new.csv", index=False)
        return outlane("score", servers_model, tmp_path / "new.csv", *options)

    return run


def test_an_alert_is_the_documented_message(score, servers_model, tmp_path):
    (alert,) = score([USUAL, SLOW | {"secret": "hunter2"}]).lines
    (verdict,) = Detector.load(servers_model).decide([SLOW])
    file = str(tmp_path / "new.csv")
    assert alert == {"id": f"{file}:1", "source": {"file": file, "row": 1}} | verdict


def test_fields_are_copied_only_when_asked_for(score):
    (alert,) = score([SLOW | {"trace": "007"}], "--include", "trace", "--include", "cpu").lines
    assert alert["fields"] == {"trace": "007", "cpu": 0.4}


def test_all_gives_the_scores_that_python_does(score, servers_model):
    fresh = servers(seed=1)
    scores = [verdict["score"] for verdict in score(fresh, "--all").lines]
    assert scores == Detector.load(servers_model).anomaly_score(fresh).tolist()


def test_cached_kernels_run_without_the_compiler(servers_model, tmp_path):
    pd.DataFrame([USUAL, SLOW]).to_csv(tmp_path / "new.csv", index=False)
    arguments = ["score", servers_model, tmp_path / "new.csv"]
    expected = outlane(*arguments).out  # This fills the cache.
    command = [sys.executable, "-X", "importtime", "-m", "outlane_connectors", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == expected
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"scipy.linalg", "scipy.sparse", "sklearn", "pandas"}


def test_bad_rows_are_named_and_the_others_scored(score):
    result = score([SLOW, USUAL | {"cpu": "abc"}, SLOW | {"cpu": None}])
    assert result.code == 2
    assert [alert["source"]["row"] for alert in result.lines] == [0, 2]
    assert "new.csv, row 1: 'cpu' is 'abc', not a number" in result.err
    assert "1 missing value: 'cpu'" in result.err


def test_an_absent_column_suggests_a_rename_that_works(score):
    frame = pd.DataFrame([SLOW]).rename(columns={"cpu": "load"})
    refused = score(frame)
    assert (refused.code, refused.out) == (2, "")
    assert "--rename OLD=cpu" in refused.err
    assert len(score(frame, "--rename", "load=cpu").lines) == 1


def test_the_rate_and_the_costs_change_with_no_retraining(score, tmp_path):
    fresh = servers(seed=1)
    assert 90 < len(score(fresh, "--false-alarm-rate", "0.2").lines) < 150
    (tmp_path / "costs.toml").write_text(
        "[priors]\nunknown = 0.01\n[costs]\n"
        "ignore = { normal = 0, unknown = 200 }\npage = { normal = 5, unknown = 5 }"
    )
    result = score([SLOW], "--costs", tmp_path / "costs.toml")
    assert result.lines[0]["action"] == "page"
    assert "The costs imply a false-alarm rate of" in result.err


def test_a_burst_is_one_incident(score):
    records = servers(300, seed=1).to_dict("records") + [SLOW] * 50
    assert {incident["id"].split(":")[-1] for incident in score(records, "--incidents").lines} == {
        "300"
    }
    assert score(records, "--incidents", "--all").code == 2


def test_adapting_still_writes_alerts(score):
    (frozen,) = score([USUAL, SLOW], "--no-adapt").lines
    for pace in ("90m", "3000"):
        (adapting,) = score([USUAL, SLOW], "--adapt", "--pace", pace).lines
        assert (adapting["id"], adapting["score"]) == (frozen["id"], frozen["score"])


def test_data_cannot_drive_the_terminal(score):
    assert "\x1b" not in score([USUAL | {"cpu": "\x1b[2J"}], "--where", "\x1b[2J=1").err


def test_a_failure_exits_1_with_no_traceback_unless_asked(score, monkeypatch):
    monkeypatch.setattr(replay.Replay, "finish", lambda self: 1 / 0)
    result = score([USUAL])
    assert result.code == 1
    assert "--traceback" in result.err
    with pytest.raises(ZeroDivisionError):
        score([USUAL], "--traceback")


def test_it_works_in_a_pipe(servers_model):
    command = [sys.executable, "-m", "outlane_connectors", "score", servers_model, "-"]
    text = pd.DataFrame([USUAL, SLOW]).to_csv(index=False)
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    assert len(result.stdout.splitlines()) == 1
