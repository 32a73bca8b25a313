"""A training set of bounded size from an input of any length."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from outlane.arrays import Floats, Ints
from outlane.errors import InputError
from outlane.fields.columns import Cells, as_cells, as_texts, stack
from outlane.fields.labels import MAX_CLASSES
from outlane.fields.names import match_names
from outlane.fields.records import check_width
from outlane.fields.source import Source
from outlane.fields.table import Table

MOST_ROWS = 1_000_000
MOST_CELLS = 25_000_000
# A uniform sample would lose a fault with few labels, so this many of each are always kept.
ROWS_A_LABEL = 200


@dataclass(frozen=True)
class Sample:
    """Rows to train on, and the source of each."""

    table: Table
    sources: Cells

    @classmethod
    def of(cls, table: Table) -> "Sample":
        return cls(replace(table, rejects=[]), Cells.repeat(table.source, len(table)))

    @classmethod
    def concat(cls, parts: Sequence["Sample"]) -> "Sample":
        sources = as_cells(stack([part.sources for part in parts]))
        return cls(Table.concat([part.table for part in parts]), sources)

    def take(self, rows: Ints) -> "Sample":
        return Sample(self.table.take(rows), self.sources[rows])

    def describe(self, row: int) -> str:
        source: Source = self.sources.values[self.sources.index[row]]
        return source.describe(int(self.table.positions[row]))


def draw_sample(tables: Iterable[Table], label: str | None, latest: bool, seed: int) -> Sample:
    """Every row if they fit. Otherwise a uniform sample in its order, or the `latest` rows.

    Each row draws a rank and the lowest ranks stay, so the way the input is cut does not matter.
    """
    rng, labelled, names = np.random.default_rng(seed), Counter[str](), set[str]()
    parts: list[Sample] = []
    ranks: list[Floats] = []
    read = held = room = 0
    for table in tables:
        names.update(table.header)
        check_width(len(names))
        rank = -np.arange(read, read + len(table), 1.0) if latest else rng.random(len(table))
        for name in match_names(table.header, [label] if label else []):
            rank[_first_of_each(as_texts(table.column(name)), labelled)] = -np.inf
        parts.append(Sample.of(table))
        ranks.append(rank)
        read, held = read + len(table), held + len(table)
        room = min(MOST_ROWS, MOST_CELLS // max(len(names), 1))
        if held > 1.25 * room:
            parts, ranks = _lowest(parts, ranks, room)
            held = room
    if not parts:
        raise InputError("The data has no rows to train on.")
    return Sample.concat(_lowest(parts, ranks, room)[0] if held > room else parts)


def _lowest(
    parts: list[Sample], ranks: list[Floats], room: int
) -> tuple[list[Sample], list[Floats]]:
    """Thin each part where it stands, so that the rows are never held twice."""
    last = np.partition(np.concatenate(ranks), room - 1)[room - 1]
    for place, rank in enumerate(ranks):
        kept = np.flatnonzero(rank <= last)
        parts[place], ranks[place] = parts[place].take(kept), rank[kept]
    filled = [place for place, rank in enumerate(ranks) if len(rank)]
    return [parts[place] for place in filled], [ranks[place] for place in filled]


def _first_of_each(labels: Cells, seen: Counter[str]) -> list[int]:
    rows: list[int] = []
    for place, text in enumerate(labels.values):
        if text and seen[text] < ROWS_A_LABEL and (text in seen or len(seen) <= MAX_CLASSES):
            found = np.flatnonzero(labels.index == place)[: ROWS_A_LABEL - seen[text]]
            seen[text] += len(found)
            rows += found.tolist()
    return rows
