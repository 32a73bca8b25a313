"""Train, score and run from the command line, on real data."""

import polars as pl

from outlane_connectors.demo.shuttle import load_shuttle
from tests.support.main_job import check_main_job


def test_the_daemon_alerts_on_the_rows_that_score_gives(broker, client, tmp_path):
    shuttle = load_shuttle()
    pl.DataFrame(shuttle.normal).write_csv(tmp_path / "normal.csv")
    check_main_job(broker, client, tmp_path / "normal.csv", shuttle.messages)
