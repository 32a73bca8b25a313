"""A stream's state as plain data: a named section for each owner, with named columns.

A large state is saved in pieces, each of them a snapshot of some of the slots. A later save may
hold only the slots that have changed, so restoring lays the pieces over each other in order.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from outlane.arrays import Ints, with_room
from outlane.errors import InputError
from outlane.fields.schema import Number
from outlane.storage.envelope import STATE
from outlane.storage.plain import Stored

NAME, REMEDY = "The stream's saved state", "start a new stream without it"


class Section(Stored, frozen=True):
    version: int
    keyed: dict[str, NDArray[Any]]  # rows for the snapshot's slots, or for the first of them
    heights: dict[str, int]  # how many rows each column has in all
    rest: bytes | None  # what the owner holds for the stream as a whole


class Snapshot(Stored, frozen=True, kw_only=True):
    model: str  # its id
    key: str | None  # the field that the keys came from
    fields: tuple[Number, ...]  # for the columns that have a value for each numeric field
    end: int  # All of the stream's slots are below this.
    slots: Ints
    sections: dict[str, Section]
    index: int = 0  # how many pieces it goes on top of
    ends: bool = True  # whether it is the last of its save, which alone has the sections' `rest`

    def __post_init__(self) -> None:
        for section in self.sections.values():
            due = {name: (np.sum(self.slots < h),) for name, h in section.heights.items()}
            if due != {name: rows.shape[:1] for name, rows in section.keyed.items()}:
                raise ValueError("the columns do not match the slots")
        if not 0 <= self.slots.min() <= self.slots.max() < self.end:
            raise ValueError("a slot is out of range")


def assemble(pieces: Iterable[bytes]) -> Snapshot:
    """The snapshot of every slot. Only one piece is held at a time."""
    last = None
    keyed: dict[str, dict[str, NDArray[Any]]] = {}
    for data in pieces:
        due, last = last.index + 1 if last else 0, STATE.open(data, Snapshot, NAME, REMEDY)
        if last.index not in (0, due):
            raise damage()
        keyed = keyed if last.index else {}
        for name, section in last.sections.items():
            _lay(section, last.slots, keyed.setdefault(name, {}))
    if last is None or not last.ends:
        raise damage()
    sections = {
        name: replace(section, keyed={c: keyed[name][c][:h] for c, h in section.heights.items()})
        for name, section in last.sections.items()
    }
    return replace(last, slots=np.arange(last.end), sections=sections)


def _lay(section: Section, slots: Ints, columns: dict[str, NDArray[Any]]) -> None:
    for name, rows in section.keyed.items():
        if len(rows) == section.heights[name]:  # It is all of the column, which need not be copied.
            columns[name] = rows
        else:
            own = slots[: len(rows)]
            laid = with_room(columns.get(name, rows[:0]), section.heights[name])
            columns[name] = np.require(laid, None, "W")
            columns[name][own] = rows


def damage() -> InputError:
    return InputError(f"{NAME} is damaged; {REMEDY}.")
