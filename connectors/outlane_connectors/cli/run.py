"""`outlane run`."""

import logging
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from outlane.stream.settings import StreamSettings
from outlane_connectors.cli.options import (
    DecisionGroup,
    DecisionOptions,
    FormatGroup,
    KafkaGroup,
    RecordGroup,
    RecordOptions,
    Several,
    StreamGroup,
)
from outlane_connectors.cli.terminal import plain
from outlane_connectors.daemon.settings import DaemonSettings
from outlane_connectors.formats.settings import FormatSettings
from outlane_connectors.kafka.settings import KafkaSettings


def run(
    model: Path,
    *,
    settings: Annotated[DaemonSettings, Parameter(name="*", group="Daemon", negative=())],
    include: Several = (),
    decisions: DecisionGroup = DecisionOptions(),
    stream: StreamGroup = StreamSettings(),
    records: RecordGroup = RecordOptions(),
    formats: FormatGroup = FormatSettings(),
    kafka: KafkaGroup = KafkaSettings(),
) -> None:
    """Watch a Kafka topic, and publish alerts, incidents and dead letters.

    SIGTERM finishes the batch and commits. SIGHUP, or a change to the model or the cost file,
    reloads both.

    Parameters
    ----------
    model
        A file from `outlane train`.
    include
        A field to copy into each alert. May be repeated.
    """
    # While the daemon starts there is nothing to commit, and its files are watched anyway.
    _on("SIGTERM", lambda: sys.exit(0))
    _on("SIGHUP", lambda: None)
    _log_to_standard_error()

    from outlane_connectors.daemon.daemon import Daemon
    from outlane_connectors.daemon.serving import Recipe

    reader = partial(records.reader, include=include)
    recipe = Recipe(model, decisions.costs, decisions.false_alarm_rate, stream, formats, reader)
    daemon = Daemon(recipe, settings, kafka)
    _on("SIGTERM", daemon.stop)
    _on("SIGINT", daemon.stop)
    _on("SIGHUP", daemon.reload)
    daemon.run()


def _on(name: str, action: Callable[[], object]) -> None:
    if hasattr(signal, name):  # Windows has no SIGHUP.
        signal.signal(getattr(signal, name), lambda *_: action())


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))


def _log_to_standard_error() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter("%(asctime)s %(levelname)s %(message)s"))
    log = logging.getLogger("outlane_connectors")
    log.handlers = [handler]
    log.setLevel(logging.INFO)
