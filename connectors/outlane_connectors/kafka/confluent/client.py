"""`Client` over confluent-kafka."""

from typing import Any

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from outlane_connectors.kafka.client import COMPACTED, Handover, uncommitted
from outlane_connectors.kafka.confluent.connection import Connection
from outlane_connectors.kafka.confluent.consumer import ConfluentConsumer
from outlane_connectors.kafka.confluent.producer import ConfluentProducer, ConfluentTransactions
from outlane_connectors.kafka.errors import Code
from outlane_connectors.kafka.settings import KafkaSettings


class ConfluentClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._link = Connection(settings)
        self._admin = self._link.open(AdminClient, {})

    def partitions(self, topic: str) -> int | None:
        with self._link.trying(f"reach Kafka at {self._settings.brokers}"):
            try:
                found = self._admin.list_topics(topic, self._link.timeout).topics[topic]
            finally:
                self._admin.poll(0)  # Tells why a connection failed.
        if found.error and found.error.code() != Code.NO_TOPIC:
            raise self._link.failure(found.error, f"use the topic {topic}")
        return len(found.partitions) or None

    def create_topic(self, topic: str, partitions: int, *, compacted: bool = False) -> None:
        new = NewTopic(topic, partitions, config=COMPACTED if compacted else {})
        done = self._admin.create_topics([new], request_timeout=self._link.timeout)[topic]
        error: Any = done.exception()
        if error and error.args[0].code() != Code.TOPIC_EXISTS:
            raise self._link.failure(error.args[0], f"create the topic {topic}")

    def consumer(
        self, topic: str, group: str | None = None, handover: Handover = dict
    ) -> ConfluentConsumer:
        return ConfluentConsumer(Connection(self._settings), topic, group, handover)

    def uncommitted_reader(self, topic: str) -> ConfluentConsumer:
        return ConfluentConsumer(Connection(uncommitted(self._settings)), topic, None, dict)

    def producer(self) -> ConfluentProducer:
        return ConfluentProducer(Connection(self._settings), {"delivery.timeout.ms": 60_000})

    def transactional_producer(self, name: str) -> ConfluentTransactions:
        return ConfluentTransactions(Connection(self._settings), name)

    def close(self) -> None:
        self._admin.__exit__(None, None, None)
