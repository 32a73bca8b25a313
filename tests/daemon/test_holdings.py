import threading
import time
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from outlane_connectors.daemon import holdings
from outlane_connectors.daemon.serving import Serving
from outlane_connectors.kafka.confluent.consumer import ConfluentConsumer
from outlane_connectors.kafka.errors import LostOffsetError
from tests.support.daemons import PATIENCE, QUICK_GROUP, DaemonThread, run_to_end
from tests.support.flows import Flow


def come_and_go(flow, model, **options):
    """A second daemon joins and leaves while records flow."""
    with DaemonThread(flow, model, **options) as first:
        with flow.feeding():
            flow.wait_for_progress()
            with DaemonThread(flow, model, **options) as second:
                second.wait_for(lambda: len(second.partitions()) == len(first.partitions()) == 2)
                flow.wait_for_progress()
                assert second.metric("records_total") > 0
            first.wait_for(lambda: len(first.partitions()) == 4)
        flow.wait_for_progress(0)


def test_rebalances_lose_nothing_and_repeat_nothing(broker, model, delivery):
    flow = Flow(broker, partitions=4)
    come_and_go(flow, model, **delivery)
    flow.check(model)


@pytest.mark.parametrize(
    "option", ["partition.assignment.strategy=cooperative-sticky", "group.protocol=consumer"]
)
def test_incremental_rebalances(broker, model, option):
    flow = Flow(broker, partitions=4)
    come_and_go(flow, model, kafka={"kafka_option": (option,)}, exactly_once=True)
    flow.check(model)


def test_a_loop_stuck_past_its_poll_interval_is_evicted_and_returns(
    flow, model, delivery, monkeypatch
):
    """Unlike a paused process, it goes on heartbeating, and wakes with a batch in hand."""
    decode, trap, release = Serving.decode, threading.Event(), threading.Event()

    def decode_or_hang(*arguments):
        if trap.is_set():
            trap.clear()
            release.wait(PATIENCE)
        return decode(*arguments)

    monkeypatch.setattr(Serving, "decode", decode_or_hang)
    options = {"kafka": {"kafka_option": QUICK_GROUP}, **delivery}
    with DaemonThread(flow, model, stall_seconds=3, **options) as stuck, flow.feeding():
        flow.wait_for_progress()
        trap.set()
        stuck.wait_for(lambda: not trap.is_set() and not stuck.passes("/livez"))
        assert stuck.metric("healthy") == 0
        with DaemonThread(flow, model, **options) as other:
            other.wait_for(lambda: len(other.partitions()) == 2)
            flow.wait_for_progress()
            release.set()
            other.wait_for(lambda: len(other.partitions()) == 1 and stuck.passes("/healthz"))
            flow.wait_for_progress()
    run_to_end(flow, model, **delivery)
    flow.check(model, repeats="client" in delivery)


def test_a_consumer_that_silently_stops_fetching_is_not_healthy(broker, model, monkeypatch):
    monkeypatch.setattr(holdings, "_IDLE_CALLS", 2)
    flow, deaf = Flow(broker, partitions=1), threading.Event()

    def hear_nothing(*_):
        deaf.set()
        time.sleep(0.05)
        return []

    with DaemonThread(flow, model, stall_seconds=3) as daemon:
        daemon.wait_for(lambda: daemon.passes("/healthz"))
        with monkeypatch.context() as patch:
            patch.setattr(ConfluentConsumer, "watermark", lambda *_: 0)
            patch.setattr(ConfluentConsumer, "poll", hear_nothing)
            deaf.wait(PATIENCE)
            flow.send(10)
            daemon.wait_for(lambda: "no progress" in daemon.get("/healthz")[1])
        daemon.wait_for(lambda: daemon.passes("/healthz"))


def test_a_daemon_with_no_partition_is_healthy(broker, model, client):
    flow = Flow(broker, partitions=1)
    with DaemonThread(flow, model, client) as first, DaemonThread(flow, model, client) as second:
        first.wait_for(lambda: first.passes("/readyz") and second.passes("/readyz"))
        first.wait_for(lambda: len(first.partitions()) + len(second.partitions()) == 1)


def test_an_offset_out_of_retention_ends_the_daemon_and_skips_nothing(broker, model, client):
    flow = Flow(broker, partitions=1)
    flow.send(2000)
    run_to_end(flow, model, client)
    published = flow.published("alerts")
    flow.send(2000)
    broker.trim(flow.topic, 2001)
    with pytest.raises(LostOffsetError, match=f"Offset 2000 of {flow.topic} partition 0"):
        run_to_end(flow, model, client)
    assert flow.committed() == 2000
    assert flow.published("alerts") == published


def test_an_offset_past_the_end_ends_the_daemon_too(broker, model, client):
    flow = Flow(broker, partitions=1)
    flow.send(10)
    with closing(Consumer(broker.config | {"group.id": flow.group})) as migrator:
        migrator.commit(offsets=[TopicPartition(flow.topic, 0, 500)], asynchronous=False)
    with pytest.raises(LostOffsetError, match="Offset 500"):
        run_to_end(flow, model, client)


def test_records_that_expire_once_committed_are_no_loss(broker, model, client):
    flow = Flow(broker, partitions=1)
    flow.send(500)
    run_to_end(flow, model, client)
    flow.send(300)
    broker.trim(flow.topic, 500)
    assert run_to_end(flow, model, client).metrics.total("records_total") == 300
