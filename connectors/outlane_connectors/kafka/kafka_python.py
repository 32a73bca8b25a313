"""The client interface over kafka-python, which needs no native code."""

import json
import logging
import ssl
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from operator import attrgetter
from typing import Any, NoReturn

import kafka as library
from kafka import errors as library_errors
from kafka.net.compat import KafkaNetClient

from outlane.errors import InputError, OutlaneError
from outlane_connectors.kafka import errors
from outlane_connectors.kafka.assignment import Assignment, Getters
from outlane_connectors.kafka.client import Event, Handover, Outgoing, Undelivered
from outlane_connectors.kafka.errors import Code, PassingError, RebalanceError
from outlane_connectors.kafka.settings import KafkaSettings

_KINDS = (library.KafkaConsumer, library.KafkaProducer, library.KafkaAdminClient)
_COMMON = {
    "client_id": "outlane",
    "allow_auto_create_topics": False,
    "reconnect_backoff_max_ms": 1000,
    "metrics_enabled": False,
}
_CONSUMER = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": 100,
    "fetch_max_bytes": 16 * 2**20,
    "session_timeout_ms": 10_000,
    "heartbeat_interval_ms": 1000,
}
_PRODUCER = {
    "enable_idempotence": True,
    "linger_ms": 1,
    "batch_size": 2**17,
    "delivery_timeout_ms": 60_000,
}
# The library's producer has no bound of its own.
_QUEUE_BYTES = 32 * 2**20
_BYTES_OF_A_FUTURE = 1000
_GETTERS = Getters(*map(attrgetter, Getters._fields))


class _Complaints(logging.Handler):
    """Takes over the library's log, the only place where it says why a connection failed.

    The log goes no further, since at its finer levels it prints passwords and records.
    """

    def __init__(self) -> None:
        super().__init__()
        self.recent: deque[tuple[float, str]] = deque(maxlen=100)
        log = logging.getLogger("kafka")
        log.setLevel(logging.WARNING)
        log.propagate = False
        log.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self.recent.append((time.monotonic(), record.getMessage()))

    def since(self, start: float) -> str:
        return "\n".join(text for when, text in self.recent.copy() if when >= start)


_COMPLAINTS = _Complaints()


