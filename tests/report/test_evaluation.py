import pickle
from collections import Counter

import numpy as np
import pytest

from tests.support.hosts import START, keyed, plain, traffic


@pytest.fixture(scope="module")
def run(evaluated, week):
    return evaluated(plain(), week)


@pytest.fixture(scope="module")
def verdicts(week):
    return plain().decide(week).with_row_index()


def test_alerts_at_each_rate_are_exact_and_given_by_the_day(run, verdicts):
    for volume in run.volumes(None):
        assert volume.alerts == (verdicts["p_value"] <= volume.rate).sum()
        assert volume.pace == pytest.approx(volume.alerts / 7, rel=0.01)
    assert run.alerts == (verdicts["action"] == "alert").sum()
    assert run.period == "a day"


def test_clusters_and_fields_add_up_the_verdicts(run, verdicts):
    records = np.bincount(verdicts["cluster"], minlength=len(run.clusters))
    assert run.clusters[:, 0].tolist() == records.tolist()
    assert run.clusters[:, 1].sum() == run.alerts
    first = Counter(because[0]["field"] for because in verdicts["because"].to_list() if because)
    assert {driver.field: driver.first for driver in run.drivers(9) if driver.first} == first
    assert run.drivers(1)[0].field == "latency"


def test_the_worst_alerts_are_those_of_the_whole_run(evaluated, week, verdicts):
    worst = evaluated(plain(), week, rows_a_batch=1010).worst
    highest = verdicts.top_k(20, by="score").sort("score", descending=True)["index"]
    assert [alert.source["offset"] for alert in worst] == highest.to_list()


def test_an_incident_is_placed_by_time_and_by_record(run):
    (incident,) = run.episodes.largest(1)
    places = run.episodes.extent(incident, by_time=False)
    assert places == pytest.approx([3000, 3119], abs=60)
    assert run.episodes.extent(incident, by_time=True) == [START + 60 * row for row in places]


def test_an_incident_still_open_at_the_end_has_its_whole_count(evaluated, week):
    (incident,) = evaluated(plain(), week[2990:3100]).episodes.largest(1)
    assert incident.count == 100


def test_without_times_alerts_are_counted_in_a_thousand_records(evaluated, week):
    run = evaluated(plain(), week[:4000].with_columns(ts=np.nan))
    assert (run.period, run.pace(10), run.course.end) == ("in 1,000 records", 2.5, 4000)


def test_memory_does_not_grow_with_the_records(evaluated):
    def size(rows):
        run = evaluated(keyed(), traffic(rows, seed=2), rows_a_batch=8192)
        return len(pickle.dumps({**vars(run), "model": None, "policy": None}))

    assert size(8 * 8192) < 1.05 * size(8192)
