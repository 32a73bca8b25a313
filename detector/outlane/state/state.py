"""All that a stream remembers, in a section for each owner.

An owner asks for columns with a row for each key, or for a place for what it holds of the stream as
a whole. The state makes room in them, saves them, and fills them from an earlier snapshot.
"""

from collections.abc import Callable, Iterator, Mapping
from sys import maxsize
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Ints, with_room
from outlane.errors import InputError
from outlane.fields.schema import Number, Schema
from outlane.state.snapshot import NAME, Section, Snapshot, damage
from outlane.storage.envelope import STATE
from outlane.storage.plain import pack, unpack

Saved = TypeVar("Saved")
# An owner's columns by name. They are replaced as they grow, so look them up for each batch.
Keyed: TypeAlias = dict[str, NDArray[Any]]

# Small beside a daemon's memory, and large beside what each piece repeats.
_PIECE_BYTES = 4 * 2**20


class Kept(NamedTuple):
    """A column of what is kept for each key. It holds numbers or flags, and starts as zeros."""

    dtype: Any = np.float64
    shape: tuple[int, ...] = ()
    portable: bool = False  # It means the same to another model, and so outlives a reload.
    by_field: bool = False  # It has that shape for each numeric field, found again by name.
    # A large column has rows only for the first slots: those that hold so many fields in all.
    cells: int | None = None


class State:
    """It takes over `saved`. Once every owner has asked for its part, call `settle`."""

    def __init__(self, schema: Schema, model: str = "", saved: Snapshot | None = None) -> None:
        self._schema, self._model, self._saved = schema, model, saved
        self._versions: dict[str, int] = {}
        self._keyed: dict[str, Keyed] = {}
        self._most: dict[tuple[str, str], int] = {}  # rows, by owner and column
        self._savers: dict[str, Callable[[], object]] = {}
        self._same_model = saved is not None and saved.model == model
        self.same_keys = saved is not None and saved.key == schema.key
        #: All slots in use are below this.
        self.end = saved.end if saved and self.same_keys else 1
        #: The slots that have changed since `changes` was last called, once it has been.
        self.changed = np.zeros(self.end, np.bool_)
        self._pieces = 0  # that `changes` has given since the last whole save

    def keyed(self, owner: str, columns: Mapping[str, Kept], version: int = 1) -> Keyed:
        section = self._section(owner, version)
        saved = section.keyed if section and self.same_keys else {}
        keyed, fields = {}, max(len(self._schema.numbers), 1)
        for name, kept in columns.items():
            most = self._most[owner, name] = maxsize if kept.cells is None else kept.cells // fields
            keyed[name] = self._column(kept, min(len(self.changed), most), saved.get(name))
        return self._keyed.setdefault(owner, keyed)

    def unkeyed(
        self,
        owner: str,
        kind: type[Saved],
        save: Callable[[], Saved],
        *,
        portable: bool = True,
        version: int = 1,
    ) -> Saved | None:
        """What `save` gave for the earlier snapshot, if anything. It is called for each new one."""
        self._savers[owner] = save
        return self._rest(self._section(owner, version), kind, portable)

    def inherited(self, owner: str, kind: type[Saved]) -> Saved | None:
        """What a migration left for the same model. It is not saved again."""
        return self._rest(self._saved.sections.get(owner) if self._saved else None, kind, False)

    def settle(self) -> None:
        """Let go of the earlier snapshot, and of the sections in it that nobody owns now."""
        self._saved = None

    def make_room(self, end: int) -> None:
        """For the slots below `end`."""
        if len(self.changed) < end:
            self.changed = with_room(self.changed, end)
            for (owner, name), most in self._most.items():
                columns = self._keyed[owner]
                columns[name] = with_room(columns[name], end, most)

    def snapshot(self) -> Snapshot:
        """Of every slot. It shares the state's memory, so use it at once."""
        return self._snapshot(slice(self.end), index=0, ends=True)

    def pieces(self) -> Iterator[bytes]:
        """A snapshot in pieces of a few megabytes. The state must stay as it is meanwhile."""
        return self._cut(np.arange(self.end), first=0)

    def changes(self, everything: bool) -> Iterator[bytes]:
        """Pieces of the slots that changed since the last call, unless that was not finished."""
        count, self._pieces = 0 if everything else self._pieces, 0
        self.changed[0] = True  # so that there is always a piece
        for piece in self._cut(
            np.flatnonzero(self.changed) if count else np.arange(self.end), count
        ):
            yield piece
            count += 1
        self.changed[:], self._pieces = False, count

    def _cut(self, slots: Ints, first: int) -> Iterator[bytes]:
        sizes = np.zeros(len(slots), np.int64)
        for keyed in self._keyed.values():
            for rows in keyed.values():
                sizes[: slots.searchsorted(len(rows))] += rows[:1].nbytes
        parts = np.split(slots, np.flatnonzero(np.diff(sizes.cumsum() // _PIECE_BYTES)) + 1)
        for index, part in enumerate(parts, first):
            yield STATE.seal(self._snapshot(part, index, part is parts[-1]))

    def _snapshot(self, slots: Ints | slice, index: int, ends: bool) -> Snapshot:
        sections = {}
        for owner, version in self._versions.items():
            columns = self._keyed.get(owner, {})
            heights = {name: min(len(rows), self.end) for name, rows in columns.items()}
            keyed = {
                name: rows[slots if isinstance(slots, slice) else slots[slots < len(rows)]]
                for name, rows in columns.items()
            }
            save = self._savers.get(owner) if ends else None
            sections[owner] = Section(version, keyed, heights, pack(save()) if save else None)
        return Snapshot(
            model=self._model,
            key=self._schema.key,
            fields=self._schema.numbers,
            end=self.end,
            slots=np.arange(self.end)[slots],
            sections=sections,
            index=index,
            ends=ends,
        )

    def _section(self, owner: str, version: int) -> Section | None:
        self._versions[owner] = version
        section = self._saved.sections.get(owner) if self._saved else None
        if section and section.version > version:
            raise InputError(
                f"{NAME} has version {section.version} of {owner!r}, and this release reads up to "
                f"{version}; upgrade Outlane."
            )
        return section if section and section.version == version else None

    def _rest(self, section: Section | None, kind: type[Saved], portable: bool) -> Saved | None:
        if not (section and section.rest and (portable or self._same_model)):
            return None
        try:
            return unpack(section.rest, kind)
        except (ValueError, RecursionError) as error:
            raise damage() from error

    def _column(self, kept: Kept, height: int, saved: NDArray[Any] | None) -> NDArray[Any]:
        fields = self._schema.numbers
        column = np.zeros((height, *[len(fields)] * kept.by_field, *kept.shape), kept.dtype)
        if self._saved is None or saved is None or not (kept.portable or self._same_model):
            return column
        before, saved = self._saved.fields, saved[:height]
        fits = saved.shape[1:] == (*[len(before)] * kept.by_field, *kept.shape)
        if not fits or saved.dtype.names != column.dtype.names:
            raise damage()
        if kept.by_field and before != fields:
            places = {_meaning(field): k for k, field in enumerate(before)}
            for j, field in enumerate(fields):
                if (k := places.get(_meaning(field))) is not None:
                    column[: len(saved), j] = saved[:, k]
        elif len(saved) < height:
            column[: len(saved)] = saved
        else:
            return np.require(saved, kept.dtype, ["C", "W"])  # so as not to hold it twice
        return column


def _meaning(field: Number) -> tuple[str, float | None, bool]:
    """What was kept for a field means nothing in other units."""
    return field.name, field.log_unit, field.counter