class _Connection:
    """Opens the library's handles, and puts their errors in our words."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.timeout = settings.kafka_timeout
        self.timeout_ms = round(1000 * self.timeout)
        self.brokers = settings.brokers
        self._config = _COMMON | {
            "bootstrap_servers": settings.brokers.replace(" ", ""),
            "bootstrap_timeout_ms": self.timeout_ms,
            "max_block_ms": self.timeout_ms,
            "security_protocol": settings.security_protocol,
            "ssl_context": _tls(settings) if "SSL" in settings.security_protocol else None,
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password(),
        }
        self._options = dict(map(_typed, settings.options().items()))

    def open(self, kind: Any, config: Mapping[str, object], *topics: str) -> Any:
        """The handle, connected. One that fails to connect would leave a thread and sockets."""
        opened = []

        def network(**settings: object) -> Any:
            opened.append(KafkaNetClient(**settings))
            opened[0].cluster.set_topics(topics)
            return opened[0]

        wanted = {**self._config, **config, **self._options, "kafka_client": network}
        try:
            with self.trying(f"reach Kafka at {self.brokers}"):
                return kind(**{name: wanted[name] for name in wanted.keys() & kind.DEFAULT_CONFIG})
        except Exception as error:
            for each in opened:
                each.close()
            if isinstance(error, OutlaneError):
                raise
            raise errors.bad_settings(error) from None

    def failure(self, error: Exception, action: str) -> OutlaneError:
        if isinstance(error, library_errors.KafkaConfigurationError):
            return errors.bad_settings(error)
        if isinstance(error, library_errors.CommitFailedError):
            code = Code.REBALANCING
        elif isinstance(error, library_errors.RetriableError):
            code = Code.TIMED_OUT
        else:
            code = Code.UNKNOWN
        detail = getattr(error, "message", None) or str(error)
        return errors.failure(getattr(error, "errno", code), action, detail)

    @contextmanager
    def trying(self, action: str) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        except library_errors.KafkaError as error:
            refusal = errors.refusal(self.brokers, f"{error} {_COMPLAINTS.since(start)}")
            raise refusal or self.failure(error, action) from None


def _tls(settings: KafkaSettings) -> ssl.SSLContext:
    """Made here, because to the library a bad file would look like a broker that is away."""
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
        if settings.tls_certificate:
            password = settings.tls_key_password() or ""  # With None, OpenSSL would prompt.
            context.load_cert_chain(settings.tls_certificate, settings.tls_key, password)
    except OSError as error:
        raise errors.bad_settings(error) from None
    return context


def _typed(option: tuple[str, str]) -> tuple[str, object]:
    name, value = option[0].replace(".", "_"), option[1]
    if not any(name in kind.DEFAULT_CONFIG for kind in _KINDS):
        raise errors.bad_settings(f"kafka-python has no {option[0]}")
    with suppress(ValueError):
        return name, json.loads(value)
    return name, value


class KafkaPythonConsumer(library.AsyncConsumerRebalanceListener):  # type: ignore[misc]
    """The rebalance methods run on the library's thread, but only while ours waits in `poll`."""

    def __init__(self, link: _Connection, topic: str, group: str | None, handover: Handover):
        self._link, self._topic, self._group, self._handover = link, topic, group, handover
        self._reading = f"read the topic {topic}" + (f" in the group {group}" if group else "")
        self._assignment = Assignment(_GETTERS)
        self._joining = False
        self._handover_failure: Exception | None = None

    @cached_property
    def _handle(self) -> Any:
        # A leader that has yet to hear of the topic would assign none of its partitions.
        config = _CONSUMER | {"group_id": self._group}
        handle = self._link.open(library.KafkaConsumer, config, self._topic)
        if self._group:
            handle.subscribe([self._topic], listener=self)
        return handle

    async def on_partitions_assigned(self, partitions: set[Any]) -> None:
        for partition in partitions:
            self._handle.seek(partition, 0)  # A partition with no position makes `poll` raise.
            self._handle.pause(partition)
        self._assignment.assign(partitions)
        self._joining = False

    async def on_partitions_revoked(self, partitions: set[Any]) -> None:
        try:
            if partitions and (offsets := self._handover()):
                await self._handle.commit_async(self._offsets(offsets))
        except (library_errors.KafkaError, PassingError):
            pass  # The next owner repeats some records.
        except Exception as error:
            self._handover_failure = error
        await self.on_partitions_lost(partitions)

    async def on_partitions_lost(self, partitions: set[Any]) -> None:
        self._assignment.revoke(partitions)
        self._joining = bool(partitions)

    def poll(self, limit: int, timeout: float) -> list[Event]:
        fetched = self._fetch(limit, timeout)
        # A join that ends between two polls is thrown away, and the group starts over.
        deadline = time.monotonic() + self._link.timeout
        while self._joining and not fetched and time.monotonic() < deadline:
            fetched = self._fetch(limit, 0.05)
        if self._handover_failure:
            raise self._handover_failure
        events = self._assignment.deliver({each.partition: fetched[each] for each in fetched})
        with suppress(PassingError), self._link.trying(self._reading):
            for partition in self._assignment.positions:
                position = self._handle.position(self._named(partition), timeout_ms=0)
                self._assignment.advance(partition, position or 0)
        return events

    def _fetch(self, limit: int, timeout: float) -> dict[Any, list[Any]]:
        with suppress(PassingError, RebalanceError), self._link.trying(self._reading):
            try:
                return self._handle.poll(1000 * timeout, limit)
            except (
                library_errors.OffsetOutOfRangeError,
                library_errors.LogTruncationError,
            ) as lost:
                partition = next(iter(getattr(lost, "divergent_offsets", lost.args[0]))).partition
                position = self.position(partition)
                raise errors.LostOffsetError(self._topic, partition, position) from None
        return {}

    def _named(self, partition: int) -> Any:
        return library.TopicPartition(self._topic, partition)

    def _offsets(self, offsets: Mapping[int, int]) -> dict[Any, Any]:
        return {self._named(p): library.OffsetAndMetadata(offsets[p], "", -1) for p in offsets}

    def seek(self, partition: int, offset: int) -> None:
        if not self._group:
            self._handle.assign([self._named(partition)])
            self._assignment.positions.clear()
        self._handle.seek(self._named(partition), int(offset))
        self._handle.resume(self._named(partition))
        self._assignment.positions[partition] = offset

    def position(self, partition: int) -> int:
        return self._assignment.positions[partition]

    def watermark(self, partition: int) -> int | None:
        return self._handle.highwater(self._named(partition))

    def bounds(self, partition: int) -> tuple[int, int]:
        named, timeout = self._named(partition), self._link.timeout_ms
        with self._link.trying(self._reading):
            first = self._handle.beginning_offsets([named], timeout)[named]
            return first, self._handle.end_offsets([named], timeout)[named]

    def offset_at(self, partition: int, timestamp: int) -> int | None:
        named = self._named(partition)
        with self._link.trying(self._reading):
            found = self._handle.offsets_for_times({named: timestamp}, self._link.timeout_ms)[named]
        return found and found.offset

    def committed(self, partition: int) -> int | None:
        with self._link.trying(self._reading):
            return self._handle.committed(self._named(partition), timeout_ms=self._link.timeout_ms)

    def commit(self, offsets: Mapping[int, int]) -> None:
        with self._link.trying(f"commit offsets for the group {self._group}"):
            self._handle.commit(self._offsets(offsets), self._link.timeout_ms)

    def close(self) -> None:
        self._handover = dict
        if handle := vars(self).get("_handle"):
            with suppress(library_errors.KafkaError):
                handle.close(autocommit=False, timeout_ms=self._link.timeout_ms)


