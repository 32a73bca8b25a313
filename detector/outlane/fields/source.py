"""Where records came from, and why some of them could not be read."""

from enum import StrEnum
from typing import NamedTuple

import msgspec


class Source(msgspec.Struct, frozen=True):
    """A file, a partition of a topic or, with neither, the caller's own frame.

    A record's position in it is its Kafka offset or its row, counting data rows from 0.
    """

    file: str | None = None
    topic: str | None = None
    partition: int = 0

    @property
    def name(self) -> str:
        return f"{self.topic}:{self.partition}" if self.topic else self.file or "row"

    def id(self, position: int) -> str:
        return f"{self.name}:{position}"

    def locate(self, position: int) -> dict[str, str | int]:
        """The `source` of an alert."""
        if self.topic:
            return {"topic": self.topic, "partition": self.partition, "offset": position}
        return {"file": self.file, "row": position} if self.file else {"row": position}

    def describe(self, position: int) -> str:
        if self.topic:
            return f"{self.topic}, partition {self.partition}, offset {position}"
        return f"{self.file}, row {position}" if self.file else f"row {position}"


class Reason(StrEnum):
    """Why a record was rejected. A closed set, so that it can label a metric."""

    BROKEN = "broken"
    NOT_AN_OBJECT = "not_an_object"
    TOO_DEEP = "too_deep"
    TOO_LARGE = "too_large"
    LACKS_FIELDS = "lacks_fields"
    NOT_A_NUMBER = "not_a_number"
    NOT_A_TIME = "not_a_time"


class Reject(NamedTuple):
    """A record that becomes a dead letter. `detail` is a clause that names the field, if any."""

    position: int
    reason: Reason
    detail: str

    def describe(self, source: Source) -> str:
        return f"{source.describe(self.position)}: {self.detail}"
