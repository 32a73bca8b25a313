"""The data of the demos: NASA's Statlog (Shuttle) set from UCI, as river bundles it."""

from collections.abc import Hashable
from typing import NamedTuple

import msgspec
from river.datasets import Shuttle

TRAINING_ROWS = 20_000


class Split(NamedTuple):
    normal: list[dict[Hashable, int]]  # the normal ones among the first rows
    messages: list[bytes]  # each later row, as JSON
    anomalous: list[bool]  # the label of each message

    def messages_at(self, rows: range) -> list[bytes]:
        """Past the last row, the data starts over."""
        return [self.messages[row % len(self.messages)] for row in rows]

    def is_anomaly(self, row: int) -> bool:
        return self.anomalous[row % len(self.anomalous)]


def load_shuttle() -> Split:
    rows = list(Shuttle())
    early, later = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]
    return Split(
        [record for record, label in early if not label],
        [msgspec.json.encode(record) for record, _ in later],
        [bool(label) for _, label in later],
    )
