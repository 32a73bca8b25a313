"""The client interface over confluent-kafka, which wraps librdkafka."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from typing import Any, TypeVar, cast

import confluent_kafka as library
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from outlane.errors import InputError, OutlaneError
from outlane_connectors.kafka import errors
from outlane_connectors.kafka.assignment import Assignment, Getters
from outlane_connectors.kafka.client import Consumer, Event, Handover, Outgoing, Undelivered
from outlane_connectors.kafka.errors import AbortedError, Code, PassingError, RebalanceError
from outlane_connectors.kafka.settings import KafkaSettings

Handle = TypeVar("Handle")

_COMMON = {
    "client.id": "outlane",
    "allow.auto.create.topics": False,
    "reconnect.backoff.max.ms": 1000,
    "socket.keepalive.enable": True,
    "socket.nagle.disable": True,
    "log_level": 2,  # What matters arrives as an error, and is put in our own words.
}
_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "enable.partition.eof": True,  # Carries the position past transaction markers.
    "check.crcs": True,
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 16_384,
    "socket.timeout.ms": 10_000,  # With the session timeout, the only bound on a commit.
}
_CLASSIC_GROUP = {"session.timeout.ms": 10_000, "heartbeat.interval.ms": 1000}
_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "linger.ms": 1,
    "queue.buffering.max.kbytes": 32_768,
    "topic.metadata.propagation.max.ms": 5000,
}
# librdkafka's own errors have codes below -1. All but these pass.
_LOCAL = {
    KafkaError._ASSIGNMENT_LOST: Code.REBALANCING,
    # It would skip a batch that it cannot read.
    KafkaError._BAD_COMPRESSION: Code.UNKNOWN,
    KafkaError._BAD_MSG: Code.UNKNOWN,
    KafkaError._NOT_IMPLEMENTED: Code.UNKNOWN,
    KafkaError._FATAL: Code.UNKNOWN,
    KafkaError._INVALID_ARG: Code.UNKNOWN,
    KafkaError._UNSUPPORTED_FEATURE: Code.UNKNOWN,
}
_GETTERS = Getters(Message.offset, Message.value, Message.key, lambda each: each.timestamp()[1])


class _Connection:
    """Opens one of the library's handles, and puts its errors in our words."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.timeout = settings.kafka_timeout
        self.options = settings.options()
        self._brokers = settings.brokers
        self._refusal: InputError | None = None
        security = {
            "security.protocol": settings.security_protocol,
            "ssl.ca.location": settings.tls_ca,
            "ssl.certificate.location": settings.tls_certificate,
            "ssl.key.location": settings.tls_key,
            "ssl.key.password": settings.tls_key_password(),
            "sasl.mechanism": settings.sasl_mechanism,
            "sasl.username": settings.sasl_username,
            "sasl.password": settings.sasl_password(),
        }
        self._security = {name: str(value) for name, value in security.items() if value}

    def open(self, kind: Callable[[Any], Handle], config: Mapping[str, object]) -> Handle:
        ours = {"bootstrap.servers": self._brokers, "error_cb": self._note}
        try:
            return kind({**_COMMON, **ours, **self._security, **config, **self.options})
        except KafkaException as error:
            raise errors.bad_settings(error.args[0].str()) from None

    def _note(self, error: KafkaError) -> None:
        self._refusal = self._refusal or errors.refusal(self._brokers, error.str())

    def check(self) -> None:
        if self._refusal:
            raise self._refusal

    def failure(self, error: KafkaError, action: str) -> OutlaneError:
        code = error.code()
        if code < Code.UNKNOWN:
            code = _LOCAL.get(code, Code.TIMED_OUT)
        return self._refusal or errors.failure(code, action, error.str())

    @contextmanager
    def trying(self, action: str) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise self.failure(error.args[0], action) from None


def _checked(partitions: list[TopicPartition]) -> list[TopicPartition]:
    """A request can succeed as a whole and still fail for one partition."""
    for partition in partitions:
        if partition.error:
            raise KafkaException(partition.error)
    return partitions


