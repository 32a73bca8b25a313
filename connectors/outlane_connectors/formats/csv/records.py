"""Where each record of a CSV ends, and whether polars can be trusted with it.

Polars pads short rows, passes over long ones when it reads only some columns, and loses its place
at a stray quote. So it gets only regular records: RFC 4180, and as wide as the table. Any other
line is parsed alone, and is then written anew or rejected.
"""

import csv
import re
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Ints
from outlane.compiled import kernel
from outlane.fields.frames import SLICE_CELLS
from outlane.fields.source import Reject
from outlane_connectors.formats.csv.layout import TOTAL, Layout
from outlane_connectors.formats.errors import MAX_RECORD, UnreadableError, too_large
from outlane_connectors.formats.text import Block

NEWLINE, SPACE, QUOTE = b'\n "'
IRREGULAR, UNFINISHED = -1, -2

_TOTAL = re.compile(rf"{TOTAL}\W*[,;\t|]".encode())


class Chunk(NamedTuple):
    """Regular records as text, with the row and the line of each, and the rejects between them."""

    text: bytes | memoryview
    rows: Ints
    lines: Ints
    rejects: list[Reject]


class Cutter:
    """Cuts blocks of whole lines into chunks. Blank lines and repeats of the header are not rows."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._row = 0
        self._line = layout.lines + 1
        self._found = np.empty((max(SLICE_CELLS // max(layout.width, 16), 2), 4), np.int64)

    def chunks(self, blocks: Iterator[Block]) -> Iterator[Chunk]:
        rest = b""
        for block in blocks:
            rest = yield from self._cut(rest + block.data, final=False)
        yield from self._cut(rest, final=True)

    def _cut(self, data: bytes, final: bool) -> Generator[Chunk, None, bytes]:
        """Return what has to wait for more: an open quote, or what may be a row of totals."""
        layout = self._layout
        while data:
            buffer = np.frombuffer(data, np.uint8)
            count, end, lines = _scan(
                buffer, ord(layout.separator), layout.width, final, self._found
            )
            found, full = self._found[:count], count == len(self._found)
            totals = count > 0 and layout.may_end_in_totals and _TOTAL.match(data, found[-1, 0])
            if totals and (full or not final):
                found, (end, _, lines, _), totals = found[:-1], found[-1].tolist(), None
            if len(found):
                yield self._chunk(data, found, bool(totals))
            data, self._line = data[end:], self._line + lines
            if not full:
                break
        return data

    def _chunk(self, data: bytes, found: Ints, ends_in_totals: bool) -> Chunk:
        header = self._layout.header
        alike = np.flatnonzero(found[:, 1] - found[:, 0] == len(header))
        alike = alike[np.frombuffer(data, np.uint8)[found[alike, 0]] == header[0]]
        repeats = [at for at in alike.tolist() if data.startswith(header, found[at, 0])]
        starts, ends, lines, regular = (np.delete(found, repeats, axis=0) if repeats else found).T
        rows, lines = self._row + np.arange(len(starts)), self._line + lines
        self._row += len(rows)

        odd = regular == 0
        if not data.isascii() and not _is_utf8(data):
            odd |= [not _is_utf8(data[a:b]) for a, b in zip(starts, ends, strict=True)]
        odd[-1:] |= ends_in_totals
        if len(rows) and not odd.any() and np.array_equal(starts[1:], ends[:-1]):
            return Chunk(memoryview(data)[starts[0] : ends[-1]], rows, lines, [])

        records = [data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        rejects, kept = [], np.ones(len(rows), np.bool_)
        for at in np.flatnonzero(odd).tolist():
            try:
                if ends_in_totals and at == len(rows) - 1:
                    raise UnreadableError("it looks like a row of totals; remove it")
                records[at] = self._rewrite(records[at])
            except UnreadableError as error:
                detail = f"on line {lines[at]}, {error.detail}"
                rejects.append(Reject(int(rows[at]), error.reason, detail))
                records[at], kept[at] = b"", False
        return Chunk(b"".join(records), rows[kept], lines[kept], rejects)

    def _rewrite(self, line: bytes) -> bytes:
        """The line as a regular record. It may have had an inch mark, or a space before a quote."""
        separator, width = self._layout.separator, self._layout.width
        if len(line) > MAX_RECORD:
            raise too_large()
        try:
            rows = csv.reader(
                [line.decode()], delimiter=separator, skipinitialspace=True, strict=True
            )
            cells = next(rows)
        except UnicodeError:
            raise UnreadableError("it is not UTF-8; give the file's --encoding") from None
        except csv.Error:
            raise UnreadableError(
                "a quote is left open, or one inside a cell is not doubled"
            ) from None
        if len(cells) != width:
            raise UnreadableError(
                f"the table has {width:,} cells a row, but this has {len(cells):,}"
            )
        quoted = ('"' + cell.replace('"', '""') + '"' if cell else "" for cell in cells)
        return f"{separator.join(quoted)}\n".encode()


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeError:
        return False
    return True


@kernel
def _scan(
    data: NDArray[np.uint8], separator: int, width: int, final: bool, found: Ints
) -> tuple[int, int, int]:
    """Fill `found` with each record's start, end, line from 0, and whether it is regular.

    Return the number of records, bytes and lines taken. `data` ends with a line feed.
    """
    count = start = line = 0
    while start < len(data) and count < len(found):
        end, lines = _regular_end(data, start, separator, width)
        if end == UNFINISHED and not final:
            break
        regular = end > 0
        if not regular:
            end, lines = start + 1, 1
            while data[end - 1] != NEWLINE:
                end += 1
        for at in range(start, end):
            if data[at] > SPACE and data[at] != separator and data[at] != QUOTE:  # Not blank.
                found[count, 0], found[count, 1] = start, end
                found[count, 2], found[count, 3] = line, regular
                count += 1
                break
        start, line = end, line + lines
    return count, start, line


@kernel
def _regular_end(
    data: NDArray[np.uint8], start: int, separator: int, width: int
) -> tuple[int, int]:
    """Where the record ends, or else IRREGULAR or UNFINISHED, and how many lines it takes."""
    at, cells, lines = start, 1, 1
    while True:
        at, separators = _next_stop(data, at, separator)
        cells += separators
        if data[at] == NEWLINE:
            return (at + 1 if cells == width and at - start < MAX_RECORD else IRREGULAR), lines
        # A quote opens a cell, or is the second of a doubled one.
        if cells > width or (at > start and data[at - 1] != separator and data[at - 1] != QUOTE):
            return IRREGULAR, 0
        at += 1
        while at < len(data) and data[at] != QUOTE:
            lines += data[at] == NEWLINE
            at += 1
        if at - start > MAX_RECORD:
            return IRREGULAR, 0
        if at == len(data):
            return UNFINISHED, 0
        at += 1
        if data[at] != separator and data[at] != NEWLINE and data[at] != QUOTE:
            return IRREGULAR, 0


@kernel
def _next_stop(data: NDArray[np.uint8], at: int, separator: int) -> tuple[int, int]:
    """The place of the next line feed or quote, and the number of separators before it."""
    separators = 0
    place = np.uint64(at)  # Unsigned, it needs no test for counting from the end.
    while data[place] != NEWLINE and data[place] != QUOTE:
        separators += data[place] == separator
        place += np.uint64(1)
    return np.int64(place), separators
