import msgspec
import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from outlane import Costs, Detector
from outlane.fields.batch import Batch
from outlane.fields.columns import Cells
from outlane.fields.source import Source
from outlane.incidents.watch import MAX_OPEN
from outlane.stream.settings import StreamSettings
from outlane.stream.stream import Stream
from tests.support.hosts import batch_of, disturbed, keyed, plain, traffic


def incidents(detector, frame, **settings):
    return detector.stream(**settings).advance(batch_of(detector, frame)).incidents


def story(messages):
    return [(message.status, message.kind, message.key) for message in messages]


def test_a_burst_on_one_key_is_one_incident_that_describes_it():
    frame = disturbed(traffic(12_000, 1), 2000, 2400, host="h7")
    rows = np.flatnonzero(frame["latency"] > 60)
    frame[int(rows[1]), "latency"] = 500
    # The mean of its scores would lift a first normal record that was high by chance.
    frame[int(np.flatnonzero(frame["host"][2400:] == "h7")[0]) + 2400, "latency"] = 50
    opened, resolved = incidents(keyed(), frame)
    assert story([opened, resolved]) == [("opened", "burst", "h7"), ("resolved", "burst", "h7")]
    assert opened.id == resolved.id == f"flows:3:{rows[0]}"
    assert (resolved.count, resolved.worst.id) == (len(rows), f"flows:3:{rows[1]}")
    assert resolved.last_id == f"flows:3:{rows[-1]}"
    assert (resolved.action, resolved.model) == ("alert", keyed().model.id)
    assert next(iter(resolved.fields)) == "latency"
    last = np.datetime64(int(frame["ts"][int(rows[-1])]), "s")
    assert msgspec.json.decode(msgspec.json.encode(resolved))["last_alert"] == f"{last}.000Z"


def test_one_or_two_wild_records_open_nothing():
    assert not incidents(plain(), disturbed(traffic(3000, 1), 1000, 1002, by=1e308))


@pytest.mark.parametrize("detector", [plain, keyed])
@pytest.mark.parametrize("by", [3, 5, 15])
def test_a_lasting_shift_is_one_incident_that_says_so(detector, by):
    messages = incidents(detector(), disturbed(traffic(30_000, 1), 2000, 20_000, by))
    assert len({message.id for message in messages}) == 1
    assert story(messages)[-1] == ("resolved", "shift", None)
    assert len(messages) <= 6


def test_a_burst_that_comes_and_goes_does_not_flap():
    frame = traffic(6000, 1, seconds_apart=0.1)
    for start in range(1000, 4000, 300):
        frame = disturbed(frame, start, start + 10)
    statuses = [message.status for message in incidents(plain(), frame)]
    assert (statuses.count("opened"), statuses[-1]) == (1, "resolved")


def test_a_higher_volume_needs_more_evidence():
    def count_at_opening(seconds_apart):
        frame = disturbed(traffic(3000, 1, seconds_apart=seconds_apart), 2000, 3000, by=3)
        stream = Stream(plain().model, plain().model.policy(0.02), StreamSettings())
        return stream.advance(batch_of(plain(), frame)).incidents[0].count

    assert count_at_opening(60) < count_at_opening(0.001)


def test_silence_closes_an_incident_as_stale():
    frame = disturbed(traffic(6000, 1), 1000, 1400, host="h7")
    frame = frame.filter((pl.col("host") != "h7") | (pl.int_range(6000) < 1400))
    assert story(incidents(keyed(), frame)) == [("opened", "burst", "h7"), ("stale", "burst", "h7")]


@pytest.mark.parametrize("time", [0, 4e9, np.nan])
def test_a_wild_timestamp_closes_nothing(time):
    frame = disturbed(traffic(2000, 1), 1000, 1050)
    expected = story(incidents(plain(), frame))
    frame[1020, "ts"] = time
    assert story(incidents(plain(), frame)) == expected


