"""A stand-in for Kafka that needs no installing: librdkafka's mock cluster, on loopback.

It is for the demo alone. It keeps only the newest 5 MiB of a partition, has no admin calls and
no security, and only pretends to do transactions.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from outlane_connectors.kafka.settings import KafkaSettings

# With the classic protocol, the first join takes 3 s.
_OPTIONS = ("group.protocol=consumer", "fetch.wait.max.ms=10")


@contextmanager
def embedded_broker(topics: Iterable[str]) -> Iterator[KafkaSettings]:
    """Serve the topics, with four partitions each, and give the settings that reach them."""
    with Producer({"test.mock.num.brokers": 1, "log_level": 2}) as host:
        for topic in topics:
            host.list_topics(topic)  # Asking for a topic creates it.
        (broker,) = host.list_topics().brokers.values()
        yield KafkaSettings(brokers=f"{broker.host}:{broker.port}", kafka_option=_OPTIONS)
