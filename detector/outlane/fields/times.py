"""What a value means as a time: seconds since 1970, in UTC unless it names a zone."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Literal, TypeAlias

import numpy as np

from outlane.arrays import Flags, Floats
from outlane.fields.values import show, to_number

DateOrder: TypeAlias = Literal["dmy", "mdy"]

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(?:\d{4}|\d{2})(?!\d)")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{4}}[/.-]\d\d?[/.-]\d\d?(?![\d.])|\d\d?([/.-])\d\d?\1(?:\d{{4}}|\d\d)(?![\d.])|\d{{8}}T\d"
    rf"|(?:[a-z]+,? )?(?:\d\d?[ /-]{_MONTH}|{_MONTH}\.? +\d\d?)\W+\d\d|\d\d?:\d\d:\d\d",
    re.IGNORECASE,
)
_SERIAL_DAYS = (36_526, 54_789)  # the years 2000 to 2050
_EPOCH = datetime(1970, 1, 1)
_LAST_SECOND = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def to_time(value: object, order: DateOrder | None = None) -> float:
    """NaN if missing; a number keeps its unit. Raise ValueError with a clause that says why not."""
    if isinstance(value, str):
        value = _parse(value.strip(), order)
    if isinstance(value, datetime):
        return value.timestamp() if value.tzinfo else (value - _EPOCH).total_seconds()
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC).timestamp()
    try:
        return to_number(value)
    except ValueError:
        raise ValueError(f"{show(value)} is not a time") from None


def in_seconds(epochs: Floats) -> Floats:
    """Tell s, ms, µs and ns apart by size, which works from 1973 on. An absurd time is unknown."""
    size = np.abs(epochs)
    seconds = epochs / np.array([1, 1e3, 1e6, 1e9])[np.searchsorted([1e11, 1e14, 1e17], size)]
    return np.where((seconds > -1e10) & (seconds < _LAST_SECOND), seconds, math.nan)


def looks_like_days(epochs: Floats) -> Flags:
    """Spreadsheets count days from 1900. Read as seconds, their dates would fall in one morning."""
    return (epochs > _SERIAL_DAYS[0]) & (epochs < _SERIAL_DAYS[1])


def format_times(seconds: Floats) -> list[str | None]:
    """ISO 8601 in UTC, to the millisecond."""
    moments = np.rint(seconds * 1000).astype("datetime64[ms]")
    texts = np.datetime_as_string(moments, timezone="UTC").tolist()
    return [None if text == "NaT" else text for text in texts]


def looks_like_time(value: object) -> bool:
    return isinstance(value, date) or (isinstance(value, str) and bool(_DATE.match(value.strip())))


def date_order(text: str) -> DateOrder | None:
    """Which of day and month comes first, if this date shows it. Dots are a day-first habit."""
    if parts := _DAY_AND_MONTH.match(text.strip()):
        if int(parts[3]) > 12:
            return "mdy"
        if int(parts[1]) > 12 or parts[2] == ".":
            return "dmy"
    return None


def _parse(text: str, order: DateOrder | None) -> datetime | str:
    """The date that the text spells, or else the text."""
    if text[4:5] == "-":  # Most are ISO 8601, so this is kept quick.
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if not _DATE.match(text):
        return text

    if parts := _DAY_AND_MONTH.match(text):
        shown = date_order(text)
        if order and shown and order != shown:
            raise ValueError(f"{show(text)} is not in the order {order}; give --date-order {shown}")
        order = order or shown
        if not order and int(parts[1]) != int(parts[3]):
            raise ValueError(f"{show(text)} is ambiguous; give --date-order dmy or mdy")

    from dateutil import parser

    with suppress(ValueError, OverflowError):
        day_first = bool(parts) and order == "dmy"
        return parser.parse(text, default=_EPOCH, dayfirst=day_first, tzinfos=_zone)
    return text


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("a zone's abbreviation is ambiguous")
    return offset
