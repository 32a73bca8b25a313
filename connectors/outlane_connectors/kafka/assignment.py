"""What a consumer owns and how far it has read: the bookkeeping that both clients share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from outlane_connectors.kafka.client import Assigned, Column, Event, Records, Revoked


class Getters(NamedTuple):
    """How to read one of a library's messages."""

    offset: Callable[[Any], Any]
    value: Callable[[Any], bytes | None]
    key: Callable[[Any], bytes | None]
    timestamp: Callable[[Any], int]


class Assignment:
    """Holds changes of assignment until `poll` returns, and turns messages into `Records`.

    A partition has a position only from `seek` until it is revoked, and messages from outside that
    time are dropped. So neither records held across a rebalance nor the library's own idea of
    where to start can reach the caller, and a position never passes a record that did not.
    """

    def __init__(self, getters: Getters) -> None:
        self.positions: dict[int, int] = {}
        self.changes: list[Event] = []
        self._getters = getters

    def assign(self, partitions: Iterable[Any]) -> None:
        self.changes.append(Assigned(sorted(each.partition for each in partitions)))

    def revoke(self, partitions: Iterable[Any]) -> None:
        if numbers := sorted(each.partition for each in partitions):
            self.changes.append(Revoked(numbers))
        for number in numbers:
            self.positions.pop(number, None)

    def advance(self, partition: int, position: int) -> None:
        if partition in self.positions:
            self.positions[partition] = max(self.positions[partition], position)

    def deliver(self, messages: dict[int, list[Any]]) -> list[Event]:
        events, self.changes = self.changes, []
        for partition, some in messages.items():
            if partition in self.positions:
                events.append(records := self._records(partition, some))
                self.positions[partition] = int(records.offsets[-1]) + 1
        return events

    def _records(self, partition: int, messages: Sequence[Any]) -> Records:
        offset, value, key, timestamp = self._getters
        first, last = offset(messages[0]), offset(messages[-1])
        if last - first + 1 == len(messages):
            offsets = np.arange(first, last + 1, dtype=np.int64)
        else:  # Compaction and transaction markers leave gaps.
            offsets = np.fromiter(map(offset, messages), np.int64, len(messages))
        values = list(map(value, messages))
        return Records(
            partition, offsets, values, Column(messages, key), Column(messages, timestamp)
        )
