import time
from contextlib import closing

import msgspec
import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import ConfigResource

from outlane.stream.stream import Stream
from outlane_connectors.daemon import saves, state
from tests.support.daemons import DaemonThread, run_to_end
from tests.support.flows import Flow


def live(broker, topic, content="stream"):
    """The chunks that have not been deleted, by key."""
    values = {message.key(): message.value() for message in broker.read(topic)}
    chunks = {key: saves.decode(value) for key, value in values.items() if value}
    return {key: chunk for key, chunk in chunks.items() if chunk.content == content}


def test_the_topic_is_compacted_and_keeps_one_snapshot_a_partition(broker, flow, model, client):
    for _ in range(2):
        flow.send(500)
        run_to_end(flow, model, client)
    topic, admin = f"{flow.group}.state", broker.admin()
    (config,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
    assert config.result()["cleanup.policy"].value == "compact"
    assert sorted(key.split(b":")[2] for key in live(broker, topic)) == [b"0", b"1"]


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


@pytest.mark.parametrize("held", [0, state.HELD_BYTES])
def test_a_large_state_is_saved_as_changes_and_comes_back(broker, model, client, held, monkeypatch):
    monkeypatch.setattr(saves, "CHUNK_BYTES", 500)
    monkeypatch.setattr(state, "HELD_BYTES", held)
    flow = Flow(broker, partitions=1)
    flow.send(2300)
    with DaemonThread(flow, model, client, snapshot_seconds=0.1) as daemon:
        while not any(chunk.after for chunk in chunks_once_saved(daemon, flow)):
            flow.send(1)
    flow.send(1700)
    assert not run_to_end(flow, model, client).metrics.total("replayed_records_total")
    flow.check(model)
    assert len({chunk.snapshot for chunk in live(broker, f"{flow.group}.state").values()}) == 1


def chunks_once_saved(daemon, flow):
    def saved():
        chunks = live(flow.broker, f"{flow.group}.state").values()
        return any(chunk.offset == flow.sent and chunk.is_last for chunk in chunks) and chunks

    flow.wait_for_progress(0)
    return daemon.wait_for(saved)


def test_a_save_may_outlast_a_transaction(broker, model, monkeypatch):
    def slowly(stream, everything):
        for piece in changes(stream, everything):
            yield piece
            yield piece  # so that some chunks are sent before the pause
            time.sleep(2.5)

    changes, flow = Stream.changes, Flow(broker, partitions=1)
    monkeypatch.setattr(saves, "CHUNK_BYTES", 500)
    monkeypatch.setattr(Stream, "changes", slowly)
    flow.send(2300)
    quick = {"kafka_option": ("transaction.timeout.ms=1000",)}
    daemon = run_to_end(flow, model, kafka=quick, exactly_once=True)
    assert (daemon.metrics.total("snapshots_total"), daemon.metrics.total("rewinds_total")) == (
        2,
        0,
    )
    flow.check(model)


def test_the_first_releases_messages_are_taken_over(broker, model):
    flow = Flow(broker, partitions=1)
    flow.send(2300)
    run_to_end(flow, model, state_topic=f"{flow.topic}.first")
    chunks = sorted(live(broker, f"{flow.topic}.first").values(), key=lambda chunk: chunk.index)
    whole = b"".join(chunk.data for chunk in chunks)
    topic, halves = broker.topic(name=f"{flow.group}.state"), (whole[:99], whole[99:])
    old = {"version": 1, "snapshot": "a", "offset": 2300, "count": 2}
    writer = broker.producer()
    for index, data in enumerate(halves):
        value = msgspec.msgpack.encode(old | {"index": index, "data": data})
        writer.produce(topic, value, f"{flow.group}:{flow.topic}:0:a:{index}")
    writer.flush()
    flow.send(1700)
    run_to_end(flow, model)
    flow.check(model)
    assert {chunk.version for chunk in live(broker, topic).values()} == {2}
