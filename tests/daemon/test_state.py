from contextlib import closing

import msgspec
import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import ConfigResource

from outlane.errors import InputError
from outlane.fields.source import Source
from outlane_connectors.daemon.state import CHUNK_BYTES, Snapshot, StateTopic, newest
from tests.support.daemons import DaemonThread, run_to_end
from tests.support.flows import Flow

LARGE = bytes(range(256)) * 3000


def chunks(offset, data=LARGE):
    outgoing = StateTopic(None, "state", 1, "group").chunks(
        Source(topic="t"), Snapshot(offset, data)
    )
    return [message.value for message in outgoing]


def live_keys(broker, topic):
    return [key for key, value in {m.key(): m.value() for m in broker.read(topic)}.items() if value]


def test_a_snapshot_comes_back_from_chunks_in_any_order():
    parts = chunks(7)
    assert len(parts) == 3
    assert max(map(len, parts)) < CHUNK_BYTES + 200 < 512 * 1024
    assert newest(reversed(parts), committed=7) == (7, LARGE)


def test_a_snapshot_counts_only_when_whole():
    for lost in range(3):
        torn = chunks(9)
        del torn[lost]
        assert newest([*chunks(5, b"old"), *torn], committed=9) == (5, b"old")


def test_two_torn_snapshots_of_one_offset_do_not_make_a_whole():
    assert newest([*chunks(9)[:2], *chunks(9)[2:]], committed=9) is None


def test_a_late_write_by_an_evicted_daemon_does_not_win():
    assert newest([*chunks(9, b"owner"), *chunks(5, b"evicted")], committed=9).data == b"owner"


def test_the_snapshot_of_a_reload_replaces_one_at_the_same_offset():
    assert newest([*chunks(9, b"before"), *chunks(9, b"after")], committed=9).data == b"after"


def test_a_snapshot_past_the_committed_offset_is_not_used():
    assert newest(chunks(9), committed=8) is None


def test_a_damaged_message_is_passed_over():
    assert newest([b"\xc1", b"", b"{}", *chunks(1, b"good")], committed=1).data == b"good"


def test_a_newer_format_is_refused():
    with pytest.raises(InputError, match=r"format 2.*upgrade"):
        newest([msgspec.msgpack.encode({"version": 2})], committed=0)


def test_format_1_stays_readable():
    chunk = {"version": 1, "snapshot": "a", "offset": 3, "index": 0, "count": 1, "data": b"state"}
    assert newest([msgspec.msgpack.encode(chunk)], committed=3) == (3, b"state")


def test_the_topic_is_compacted_and_keeps_one_snapshot_a_partition(broker, flow, model, client):
    for _ in range(2):
        flow.send(500)
        run_to_end(flow, model, client)
    topic, admin = f"{flow.group}.state", broker.admin()
    (config,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
    assert config.result()["cleanup.policy"].value == "compact"
    assert sorted(key.split(b":")[2] for key in live_keys(broker, topic)) == [b"0", b"1"]


def test_a_new_owner_replays_from_the_snapshot_and_publishes_nothing_twice(flow, model, client):
    with DaemonThread(flow, model, client, snapshot_seconds=3600) as first:
        flow.send(2300)
        flow.wait_for_progress(0)
        with DaemonThread(flow, model, client) as second:
            second.wait_for(lambda: second.metric("replayed_records_total"))
            flow.send(1700)
            flow.wait_for_progress(0)
            assert first.metric("records_total") + second.metric("records_total") == 4000
    flow.check(model)


def test_an_open_transaction_does_not_hide_later_snapshots(broker, model):
    flow = Flow(broker, partitions=1)
    topic = broker.topic(name=f"{flow.group}.state", config={"cleanup.policy": "compact"})
    dead = broker.producer({"transactional.id": flow.topic, "transaction.timeout.ms": 600_000})
    dead.init_transactions()
    dead.begin_transaction()
    dead.produce(topic, b"half a snapshot", b"other")
    dead.flush()
    for count in 2300, 1700:
        flow.send(count)
        run_to_end(flow, model, exactly_once=True)
    dead.abort_transaction()
    flow.check(model)


def test_offsets_reset_to_the_start_give_the_same_verdicts_again(broker, model):
    flow = Flow(broker, partitions=1)
    flow.send(2000)
    run_to_end(flow, model)
    with closing(Consumer(broker.config | {"group.id": flow.group})) as resetter:
        resetter.commit(offsets=[TopicPartition(flow.topic, 0, 0)], asynchronous=False)
    run_to_end(flow, model)
    for due, lost, wrong, repeated in flow.compare(model).values():
        assert (lost, wrong, repeated) == (0, 0, due)


def test_groups_can_share_the_state_topic(broker, flow, model):
    shared = {"state_topic": f"{flow.topic}.state"}
    other = {name: f"{flow.topic}.{name}-2" for name in ("alerts_topic", "incidents_topic")}
    flow.send(2300)
    run_to_end(flow, model, **shared)
    flow.send(1700)
    run_to_end(flow, model, group=f"{flow.group}-2", **shared, **other)
    run_to_end(flow, model, **shared)
    flow.check(model, repeats=True)  # Both groups write the dead letters.
