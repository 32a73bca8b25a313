"""Two daemons work through a topic while things go wrong, and their output is then checked.

    python -m benchmarks.soak [at-least-once | exactly-once] [--records N] [--faults N] [--seed N]

It starts a real broker, as the tests do. The daemons are keyed, adapt and open incidents, so one
record that is lost or read twice changes the scores after it. Each message is compared whole with
that of an undisturbed pass. The seed fixes the records and the faults, though not where they land.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks.tables import print_table
from outlane.stream.settings import StreamSettings
from tests.support import hosts
from tests.support.broker import Broker
from tests.support.daemons import DaemonProcess
from tests.support.flows import BROKEN, Flow

MODES = {
    "at-least-once": ({"client": "confluent"}, {"client": "kafka-python"}),
    "exactly-once": ({"exactly_once": True}, {"exactly_once": True}),
}
OPTIONS = ("--adapt", "--snapshot-seconds=2", "--kafka-timeout=2")
PARTITIONS = 4
FEED_SECONDS, FEED_STEPS = 3, 50
LARGE = {"message.max.bytes": 4_000_000}


@dataclass
class Scene:
    broker: Broker
    flow: Flow
    victim: DaemonProcess
    other: DaemonProcess


def kill_a_daemon(scene):
    scene.victim.kill()
    scene.victim.start()


def restart_a_daemon(scene):
    scene.victim.terminate()
    scene.victim.start()


def pause_a_daemon_past_its_eviction(scene):
    scene.victim.send("SIGSTOP")
    scene.other.wait_for(lambda: len(scene.other.partitions()) == PARTITIONS)
    time.sleep(2)  # The other moves on, and the poll interval passes.
    scene.victim.send("SIGCONT")


def restart_the_broker(scene):
    scene.broker.stop()
    scene.broker.start()


def kill_the_broker(scene):
    scene.broker.kill()
    scene.broker.start()


def send_an_oversized_dead_letter(scene):
    scene.broker.produce(scene.flow.topic, [BROKEN + bytes(2_000_000)], partition=0, config=LARGE)


def abort_a_transaction_in_the_input(scene):
    producer = scene.broker.producer({"transactional.id": "aborted", "compression.type": "zstd"})
    producer.init_transactions()
    producer.begin_transaction()
    for partition in range(PARTITIONS):
        producer.produce(scene.flow.topic, b"never to be seen", partition=partition)
    producer.flush()
    producer.abort_transaction()


WEIGHTS = {
    kill_a_daemon: 6,
    restart_a_daemon: 2,
    pause_a_daemon_past_its_eviction: 4,
    restart_the_broker: 1,
    kill_the_broker: 1,
    send_an_oversized_dead_letter: 1,
    abort_a_transaction_in_the_input: 1,
}


def feed(flow, count):
    for step in range(FEED_STEPS):
        flow.queue((count + step) // FEED_STEPS)
        time.sleep(FEED_SECONDS / FEED_STEPS)


def disturb(scene, fault, records, delay):
    """Wait until both daemons are at work, so that each fault lands among moving records."""
    for daemon in scene.victim, scene.other:
        daemon.wait_for(lambda d=daemon: d.passes("/healthz") and len(d.partitions()) == 2)
    feeder = threading.Thread(target=feed, args=(scene.flow, records))
    feeder.start()
    time.sleep(delay)
    fault(scene)
    feeder.join()
    scene.flow.send()


def soak(folder, mode, records, faults, rng):
    model = folder / "hosts.model"
    hosts.keyed().save(model)
    with Broker(folder / "broker") as broker:
        flow = Flow(broker, PARTITIONS, rng.randrange(2**32), {"max.message.bytes": 4_000_000})
        with (
            DaemonProcess(flow, model, *OPTIONS, **MODES[mode][0]) as first,
            DaemonProcess(flow, model, *OPTIONS, **MODES[mode][1]) as second,
        ):
            for done, fault in enumerate(faults):
                print(f"{time.strftime('%X')} {mode} {done + 1}: {name(fault)}", file=sys.stderr)
                scene = Scene(broker, flow, *rng.sample([first, second], 2))
                share = (records + done) // len(faults)
                disturb(scene, fault, share, rng.uniform(0, FEED_SECONDS))
            first.wait_for(flow.caught_up)
        return flow.compare(model, StreamSettings(adapt=True))


def name(fault):
    return fault.__name__.replace("_", " ")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("mode", nargs="?", choices=MODES)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    faults = rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=arguments.faults)
    print_table(["Fault", "Times"], Counter(map(name, faults)).most_common())

    rows = []
    for mode in [arguments.mode] if arguments.mode else MODES:
        with tempfile.TemporaryDirectory() as folder:
            outcome = soak(Path(folder), mode, arguments.records, faults, rng)
        rows += [(mode, output, *counts) for output, counts in outcome.items()]
    print_table(["Delivery", "Output", "Due", "Lost", "Wrong", "Repeated"], rows)
    for mode, output, _, lost, wrong, repeated in rows:
        if lost or wrong or (repeated and mode == "exactly-once"):
            sys.exit(f"The {output} of the {mode} run are not those of an undisturbed pass.")


if __name__ == "__main__":
    main()
