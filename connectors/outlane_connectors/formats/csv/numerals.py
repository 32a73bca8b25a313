"""Numbers as spreadsheets write them: 1,234.5 and 1.234,5 and 1 234,5.

A column's decimal mark is taken from the head of the file. Nothing is guessed: without a mark, a
value that depends on it is refused.
"""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

import polars as pl

Mark: TypeAlias = Literal["point", "comma"] | None

_SPACES = " '’\u00a0\u202f"


def _numeral(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+"
    digits = rf"(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]+)?|[{decimal}][0-9]+"
    return rf"^[-+−]?(?:{digits})(?:[eE][-+]?[0-9]+)?$"


_WITH_POINT, _WITH_COMMA = _numeral(".", ","), _numeral(",", ".")
_is_point, _is_comma = re.compile(_WITH_POINT).match, re.compile(_WITH_COMMA).match
_ADDRESS = re.compile(r"\d+\.\d+\.\d+\.\d+$")


def is_numeral(cell: str) -> bool:
    return bool(_is_point(cell) or (_is_comma(cell) and not _ADDRESS.match(cell)))


def find_marks(columns: Sequence[Sequence[str]], separator: str) -> list[Mark]:
    """Each column's own mark, or else the one on which the others agree."""
    shown = [_shown_mark(column) for column in columns]
    marks = set(shown) - {None}
    if separator == "," and "point" in marks:  # Beside points, a quoted "1,2" is a list.
        return ["point"] * len(columns)
    common = marks.pop() if len(marks) == 1 else None
    return [mark or common for mark in shown]


def doubtful(separator: str) -> str:
    """What cannot be read without a mark. Only among semicolons may 1.234 be a thousand."""
    mark = "[.,]" if separator == ";" else ","
    return rf"^[-+−]?[1-9][0-9]{{0,2}}{mark}[0-9]{{3}}$"


def respell(cells: pl.Series, mark: Mark) -> pl.Series:
    """Numerals as Python writes them, and all else as it was."""
    plain = pl.first().str.replace_all(f"[,{_SPACES}]", "")
    with_commas = (
        pl.first().str.replace_all(f"[.{_SPACES}]", "").str.replace(",", ".", literal=True)
    )
    is_point, is_comma = pl.first().str.contains(_WITH_POINT), pl.first().str.contains(_WITH_COMMA)
    if mark == "comma":
        chosen = pl.when(is_comma).then(with_commas)
    elif mark == "point":
        chosen = pl.when(is_point).then(plain)
    else:
        chosen = pl.when(is_point).then(plain).when(is_comma).then(with_commas)  # type: ignore[assignment]
    return cells.to_frame().select(chosen.otherwise(pl.first())).to_series()


def _shown_mark(column: Sequence[str]) -> Mark:
    """The mark of the first cells that can be read only one way, by majority."""
    votes = 0
    for cell in column:
        if not cell.isdigit():
            votes += bool(_is_point(cell)) - bool(_is_comma(cell))
            if abs(votes) == 5:
                break
    return "point" if votes > 0 else "comma" if votes < 0 else None
