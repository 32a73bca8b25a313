import subprocess
import sys

import pandas as pd
import pytest

from outlane_connectors.cli import COMMANDS
from tests.support.commands import outlane
from tests.support.servers import USUAL


@pytest.fixture
def score(servers_model, tmp_path):
    def run(config, *options):
        pd.DataFrame([USUAL | {"a b": 1, "c": 2}]).to_csv(tmp_path / "new.csv", index=False)
        (tmp_path / "o.toml").write_text(config, encoding="utf-8")
        return outlane(
            "score", servers_model, tmp_path / "new.csv", "--config", tmp_path / "o.toml", *options
        )

    return run


def test_a_flag_beats_a_variable_which_beats_the_file(score, monkeypatch):
    config = "false-alarm-rate = 0.01"
    assert "rate is 0.01." in score(config).err
    monkeypatch.setenv("OUTLANE_FALSE_ALARM_RATE", "0.02")
    assert "rate is 0.02." in score(config).err
    assert "rate is 0.03." in score(config, "--false-alarm-rate", "0.03").err


def test_one_file_serves_every_command(score):
    lines = [
        'topic = "flows"',
        "false_alarm_rate = 0.01",
        "[score]",
        "all = true",
        "[train]",
        "seed = 1",
    ]
    config = "\ufeff" + "\r\n".join(lines)
    assert len(score(config).lines) == 1


def test_repeated_options_are_lists_in_a_file_and_parted_by_commas_in_a_variable(
    score, monkeypatch
):
    assert list(score('include = ["a b", "c"]', "--all").lines[0]["fields"]) == ["a b", "c"]
    monkeypatch.setenv("OUTLANE_INCLUDE", "c, a b")
    assert list(score("", "--all").lines[0]["fields"]) == ["c", "a b"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("false-alarm-rat = 0.01", "did you mean 'false-alarm-rate'"),
        ("[score]\ninclud = []", "did you mean 'include'"),
        ("[scor]\nall = true", "did you mean 'score'"),
        ("false-alarm-rate = 0,01", "not valid TOML"),
        ('false-alarm-rate = "often"', "often"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(score, config, words):
    result = score(config)
    assert result.code == 2
    assert words in result.err


def test_only_a_misspelled_variable_is_refused(score, monkeypatch):
    monkeypatch.setenv("OUTLANE_SERVICE_HOST", "set by Kubernetes")
    monkeypatch.setenv("OUTLANE_PORT", "tcp://set-by-kubernetes:9464")
    monkeypatch.setenv("OUTLANE_SASL_PASSWORD", "secret")
    assert score("").code == 0
    monkeypatch.setenv("OUTLANE_FALSE_ALARM", "0.1")
    assert "did you mean OUTLANE_FALSE_ALARM_RATE" in score("").err


def test_an_unknown_flag_or_command_exits_2(score):
    assert score("", "--al").code == outlane("scor").code == 2


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from outlane_connectors.cli import main;"
        f"[main([name, '--help']) for name in {list(COMMANDS)}];"
        "sys.exit(str({'numpy', 'polars', 'confluent_kafka'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.strip() == "set()"
    assert "--false-alarm-rate" in result.stdout
