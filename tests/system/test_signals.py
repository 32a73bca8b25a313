"""Daemons that are stopped, killed and paused while records flow."""

import random
import time

from outlane.stream.settings import StreamSettings
from tests.support.daemons import DaemonProcess
from tests.support.flows import Flow


def test_sighup_reloads_and_sigterm_commits_all_that_was_published(flow, model, client):
    with flow.feeding(), DaemonProcess(flow, model, client=client) as daemon:
        daemon.wait_for(lambda: daemon.metric("alerts_total"))
        daemon.send("SIGHUP")
        daemon.wait_for(lambda: daemon.metric("reloads_total", result="applied") == 1)
        daemon.terminate()
    with DaemonProcess(flow, model, "--exit-at-end", client=client) as daemon:
        assert daemon.wait() == 0
    assert flow.committed() == flow.sent
    flow.check(model)


def test_kill_9_at_random_moments(flow, model, delivery):
    rng = random.Random(0)
    with DaemonProcess(flow, model, "--snapshot-seconds=2", **delivery) as daemon:
        with flow.feeding():
            for _ in range(3):
                daemon.wait_for(lambda: daemon.metric("alerts_total"))
                time.sleep(rng.uniform(0, 2))  # The moment of the fault.
                daemon.kill()
                daemon.start()
        daemon.wait_for(lambda: flow.committed() == flow.sent)
    flow.check(model, repeats="client" in delivery)


def test_two_adapting_daemons_survive_a_kill_and_a_pause(broker, model, delivery):
    flow = Flow(broker, partitions=4)
    options = "--adapt", "--pace=300", "--snapshot-seconds=1"
    with (
        DaemonProcess(flow, model, *options, **delivery) as steady,
        DaemonProcess(flow, model, *options, **delivery) as victim,
    ):

        def share():
            victim.wait_for(lambda: len(victim.partitions()) == len(steady.partitions()) == 2)
            flow.wait_for_progress()

        with flow.feeding():
            share()
            snapshots = victim.metric("snapshots_total")
            victim.wait_for(lambda: victim.metric("snapshots_total") > snapshots)
            victim.kill()
            victim.start()
            share()
            victim.send("SIGSTOP")
            steady.wait_for(lambda: len(steady.partitions()) == 4)
            for _ in range(3):  # Each takes a checkpoint, so the poll interval passes as well.
                flow.wait_for_progress()
            victim.send("SIGCONT")
            share()
        steady.wait_for(lambda: flow.committed() == flow.sent)
        victim.wait_for(lambda: victim.passes("/healthz"))
    flow.check(model, StreamSettings(adapt=True, pace=300), repeats="client" in delivery)
