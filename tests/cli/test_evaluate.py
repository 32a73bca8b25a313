import os
import re
import subprocess
import sys

import pandas as pd
import pytest

from tests.support.commands import outlane
from tests.support.servers import SLOW, USUAL

RECORDS = [USUAL | {"truth": "ok"}] * 6 + [
    USUAL | {"truth": "leak"},
    SLOW | {"truth": "slow"},
    SLOW | {"truth": "ok"},
    SLOW | {"truth": "slow"},
]
LABELS = "--label", "truth", "--normal", "ok"


@pytest.fixture
def evaluate(servers_model, tmp_path):
    def run(*options, records=RECORDS):
        pd.DataFrame(records).to_csv(tmp_path / "new.csv", index=False)
        return outlane("evaluate", servers_model, tmp_path / "new.csv", *options)

    return run


def lines(result):
    return [" ".join(line.split()) for line in result.out.splitlines()]


def test_the_summary_counts_alerts_and_gives_their_reasons(evaluate):
    result = evaluate()
    assert result.code == 0
    assert {"10 records.", "3 alerts: 300 in 1,000 records.", "latency_ms 100%"} <= {*lines(result)}
    assert "new.csv:7  latency_ms is 912, expected " in result.out
    assert "Recall" not in result.out


def test_labels_give_recall_precision_confusion_and_cost(evaluate, tmp_path):
    (tmp_path / "costs.toml").write_text(
        "[priors]\nunknown = 0.001\n[costs]\n"
        "ignore = { normal = 0, unknown = 200 }\npage = { normal = 5, unknown = 5 }"
    )
    assert {
        "Actions: ignore 7, page 3.",
        "Recall 66.7% 2 of 3 faults",
        "Precision 66.7%",
        "False alarms 14.3% 1 of 7 normal records",
        "Cost 215 against 600 with no detector",
        "ok 6 1 14.3%",
        "leak 1 0 0%",
        "slow 0 2 100%",
    } <= {*lines(evaluate(*LABELS, "--costs", tmp_path / "costs.toml"))}


def test_the_rate_and_incidents_can_be_changed(evaluate):
    result = evaluate("--false-alarm-rate", "0.02", "--no-incidents")
    assert "0.02 3 300" in lines(result)
    assert re.search(r"\d incidents?:", evaluate().out)
    assert not re.search(r"\d incidents?:", result.out)


def test_bad_rows_are_named_and_the_report_still_written(evaluate, tmp_path):
    records = [USUAL, USUAL | {"cpu": "abc"}, SLOW]
    result = evaluate("--report", tmp_path / "report.html", records=records)
    assert result.code == 2
    assert "row 1: 'cpu' is 'abc'" in result.err
    assert "could not be read: 1." in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--normal", "ok"], "--normal needs labels"),
        (["--label", "truth", "--normal", "fine"], "'leak'"),
        (["--label", "truth"], "Say with --normal"),
        (["--label", "verdict"], "'verdict'"),
        (["--where", "region=west"], "no records to evaluate"),
        (["--report", "no/such/folder/report.html"], "a folder that exists"),
    ],
)
def test_mistakes_are_named(evaluate, options, complaint):
    result = evaluate(*options)
    assert (result.code, result.out) == (2, "")
    assert complaint in result.err


def test_the_report_never_overwrites_an_input(evaluate, tmp_path):
    assert evaluate("--report", tmp_path / "new.csv").code == 2
    assert len(pd.read_csv(tmp_path / "new.csv")) == len(RECORDS)


def test_the_report_is_written_though_nobody_reads_the_summary(servers_model, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    program = "from outlane_connectors.cli import main; main()"
    arguments = "evaluate", servers_model, "-", "--report", tmp_path / "report.html"
    records = pd.DataFrame(RECORDS).to_csv(index=False).encode()
    subprocess.run([sys.executable, "-uc", program, *arguments], input=records, stdout=writer)
    os.close(writer)
    assert "<h1>Standard input</h1>" in (tmp_path / "report.html").read_text("utf-8")


def test_data_cannot_drive_the_terminal(evaluate):
    result = evaluate(*LABELS, records=[*RECORDS, USUAL | {"truth": "\x1b[2Jwiped"}])
    assert "\\x1b[2Jwiped" in result.out
