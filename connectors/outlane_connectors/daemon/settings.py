"""Which topics the daemon reads and writes, and how."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from outlane.errors import InputError

EARLIEST, LATEST = "earliest", "latest"


class Topics(NamedTuple):
    input: str
    alerts: str
    dead_letters: str
    incidents: str
    state: str


@dataclass(frozen=True, kw_only=True)
class DaemonSettings:
    """What to read, where to publish, and where to be watched.

    Parameters
    ----------
    topic
        The topic to watch.
    group
        The consumer group: outlane.TOPIC unless given. Each model on a topic needs its own.
    from_
        Where a new group starts: earliest, latest or a time such as 2026-12-01T08:00 (UTC unless
        it has a zone). A group with committed offsets goes on from those.
    exit_at_end
        Work through the records that are there now, commit and exit.
    exactly_once
        Publish and commit in transactions, so that a read_committed reader sees no repeat.
    alerts_topic
        TOPIC.alerts unless given.
    dead_letters_topic
        TOPIC.dead-letters unless given.
    incidents_topic
        TOPIC.incidents unless given.
    state_topic
        GROUP.state unless given.
    snapshot_seconds
        Time between snapshots of a partition's state. A new owner replays at most this much.
    stall_seconds
        Time without progress after which the health check fails.
    metrics_host
        The address for metrics and health. Give 0.0.0.0 to serve other machines.
    metrics_port
        Their port: the first that is free from 9464 on, unless given. With 0, any.
    """

    topic: str
    group: str | None = None
    from_: str = EARLIEST
    exit_at_end: bool = False
    exactly_once: bool = False
    alerts_topic: str | None = None
    dead_letters_topic: str | None = None
    incidents_topic: str | None = None
    state_topic: str | None = None
    snapshot_seconds: float = 30.0
    stall_seconds: float = 60.0
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None

    def __post_init__(self) -> None:
        if not self.topic:
            raise InputError("--topic is empty; give the name of the topic to watch.")
        for name in self.topics:
            if self.topics.count(name) > 1:
                raise InputError(f"The topic {name} would serve two purposes; give each its own.")
        if not (self.snapshot_seconds > 0 and self.stall_seconds > 0):
            raise InputError("--snapshot-seconds and --stall-seconds must be above 0.")
        if not 0 <= (self.metrics_port or 0) < 2**16:
            raise InputError("--metrics-port must be from 0 to 65535.")
        self.start_time()

    @property
    def group_name(self) -> str:
        return self.group or f"outlane.{self.topic}"

    @property
    def topics(self) -> Topics:
        return Topics(
            self.topic,
            self.alerts_topic or f"{self.topic}.alerts",
            self.dead_letters_topic or f"{self.topic}.dead-letters",
            self.incidents_topic or f"{self.topic}.incidents",
            self.state_topic or f"{self.group_name}.state",
        )

    def start_time(self) -> int | None:
        """`from_` in milliseconds since 1970, if it is a time."""
        if self.from_ in (EARLIEST, LATEST):
            return None
        try:
            moment = datetime.fromisoformat(self.from_)
        except ValueError:
            raise InputError(
                f"--from takes earliest, latest or a time such as 2026-12-01T08:00, "
                f"not {self.from_!r}."
            ) from None
        return max(round(1000 * moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()), 0)
