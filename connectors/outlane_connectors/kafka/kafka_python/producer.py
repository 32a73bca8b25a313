"""`Producer` over kafka-python."""

import time
from collections import deque
from contextlib import suppress
from functools import cached_property
from typing import Any

import kafka as library
from kafka import errors as library_errors

from outlane.errors import InputError
from outlane_connectors.kafka import errors
from outlane_connectors.kafka.client import Outgoing, Undelivered
from outlane_connectors.kafka.errors import PassingError
from outlane_connectors.kafka.kafka_python.connection import Connection

_PRODUCER = {
    "enable_idempotence": True,
    "linger_ms": 1,
    "batch_size": 2**17,
    "delivery_timeout_ms": 60_000,
}
# The library's producer has no bound of its own.
_QUEUE_BYTES = 32 * 2**20
_BYTES_OF_A_FUTURE = 1000


class KafkaPythonProducer:
    def __init__(self, link: Connection) -> None:
        self._link = link
        self._sent: deque[tuple[Outgoing, Any]] = deque()
        self._queued_bytes = 0
        self._undelivered: list[Undelivered] = []
        self._missing_topics: set[str] = set()

    @cached_property
    def _handle(self) -> Any:
        return self._link.open(library.KafkaProducer, _PRODUCER)

    def send(self, message: Outgoing) -> None:
        if self._queued_bytes > _QUEUE_BYTES:
            self._settle()
        topic, value, key, headers, partition = message
        if topic in self._missing_topics:
            self._undelivered.append(Undelivered(message, too_large=False))
            return
        try:
            future = self._handle.send(topic, value, key, [*headers], partition)
        except library_errors.KafkaError as error:
            if isinstance(error, library_errors.KafkaTimeoutError):  # Each send would wait anew.
                self._missing_topics.add(topic)
            self._give_up(message, error)
        else:
            self._sent.append((message, future))
            self._queued_bytes += len(value or b"") + _BYTES_OF_A_FUTURE

    def _give_up(self, message: Outgoing, error: Exception) -> None:
        too_large = getattr(error, "errno", None) in errors.TOO_LARGE
        failure = self._link.failure(error, f"write to the topic {message.topic}")
        if isinstance(failure, InputError) or isinstance(error, library_errors.InvalidRecordError):
            raise failure from None
        self._undelivered.append(Undelivered(message, too_large))

    def _settle(self) -> None:
        deadline = time.monotonic() + self._link.timeout
        while self._sent:
            message, future = self._sent[0]
            with suppress(library_errors.KafkaError):
                future.get(max(deadline - time.monotonic(), 0))
            if not future.is_done:
                raise PassingError(f"Kafka has yet to acknowledge {len(self._sent):,} messages.")
            if future.failed():
                self._give_up(message, future.exception)
            self._sent.popleft()
        self._queued_bytes = 0

    def flush(self) -> list[Undelivered]:
        self._settle()
        undelivered, self._undelivered = self._undelivered, []
        if undelivered:  # A failed batch can leave the sequence numbers beyond repair.
            self.close()
        return undelivered

    def close(self) -> None:
        self._missing_topics.clear()
        if handle := vars(self).pop("_handle", None):
            handle.flush = lambda timeout: None  # `close` would raise if it could not flush.
            handle.close(timeout=0)
