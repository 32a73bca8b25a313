"""What a user would write in place of `outlane run`.

    loops.py LOOP BROKERS TOPIC GROUP COUNT MODEL RATE

Each loop handles COUNT records at least once, publishes its alerts to GROUP.alerts, and exits.
"""

import json
import pickle
import sys
from itertools import chain, starmap
from pathlib import Path

BATCH = 10_000
TUNED = {
    "auto.offset.reset": "earliest",
    "enable.auto.commit": False,
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 10,
}


def batches(brokers, topic, group, count):
    from confluent_kafka import Consumer

    consumer = Consumer(TUNED | {"bootstrap.servers": brokers, "group.id": group})
    consumer.subscribe([topic])
    while count > 0:
        if messages := consumer.consume(BATCH, 0.01):
            yield messages
            consumer.commit()
            count -= len(messages)
    consumer.close()


def decode_only(brokers, topic, group, count, model, rate):
    """The floor: each message through a typed decoder into a matrix, and nothing more."""
    import struct

    import msgspec
    import numpy as np

    numbers, texts, nulls = model
    number = float | None if nulls else float
    fields = [(name, number) for name in numbers] + [(name, str) for name in texts]
    decode = msgspec.json.Decoder(msgspec.defstruct("Row", fields, gc=False)).decode
    pack, astuple, d = struct.Struct(f"{len(numbers)}d").pack, msgspec.structs.astuple, len(numbers)
    for messages in batches(brokers, topic, group, count):
        rows = (astuple(decode(m.value())) for m in messages if m.error() is None)
        rows = (row[:d] for row in rows) if texts else rows
        if nulls:  # which struct cannot pack
            cells = np.fromiter(chain.from_iterable(rows), float)
        else:
            cells = np.frombuffer(b"".join(starmap(pack, rows)))
        assert cells.shape == (len(messages) * d,)


def forest(brokers, topic, group, count, model, rate):
    import orjson
    from confluent_kafka import Producer

    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True, "linger.ms": 0})
    threshold = model.threshold(rate)
    for messages in batches(brokers, topic, group, count):
        scores = model.score(model.from_records([orjson.loads(m.value()) for m in messages]))
        for row in (scores > threshold).nonzero()[0].tolist():
            source = {"offset": messages[row].offset()}
            producer.produce(
                f"{group}.alerts", orjson.dumps({"source": source, "score": scores[row].item()})
            )
        producer.flush()


def river(brokers, topic, group, count, model, rate):
    from kafka import KafkaConsumer, KafkaProducer

    trees, threshold = model
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=brokers,
        group_id=group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        max_poll_records=BATCH,
    )
    producer = KafkaProducer(bootstrap_servers=brokers)
    while count > 0:
        for messages in consumer.poll(100).values():
            for message in messages:
                if (score := trees.score_one(json.loads(message.value))) > threshold:
                    alert = {"source": {"offset": message.offset}, "score": score}
                    producer.send(f"{group}.alerts", json.dumps(alert).encode())
            producer.flush()
            consumer.commit()
            count -= len(messages)
    consumer.close()
    producer.close()


def quix(brokers, topic, group, count, model, rate):
    from quixstreams import Application

    trees, threshold = model
    app = Application(
        brokers,
        consumer_group=group,
        auto_offset_reset="earliest",
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        loglevel="ERROR",
        state_dir=Path(sys.argv[-2]).with_name("quix-state"),
    )
    scores = app.dataframe(app.topic(topic)).apply(trees.score_one)
    alerts = scores.filter(lambda score: score > threshold).apply(lambda score: {"score": score})
    alerts.to_topic(app.topic(f"{group}.alerts"))
    # Quix counts what leaves each branch, so the end is found by a count of its own.
    seen = iter(range(1, count + 1))
    scores.update(lambda _: next(seen) == count and app.stop())
    app.run()


if __name__ == "__main__":
    loop, brokers, topic, group, count, path, rate = sys.argv[1:]
    model = pickle.loads(Path(path).read_bytes())
    globals()[loop](brokers, topic, group, int(count), model, float(rate))
