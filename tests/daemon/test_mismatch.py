import polars as pl
import pytest

from outlane import Detector
from outlane.fields.reader import Reader
from outlane.fields.records import table_from_records
from outlane.fields.source import Source
from outlane_connectors.daemon.mismatch import LONG_RUN, Absences, Splits
from tests.support import hosts


def batch(model, rows, partition=0):
    reader, source = Reader(model.schema), Source(topic="t", partition=partition)
    return reader.read(table_from_records(rows, source, range(len(rows)), reader.wanted))


def gone(rows, size):
    model = hosts.keyed().model
    absences = Absences(model)
    for start in range(0, len(rows), size):
        some = batch(model, rows[start : start + size])
        absences.add(some, some.count_missing())
    assert absences.gone([1]) == []
    return absences.gone([0, 1])


@pytest.mark.parametrize("size", [1, 64, 1000])
@pytest.mark.parametrize("field", ["queue", "zone", "host"])
def test_a_long_run_is_the_same_however_it_is_batched(field, size):
    whole, lacking = hosts.traffic(50, 1), hosts.traffic(LONG_RUN, 2).drop(field)
    rows = whole.to_dicts() + lacking.to_dicts()
    assert gone(rows[:-1], size) == []
    assert gone(rows, size) == [field]
    assert gone(rows + rows[:1], size) == []


def test_records_of_another_kind_altogether_count_as_a_run():
    rows = [{"other": 1}] * LONG_RUN
    assert "latency" in gone(rows, 64)
    assert gone(rows + hosts.traffic(1, 1).to_dicts(), 1000) == []


def test_a_field_that_training_sometimes_lacked_is_never_gone():
    frame = hosts.traffic(500, 1).drop("host", "ts")
    model = Detector().fit(frame.with_columns(pl.when(pl.col("queue") > -1).then("queue"))).model
    absences, lacking = Absences(model), batch(model, frame.drop("queue").to_dicts())
    absences.add(lacking, lacking.count_missing())
    assert absences.gone([0]) == []


@pytest.mark.parametrize("ordered", [True, False])
def test_only_an_ordered_stream_with_no_key_must_keep_to_one_partition(ordered, caplog):
    frame = hosts.traffic(500, 1).drop("host", "ts")
    model = Detector(ordered=ordered).fit(frame).model
    splits, rows = Splits(model), frame.head(3).to_dicts()
    for partition in 2, 2:
        splits.add(batch(model, rows, partition))
    assert not splits.found
    splits.add(batch(model, rows, 0))
    assert splits.found == ordered == ("ordered stream spans partitions 0 and 2" in caplog.text)