class ConfluentConsumer:
    def __init__(self, link: _Connection, topic: str, group: str | None, handover: Handover):
        self._link, self._topic, self._group, self._handover = link, topic, group, handover
        self._reading = f"read the topic {topic}" + (f" in the group {group}" if group else "")
        self._assignment = Assignment(_GETTERS)
        classic = link.options.get("group.protocol", "classic") == "classic"
        strategy = link.options.get("partition.assignment.strategy", "")
        self._eager = classic and "cooperative" not in strategy
        # The library insists on a group's name, even if it never joins.
        config = _CONSUMER | {"group.id": group or "outlane.reader"}
        self.handle = link.open(library.Consumer, config | (_CLASSIC_GROUP if classic else {}))
        if group:
            self.handle.subscribe([topic], self._on_assign, self._on_revoke, self._on_lost)

    def _on_assign(self, handle: library.Consumer, partitions: list[TopicPartition]) -> None:
        # Only a partition that has started can seek, so each idles at its end until then.
        idle = self.offsets({each.partition: library.OFFSET_END for each in partitions})
        (handle.assign if self._eager else handle.incremental_assign)(idle)
        self._assignment.assign(partitions)

    def _on_revoke(self, _: library.Consumer, partitions: list[TopicPartition]) -> None:
        with suppress(PassingError, RebalanceError):
            self.commit(self._handover())
        self._assignment.revoke(partitions)

    def _on_lost(self, _: library.Consumer, partitions: list[TopicPartition]) -> None:
        self._assignment.revoke(partitions)

    def poll(self, limit: int, timeout: float) -> list[Event]:
        with self._link.trying(self._reading):
            messages = self._fetch(limit, timeout)
        self._link.check()
        notices = list(filter(Message.error, messages))
        if notices:
            messages = [message for message in messages if message.error() is None]
        ends = dict(filter(None, map(self._read_notice, notices)))
        by_partition: dict[Any, list[Message]] = defaultdict(list)
        for partition, run in groupby(messages, Message.partition):
            by_partition[partition].extend(run)
        events = self._assignment.deliver(by_partition)
        for partition, end in ends.items():
            self._assignment.advance(partition, end)
        return events

    def _fetch(self, limit: int, timeout: float) -> list[Message]:
        # With a timeout, `consume` waits for its full number; so wait for one record only.
        messages = self.handle.consume(limit, 0)
        if messages or self._assignment.changes or (first := self.handle.poll(timeout)) is None:
            return messages
        return [first, *self.handle.consume(limit - 1, 0)]

    def _read_notice(self, notice: Any) -> tuple[int, int] | None:
        """A partition and its end, if that is what the notice tells. Raises what cannot pass."""
        error, partition = notice.error(), notice.partition()
        if error.code() == KafkaError._PARTITION_EOF:
            return partition, notice.offset()
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            if partition in self._assignment.positions:
                raise errors.LostOffsetError(self._topic, partition, self.position(partition))
        elif self._group or error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
            with suppress(PassingError, RebalanceError):
                raise self._link.failure(error, self._reading)
        return None

    def offsets(self, offsets: Mapping[int, int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, *each) for each in offsets.items()]

    def seek(self, partition: int, offset: int) -> None:
        with self._link.trying(self._reading):
            if self._group:
                self.handle.seek(TopicPartition(self._topic, partition, offset))
            else:
                self.handle.assign(self.offsets({partition: offset}))
                self._assignment.positions.clear()
        self._assignment.positions[partition] = offset

    def position(self, partition: int) -> int:
        return self._assignment.positions[partition]

    def watermark(self, partition: int) -> int | None:
        _, end = self.handle.get_watermark_offsets(
            TopicPartition(self._topic, partition), cached=True
        )
        return end if end >= 0 else None

    def bounds(self, partition: int) -> tuple[int, int]:
        # Unlike `get_watermark_offsets`, this way of asking always raises when it times out.
        first, end = (self.offset_at(partition, which) for which in (-2, -1))
        return first or 0, end or 0

    def offset_at(self, partition: int, timestamp: int) -> int | None:
        return self._ask(self.handle.offsets_for_times, partition, timestamp)

    def committed(self, partition: int) -> int | None:
        return self._ask(self.handle.committed, partition, library.OFFSET_INVALID)

    def _ask(self, request: Callable[..., Any], partition: int, value: int) -> int | None:
        with self._link.trying(self._reading):
            (answer,) = _checked(request(self.offsets({partition: value}), self._link.timeout))
        return answer.offset if answer.offset >= 0 else None

    def commit(self, offsets: Mapping[int, int]) -> None:
        if offsets:
            with self._link.trying(f"commit offsets for the group {self._group}"):
                _checked(self.handle.commit(offsets=self.offsets(offsets), asynchronous=False))

    def close(self) -> None:
        self._handover = dict
        with suppress(KafkaException):
            self.handle.close()