class KafkaPythonProducer:
    def __init__(self, link: _Connection) -> None:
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


class KafkaPythonClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._link = _Connection(settings)

    @cached_property
    def _admin(self) -> Any:
        return self._link.open(
            library.KafkaAdminClient, {"request_timeout_ms": self._link.timeout_ms}
        )

    @contextmanager
    def _asking(self, action: str) -> Iterator[Any]:
        try:
            with self._link.trying(action):
                yield self._admin
        except PassingError:
            self.close()  # Connecting anew waits for the cluster, and tests the credentials.
            raise

    def partitions(self, topic: str) -> int | None:
        with self._asking(f"reach Kafka at {self._link.brokers}") as admin:
            (found,) = admin.describe_topics([topic])
        if found["error_code"] not in (0, Code.NO_TOPIC):
            error = library_errors.for_code(found["error_code"])()
            raise self._link.failure(error, f"use the topic {topic}")
        return len(found["partitions"]) or None

    def create_topic(self, topic: str, partitions: int, *, compacted: bool = False) -> None:
        config = {"cleanup.policy": "compact"} if compacted else {}
        with (
            self._asking(f"create the topic {topic}") as admin,
            suppress(library_errors.TopicAlreadyExistsError),
        ):
            admin.create_topics({topic: {"num_partitions": partitions, "configs": config}})

    def consumer(
        self, topic: str, group: str | None = None, handover: Handover = dict
    ) -> KafkaPythonConsumer:
        return KafkaPythonConsumer(self._link, topic, group, handover)

    def producer(self) -> KafkaPythonProducer:
        return KafkaPythonProducer(self._link)

    def transactional_producer(self, name: str) -> NoReturn:
        raise InputError(
            "kafka-python cannot bound the time of a transaction; use --client confluent with "
            "--exactly-once."
        )

    def close(self) -> None:
        if admin := vars(self).pop("_admin", None):
            admin.close()
