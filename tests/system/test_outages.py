"""A broker that goes away. One outage serves a daemon of each kind, since brokers start slowly."""

from contextlib import ExitStack

from tests.support.broker import Broker
from tests.support.daemons import DELIVERIES, DaemonThread
from tests.support.flows import Flow

KAFKA = {"kafka_timeout": 2}


def wait_until_health_is(daemons, passing):
    for daemon in daemons:
        daemon.wait_for(lambda daemon=daemon: daemon.passes("/healthz") == passing)
        assert daemon.passes("/livez")


def test_a_broker_down_at_the_start_then_restarted_then_killed(model, tmp_path):
    with Broker(tmp_path / "broker") as broker, ExitStack() as stack:
        flows = {name: Flow(broker) for name in DELIVERIES}
        broker.stop()
        daemons = [
            stack.enter_context(DaemonThread(flows[name], model, kafka=KAFKA, **delivery))
            for name, delivery in DELIVERIES.items()
        ]
        for daemon in daemons:
            daemon.wait_for(lambda daemon=daemon: broker.address in daemon.get("/healthz")[1])
        with ExitStack() as feeds:
            for flow in flows.values():
                feeds.enter_context(flow.feeding(200))
            for end in broker.stop, broker.kill:
                broker.start()
                wait_until_health_is(daemons, passing=True)
                for flow in flows.values():
                    flow.wait_for_progress()
                end()
                wait_until_health_is(daemons, passing=False)
            broker.start()
        wait_until_health_is(daemons, passing=True)
        for name, flow in flows.items():
            flow.wait_for_progress(0)
            flow.check(model, repeats=name != "exactly-once")

        # With work in hand and the broker gone for good, each must still stop when told to.
        for flow in flows.values():
            flow.send(500)
        broker.kill()
        wait_until_health_is(daemons, passing=False)
