"""What a consumer owns and how far it has read: the bookkeeping that both clients share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from outlane_connectors.kafka.client import Assigned, Column, Event, Handover, Records, Revoked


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

    def __init__(self, getters: Getters, handover: Handover) -> None:
        self.positions: dict[int, int] = {}
        self.handover = handover
        self._getters = getters
        self._revoked: set[int] = set()
        self._assigned: set[int] | None = None
        self._failure: Exception | None = None

    @property
    def changed(self) -> bool:
        return bool(self._revoked) or self._assigned is not None

    def assign(self, partitions: Iterable[Any]) -> None:
        self._assigned = {each.partition for each in partitions} | (self._assigned or set())

    def revoke(self, partitions: Iterable[Any]) -> None:
        gone = {each.partition for each in partitions}
        # The caller never hears of a partition that came and went within one poll.
        unannounced = self._assigned or set()
        self._revoked |= gone - unannounced
        self._assigned = (unannounced - gone) or None
        for number in gone:
            self.positions.pop(number, None)

    def last_offsets(self) -> Mapping[int, int]:
        """What the handover wants committed. Its failure must not break off the rebalance."""
        try:
            return self.handover() if self.positions else {}
        except Exception as error:
            self._failure = error
            return {}

    def check(self) -> None:
        """Raise what a handover raised."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def advance(self, partition: int, position: int) -> None:
        if partition in self.positions:
            self.positions[partition] = max(self.positions[partition], position)

    def deliver(self, messages: dict[int, list[Any]]) -> list[Event]:
        events: list[Event] = [Revoked(sorted(self._revoked))] if self._revoked else []
        if self._assigned is not None:
            events.append(Assigned(sorted(self._assigned)))
        self._revoked, self._assigned = set(), None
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