def test_records_without_times_have_incidents_too():
    stream = plain().stream()
    stream.step(traffic(1000, 1))
    stream.step(disturbed(traffic(1000, 2), 10, 30))
    assert [(m.id, m.status, m.started) for m in stream.incidents] == [
        ("row:1010", "opened", None),
        ("row:1010", "resolved", None),
    ]


def test_an_evicted_key_takes_its_incident_with_it():
    strangers = traffic(50, 2).with_columns(host=pl.int_range(50).cast(pl.String))
    frame = pl.concat([disturbed(traffic(1400, 1), 1000, 1400, host="h7"), strangers])
    assert story(incidents(keyed(), frame, max_keys=20))[1:] == [("stale", "burst", "h7")]


def test_open_incidents_are_bounded():
    frame = traffic(20_000, 1, seconds_apart=0.001)
    row = pl.int_range(20_000)
    failing = row % 100 < 10
    frame = frame.with_columns(
        host=pl.when(failing).then((row // 100).cast(pl.String)).otherwise("host"),
        latency=pl.col("latency") + 50 * failing,
    )
    stream = keyed().stream()
    stream.advance(batch_of(keyed(), frame))
    keys = [incident.key for incident in stream.open_incidents]
    assert len(keys) == MAX_OPEN + 1
    assert None in keys


def test_the_action_is_the_most_urgent_so_far():
    costs = {"ignore": (0, 1000), "page": (5000, 0), "ticket": (1, 50)}
    table = {action: {"normal": a, "unknown": b} for action, (a, b) in costs.items()}
    costs = Costs.from_tables({"priors": {"unknown": 0.0001}, "costs": table})
    stream = Stream(plain().model, plain().model.policy(costs=costs), StreamSettings())
    frame = disturbed(disturbed(traffic(1500, 1), 1000, 1500, by=3.5), 1300, 1301, by=1e9)
    verdicts = stream.advance(batch_of(plain(), frame))
    assert stream.policy.actions[verdicts.action[verdicts.alerts[-1]]] == "ticket"
    assert verdicts.incidents[0].action == "ticket"
    assert stream.open_incidents[0].action == "page"


@pytest.mark.parametrize(("keys", "correlation"), [(0, 0), (0, 0.95), (100_000, 0)])
def test_steady_traffic_stays_within_the_budget(keys, correlation):
    rng, rows = np.random.default_rng(0), 500_000
    numbers = lfilter([1], [1, -correlation], rng.normal(size=(rows, 3)), axis=0)
    hosts = Cells([str(k) for k in range(keys)], rng.integers(keys, size=rows)) if keys else None
    frame = pl.DataFrame(numbers[:5000])
    if hosts:
        frame = frame.with_columns(host=pl.Series(hosts[:5000].tolist()))
    detector = Detector(false_alarm_rate=0.01, key="host" if keys else None).fit(frame)
    assert (detector.model.usual.persistence > 0.5) == (correlation > 0)
    batch = Batch(Source(), np.arange(rows), numbers, np.zeros((rows, 0), np.int32), hosts)
    verdicts = detector.stream().advance(batch)
    assert len(verdicts.alerts) > rows / 400
    assert sum(m.status == "opened" for m in verdicts.incidents) <= rows / 86_400


def test_a_keys_incident_and_the_whole_streams_have_ids_of_their_own():
    """The first alert of all starts both."""
    stream = keyed().stream()
    stream.step(disturbed(traffic(1500, 1, hosts=6), 1000, 1500))
    whole, *others = sorted(stream.open_incidents, key=lambda incident: incident.key or "")
    assert (whole.key, whole.id) == (None, "row:1000:all")
    assert len({incident.id for incident in (whole, *others)}) == 1 + len(others)


def test_time_that_passes_with_no_records_ends_a_silent_keys_incident():
    stream = keyed().stream()
    frame = disturbed(traffic(1400, 1), 1000, 1400, host="h7")
    stream.step(frame)
    assert stream.wait(frame["ts"][-1] + 600) == []
    (ending,) = stream.wait(frame["ts"][-1] + 1000)
    assert (ending.key, ending.status, stream.open_incidents) == ("h7", "stale", [])