class ConfluentProducer:
    def __init__(self, link: _Connection, config: Mapping[str, object]) -> None:
        self._link = link
        self._config = _PRODUCER | dict(config)
        self._open()

    def _open(self) -> None:
        self._handle = self._link.open(library.Producer, self._config)
        self._failed: list[tuple[Outgoing, KafkaError]] = []

    @contextmanager
    def _trying(self, action: str) -> Iterator[None]:
        try:
            yield
        except KafkaException as exception:
            error = exception.args[0]
            failure = self._link.failure(error, action)
            if isinstance(failure, InputError) or error.retriable():
                raise failure from None
            self.abort()
            raise AbortedError(str(failure)) from None

    def send(self, message: Outgoing) -> None:
        deadline = time.monotonic() + self._link.timeout
        while not self._queue(message):
            with self._trying(f"write to the topic {message.topic}"):
                self._handle.poll(0.05)
            self._link.check()
            if time.monotonic() > deadline:
                raise PassingError("Kafka is not taking messages, and the queue is full.")

    def _queue(self, message: Outgoing) -> bool:
        topic, value, key, headers, partition = message
        report = partial(self._report, message)
        partition = -1 if partition is None else partition
        try:
            self._handle.produce(topic, value, key, partition, report, headers=[*headers])
        except BufferError:
            return False
        except KafkaException as error:
            self._failed.append((message, error.args[0]))
        return True

    def _report(self, message: Outgoing, error: KafkaError | None, _: object) -> None:
        if error:
            self._failed.append((message, error))

    def flush(self) -> list[Undelivered]:
        with self._trying("write to Kafka"):
            waiting = self._handle.flush(self._link.timeout)
        self._link.check()
        for message, error in self._failed:
            if error.code() not in errors.TOO_LARGE:
                with suppress(PassingError):
                    self._raise_for(message, error)
        if waiting:
            raise PassingError(f"Kafka has yet to acknowledge {waiting:,} messages.")
        failed, self._failed = self._failed, []
        return [Undelivered(message, error.code() in errors.TOO_LARGE) for message, error in failed]

    def _raise_for(self, message: Outgoing, error: KafkaError) -> None:
        failure = self._link.failure(error, f"write to the topic {message.topic}")
        if error.code() == KafkaError._FATAL:  # The producer has lost count of its messages.
            self.abort()
            raise AbortedError(str(failure))
        raise failure

    def abort(self) -> None:
        self.close()
        self._open()

    def close(self) -> None:
        with suppress(KafkaException):
            self._handle.purge()
            self._handle.flush(0)


class ConfluentTransactions(ConfluentProducer):
    def __init__(self, link: _Connection, name: str) -> None:
        super().__init__(link, {"transactional.id": name, "transaction.timeout.ms": 10_000})

    def _open(self) -> None:
        super()._open()
        self._registered = self._begun = self._committing = False

    def _begin(self) -> None:
        with self._trying("begin a transaction"):
            if not self._registered:
                self._handle.init_transactions(self._link.timeout)
                self._registered = True
            self._handle.begin_transaction()
        self._begun = True

    def send(self, message: Outgoing) -> None:
        if not self._begun:
            self._begin()
        super().send(message)

    def commit(self, consumer: Consumer, offsets: Mapping[int, int]) -> None:
        source = cast(ConfluentConsumer, consumer)
        if not self._begun:
            self._begin()
        if not self._committing and self.flush():
            self.abort()
            raise AbortedError("Cannot commit a transaction that lacks some of its messages.")
        with self._trying("commit a transaction"):
            if offsets and not self._committing:
                group = source.handle.consumer_group_metadata()
                positions = source.offsets(offsets)
                self._handle.send_offsets_to_transaction(positions, group, self._link.timeout)
            self._committing = True  # After a timeout, only this same call may follow.
            self._handle.commit_transaction(self._link.timeout)
        self._begun = self._committing = False

    def close(self) -> None:
        if self._begun:  # If this fails, the broker aborts it at its timeout.
            with suppress(KafkaException):
                self._handle.abort_transaction(self._link.timeout)
        super().close()


class ConfluentClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._link = _Connection(settings)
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
        new = NewTopic(topic, partitions, config={"cleanup.policy": "compact"} if compacted else {})
        done = self._admin.create_topics([new], request_timeout=self._link.timeout)[topic]
        error: Any = done.exception()
        if error and error.args[0].code() != Code.TOPIC_EXISTS:
            raise self._link.failure(error.args[0], f"create the topic {topic}")

    def consumer(
        self, topic: str, group: str | None = None, handover: Handover = dict
    ) -> ConfluentConsumer:
        return ConfluentConsumer(_Connection(self._settings), topic, group, handover)

    def producer(self) -> ConfluentProducer:
        return ConfluentProducer(_Connection(self._settings), {"delivery.timeout.ms": 60_000})

    def transactional_producer(self, name: str) -> ConfluentTransactions:
        return ConfluentTransactions(_Connection(self._settings), name)

    def close(self) -> None:
        self._admin.__exit__(None, None, None)
