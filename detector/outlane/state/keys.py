"""A bounded table from keys to slots. Whatever a stream holds for a key is a row at its slot."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Flags, Ints, with_room
from outlane.fields.columns import Cells
from outlane.native.compiled import bind, kernel, step
from outlane.rows import NO_KEY, Call, Rows, Stage, items_of
from outlane.state.state import Kept, State
from outlane.storage.plain import Stored

# A shortcut is bound to arrays with room for this many new keys.
RESERVE = 1024

_NEXT, _USED = range(2)  # A slot's links. _NEXT chains the slots of one bucket.
_HELD, _HAND, _EVICTIONS = range(3)
_COLUMNS = {"digest": Kept(np.int64, portable=True), "text": Kept(object, portable=True)}


class SavedKeys(Stored, frozen=True):
    used: NDArray[np.uint8]  # a bit for each slot
    hand: int
    evictions: int


class KeyTable(Stage):
    """Gives each row the slot of its key, which it finds by a 64-bit digest.

    It holds at most `limit` keys. A full table evicts by the clock rule: a hand goes round the
    slots, and takes the first whose key has not returned since the hand last passed. A flood of
    one-off keys thus displaces its own kind before it displaces a regular.
    """

    def __init__(self, state: State, limit: int) -> None:
        self._state, self._limit = state, limit
        self._kept = state.keyed("keys", _COLUMNS)
        dropped = max(state.end - 1 - limit, 0)
        state.end -= dropped
        self._links, self._buckets = np.zeros((state.end, 2), np.int64), np.zeros(0, np.int64)
        self._totals = np.array([state.end - 1, 0, 0])
        if (saved := state.unkeyed("keys", SavedKeys, self._save)) and state.same_keys:
            self._links[:, _USED] = np.unpackbits(saved.used, count=state.end)
            self._totals[_HAND:] = np.clip(saved.hand, 0, self.held), saved.evictions + dropped
        self._kept["text"][NO_KEY] = ""
        self._named = self._kept["text"].astype(np.bool_)

    @property
    def held(self) -> int:
        return self._state.end - 1

    @property
    def evictions(self) -> int:
        return int(self._totals[_EVICTIONS])

    def texts(self) -> list[str]:
        """The keys that are held. One from state of format 1 is empty until it returns."""
        return self._kept["text"][1 : self._state.end].tolist()

    def advance(self, rows: Rows) -> None:
        """Without `learn`, an unknown key is `new` at the slot NO_KEY."""
        assert rows.keys is not None
        table = *self._table(len(rows)), self._limit * rows.learn
        rows.digests = digests_of(rows.keys)
        _place_all(rows.digests, *table, rows.slots, rows.new)
        if rows.learn:
            self._record(rows, rows.keys)

    def shortcut(self, row: Rows) -> list[Call]:
        """It serves only until `RESERVE` more keys have come."""
        assert row.keys is not None
        keys, digests, new = row.keys, row.digests, items_of(row.new)
        table = *self._table(RESERVE), self._limit * row.learn
        place, digest = bind(_place_all, digests, *table, row.slots, row.new), items_of(digests)

        def find() -> None:
            digest[0] = _digest_of(keys.values[0])
            place()
            if new[0] and row.learn:
                self._record(row, keys)

        return [find]

    def _table(self, more: int) -> tuple[Ints, Ints, Ints, Ints]:
        """What `_place_all` works on, with room for so many more keys."""
        end = min(self.held + more, self._limit) + 1
        self._state.make_room(end)
        self._links, self._named = with_room(self._links, end), with_room(self._named, end)
        if len(self._buckets) < end:
            self._buckets = np.zeros(2 << end.bit_length(), np.int64)
            _chain(self._kept["digest"], self._links, self._buckets, self.held)
        return self._kept["digest"], self._links, self._buckets, self._totals

    def _record(self, rows: Rows, keys: Cells) -> None:
        self._state.end = int(self._totals[_HELD]) + 1
        self._state.changed[rows.slots] = True
        if len(fresh := np.flatnonzero(rows.new | ~self._named[rows.slots])):
            slots = rows.slots[fresh]
            self._kept["text"][slots] = [text or "" for text in keys[fresh].tolist()]
            self._named[slots] = True

    def _save(self) -> SavedKeys:
        used = np.packbits(self._links[: self._state.end, _USED])
        return SavedKeys(used, int(self._totals[_HAND]), self.evictions)


@lru_cache(16_384)
def _digest_of(key: str | None) -> int:
    return int(digests_of(Cells.repeat(key, 1))[0])


def digests_of(keys: Cells) -> Ints:
    """For each record. A missing key's is 0."""
    if len(keys.values) > len(keys):
        keys = keys.compact()
    texts = [text or "" for text in keys.values] if None in keys.values else keys.values
    letters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    return _digest(letters, np.fromiter(map(len, texts), np.int64, len(texts)))[keys.index]


@kernel
def _digest(letters: NDArray[np.uint32], lengths: Ints) -> Ints:
    # Python's own hash differs from one process to the next.
    digests = np.empty(len(lengths), np.int64)
    start = 0
    for k, length in enumerate(lengths):
        digest = length << 32
        for i in range(start, start + length):
            digest = (digest ^ letters[i]) * 0x2545F4914F6CDD1D
            digest ^= (digest >> 29) & 0x7FFFFFFFF
        digests[k] = digest
        start += length
    return digests


@kernel
def _chain(digests: Ints, links: Ints, buckets: Ints, held: int) -> None:
    for slot in range(1, held + 1):
        bucket = digests[slot] & (len(buckets) - 1)
        links[slot, _NEXT], buckets[bucket] = buckets[bucket], slot


@kernel
def _place_all(
    wanted: Ints,
    digests: Ints,
    links: Ints,
    buckets: Ints,
    totals: Ints,
    limit: int,
    found: Ints,
    new: Flags,
) -> None:
    """Each key's slot, and whether it has just taken it. With a limit of 0, only look."""
    for i, digest in enumerate(wanted):
        bucket = digest & (len(buckets) - 1)
        slot = buckets[bucket]
        while slot and digests[slot] != digest:
            slot = links[slot, _NEXT]
        new[i] = slot == 0 and digest != 0
        if limit and slot:
            links[slot, _USED] = 1
        elif limit and new[i]:
            if totals[_HELD] < limit:
                slot = totals[_HELD] = totals[_HELD] + 1
            else:
                slot = _evict(digests, links, buckets, totals)
            digests[slot] = digest
            links[slot, _NEXT], buckets[bucket] = buckets[bucket], slot
        found[i] = slot


@step
def _evict(digests: Ints, links: Ints, buckets: Ints, totals: Ints) -> int:
    slot = totals[_HAND] % totals[_HELD] + 1
    while links[slot, _USED]:
        links[slot, _USED] = 0
        slot = slot % totals[_HELD] + 1
    totals[_HAND] = slot
    totals[_EVICTIONS] += 1
    bucket = digests[slot] & (len(buckets) - 1)
    before = buckets[bucket]
    if before == slot:
        buckets[bucket] = links[slot, _NEXT]
    else:
        while links[before, _NEXT] != slot:
            before = links[before, _NEXT]
        links[before, _NEXT] = links[slot, _NEXT]
    return slot
