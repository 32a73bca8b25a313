"""Records as named columns of raw values: what every source of input produces."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import TypeAlias

import numpy as np

from outlane.arrays import Flags, Floats, Ints
from outlane.fields.columns import Cells, Column, coalesce, stack
from outlane.fields.source import Reject, Source


class Kind(Enum):
    """What a field is wanted as. TEXT must keep its spelling: 007 is not 7."""

    NUMBER = auto()
    TEXT = auto()
    TIME = auto()


# The input fields to read, numbers first and in the model's order. None reads all, for training.
Wanted: TypeAlias = Mapping[str, Kind] | None


@dataclass
class Table:
    """Consecutive records of one source, before any input rule.

    Columns that arrived as numbers may come together in `matrix`, named by `names`. If those are
    the wanted numbers in order, reading them costs nothing. All others are in `columns`.

    `rejects` and `skipped` account for records that are not among the rows. For records that lack
    a wanted field outright, as opposed to holding a null, `held` gives the fields they do have.
    """

    source: Source
    positions: Ints
    columns: dict[str, Column] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    matrix: Floats = field(default_factory=lambda: np.empty((0, 0)))
    rejects: list[Reject] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    held: dict[int, Collection[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def header(self) -> list[str]:
        return list(dict.fromkeys([*self.names, *self.columns]))

    def column(self, name: str) -> Column:
        """A column by name; all missing if there is none."""
        if name in self.columns:
            return self.columns[name]
        if name in self._places:
            return self.matrix[:, self._places[name]]
        return np.full(len(self), np.nan)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def take(self, rows: Ints | Flags) -> "Table":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(
            self,
            positions=self.positions[rows],
            columns={n: c.compact() if isinstance(c, Cells) else c for n, c in columns.items()},
            matrix=self.matrix[rows] if self.names else self.matrix,
        )

    def renamed(self, new_names: Mapping[str, str]) -> "Table":
        """A record that has no value under the old name keeps any that it has under the new."""
        if not new_names:
            return self
        columns: dict[str, Column] = {}
        for old in sorted(self.header, key=lambda name: name not in new_names):
            new, column = new_names.get(old, old), self.column(old)
            columns[new] = coalesce(columns[new], column) if new in columns else column
        held = {at: {new_names.get(n, n) for n in names} for at, names in self.held.items()}
        ordered = {new: columns[new] for new in (new_names.get(n, n) for n in self.header)}
        return replace(self, columns=ordered, names=(), held=dict(held))

    @classmethod
    def concat(cls, parts: Sequence["Table"]) -> "Table":
        """The rows of all parts, top to bottom, under the first part's source."""
        first = parts[0]
        table = cls(first.source, np.concatenate([part.positions for part in parts]))
        if first.names and all(part.names == first.names for part in parts):
            table.names, table.matrix = first.names, np.concatenate([p.matrix for p in parts])
        for name in dict.fromkeys(name for part in parts for name in part.header):
            if name not in table._places:
                table.columns[name] = stack([part.column(name) for part in parts])
        for part in parts:
            table.rejects += part.rejects
            table.skipped += part.skipped
            table.held |= part.held
        return table

    @classmethod
    def merge(cls, parts: Sequence["Table"]) -> "Table":
        """The rows of all parts in the order of their positions."""
        table = cls.concat(parts)
        return table.take(np.argsort(table.positions, kind="stable"))
