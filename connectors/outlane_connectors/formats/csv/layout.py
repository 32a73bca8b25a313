"""What the head of a CSV shows: its separator, its header, and how it writes numbers."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from outlane.errors import InputError
from outlane.fields.records import MAX_NAMES, check_width
from outlane.fields.values import MISSING_WORDS, printable, show
from outlane_connectors.formats.csv.numerals import Mark, doubtful, find_marks, is_numeral
from outlane_connectors.formats.settings import FormatSettings
from outlane_connectors.formats.text import not_text

# In a tie the rarer character wins, since commas turn up in names and numbers.
SEPARATORS = "\t;|,"
# The header is looked for among this many rows.
TOP = 60

_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?\n')


@dataclass(frozen=True)
class Layout:
    separator: str
    lines: int  # before the first data row
    header: bytes  # as written, to know it again where files were joined
    width: int  # of a row; with trailing separators, more than there are names
    names: dict[int, str]  # by place; a column with neither a name nor values is left out
    marks: dict[int, Mark]  # for each column that may hold numbers
    may_end_in_totals: bool


class _Row(NamedTuple):
    """A row of the head that is not blank. Lines count from 1."""

    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(head: Sequence[str], settings: FormatSettings, name: str) -> Layout | None:
    """The layout of a file that starts with these lines, or None if they are all blank."""
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    if hint:
        head = ["\n", *head[1:]]
    given = settings.separator or (hint[1] if hint and hint[1].isascii() else None)
    separator = given or max(SEPARATORS, key=lambda mark: _agreement(head, mark, settings))
    rows = _parse(head, separator)
    if not rows:
        return None
    header = _header(rows[:TOP], settings.header_line)
    if header is None:
        raise InputError(
            f"Cannot find the names of the columns in {name}, which starts with "
            f"{show(head[rows[0].first_line - 1].strip())}; give --header-line N (0 if there are "
            "none) or --separator."
        )
    if any(printable(cell) != cell for cell in header.cells):
        raise not_text(name)
    check_width(len(header.cells))

    body = [row for row in rows if row.first_line > header.last_line and row.cells != header.cells]
    width = _width(header, body[:TOP])
    body = [row for row in body if len(row.cells) == width]
    columns = list(zip(*(row.cells for row in body), strict=True)) or [()] * width
    names = {
        place: cell or f"column_{place + 1}"
        for place, cell in enumerate(header.cells[:width])
        if cell or any(columns[place])
    }
    return Layout(
        separator,
        header.last_line,
        "".join(head[header.first_line - 1 : header.last_line]).encode() or b"\n",
        width,
        names,
        _marks(body, {place: columns[place] for place in names}, separator, settings, name),
        may_end_in_totals=not any(re.match("(?i)total|sum", row.cells[0]) for row in body[:-1]),
    )


def _parse(head: Sequence[str], separator: str) -> list[_Row]:
    """Up to a cell that is too long for the csv module."""
    rows, line = [], 0
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in reader:
            row = _Row(line + 1, reader.line_num, [cell.strip() for cell in cells[: MAX_NAMES + 1]])
            rows += [row] if any(row.cells) else []
            line = reader.line_num
    return rows


def _agreement(head: Sequence[str], separator: str, settings: FormatSettings) -> tuple[int, bool]:
    """How many rows this separator makes as wide as their header, if it makes two columns."""
    top = head[: TOP + (settings.header_line or 0)]
    rows = _parse(top, separator) if any(separator in line for line in top) else []
    header = _header(rows, settings.header_line) or _header(rows, 0) if rows else None
    if header is None or len(header.cells) < 2:
        return 0, separator == ","
    width = _width(header, [row for row in rows if row.first_line > header.last_line])
    return sum(len(row.cells) == width or row is header for row in rows), header.last_line > 0


def _header(rows: Sequence[_Row], line: int | None) -> _Row | None:
    """The fullest row above the data. Titles, notes and names of groups fill fewer cells."""
    if line == 0:
        return _Row(1, 0, [""] * _usual_width(rows))
    if line:
        return next((row for row in rows if row.first_line == line), None)
    width, fullest = _usual_width(rows), max(row.filled for row in rows)
    full = [
        at
        for at, row in enumerate(rows)
        if len(row.cells) >= min(width, fullest) and 2 * row.filled > min(width, fullest)
    ]
    first_data = next((at for at in full if any(map(is_numeral, rows[at].cells))), None)
    above = rows[: (full or [0])[0] + 1 if first_data is None else first_data]
    header = max(
        reversed(above[:1]) if width == 1 else above, key=lambda row: row.filled, default=None
    )
    # Pandas leaves its index unnamed.
    if header and 2 * (header.filled + (not header.cells[0])) > min(width, fullest):
        return header
    if first_data is not None and _are_names(rows[first_data], rows[first_data + 1 :]):
        return rows[first_data]
    return None


def _are_names(row: _Row, below: Sequence[_Row]) -> bool:
    """Whether a row with numbers in it is a header: years, wavelengths, or 0, 1, 2."""
    numerals = [is_numeral(cell) for cell in row.cells]
    if below and len(below[0].cells) >= len(numerals):
        for cell, numeral, *under in zip(
            row.cells, numerals, *(r.cells for r in below[:5]), strict=False
        ):
            if not numeral and cell.lower() not in MISSING_WORDS and all(map(is_numeral, under)):
                return True
    with suppress(ValueError):
        values = [float(cell) for cell, numeral in zip(row.cells, numerals, strict=True) if numeral]
        steps = {round(b - a, 6) for a, b in pairwise(values)}
        return (
            len(steps) == 1
            and steps.pop() > 0
            and (len(values) > 3 or values[0] in (0, *range(1900, 2100)))
        )
    return False


def _usual_width(rows: Sequence[_Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _width(header: _Row, body: Sequence[_Row]) -> int:
    """The header's, unless it and the rows differ only in trailing separators."""
    width = _usual_width(body)
    named = len(header.cells)
    spare = [cell for row in body if len(row.cells) == width for cell in row.cells[named:]]
    return named if not body or any(spare) or any(header.cells[width:]) else width


def _marks(
    body: Sequence[_Row],
    columns: dict[int, Sequence[str]],
    separator: str,
    settings: FormatSettings,
    name: str,
) -> dict[int, Mark]:
    numeric = {place: cells for place, cells in columns.items() if _may_be_numbers(cells[:TOP])}
    if settings.decimal:
        return dict.fromkeys(numeric, settings.decimal)
    marks = dict(zip(numeric, find_marks(list(numeric.values()), separator), strict=True))
    is_doubtful = re.compile(doubtful(separator)).match
    for place in (place for place, mark in marks.items() if mark is None):
        for row in (row for row in body if is_doubtful(row.cells[place])):
            raise InputError(f"On line {row.first_line} of {name}, {ambiguous(row.cells[place])}.")
    return marks


def ambiguous(cell: str) -> str:
    return f"{cell!r} could be a decimal or thousands; give --decimal point or --decimal comma"


def _may_be_numbers(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in MISSING_WORDS]
    return 2 * sum(map(is_numeral, present)) >= len(present)
