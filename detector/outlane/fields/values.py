"""What a single value means as a number or as a category."""

import hashlib
import math
import re
import unicodedata
from datetime import timedelta
from decimal import Decimal
from numbers import Real

import numpy as np

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
# Longer text is cut, so that a key or a reason cannot make state or an alert large.
MAX_TEXT = 256

_WHOLE_DECIMAL = re.compile(r"(-?[0-9]+)\.0+")


def to_number(value: object) -> float:
    """The value as a float, NaN if it is missing. Raise ValueError if it is not a number."""
    if isinstance(value, str):
        text = value.strip().lower()
        if text in MISSING_WORDS or text == "none":
            return math.nan
        if "_" not in text:  # Python alone reads 1_2 as twelve
            return float(text.replace("−", "-"))
    elif value is None:
        return math.nan
    elif isinstance(value, timedelta):
        return value.total_seconds()
    elif isinstance(value, float | int | Decimal | Real) and not isinstance(value, bool):
        try:
            return float(value)
        except OverflowError:
            return -math.inf if value < 0 else math.inf
    raise ValueError(f"{show(value)} is not a number")


def to_text(value: object) -> str | None:
    """The value as a category, label or key; None if it is missing.

    Files and messages spell one value differently, so `1`, `1.0` and `" 1 "` all give `"1"`.
    """
    if value is None:
        return None
    text = printable((value if type(value) is str else _spell(value)).strip())
    if text.lower() in MISSING_WORDS:
        return None
    if "." in text and (whole := _WHOLE_DECIMAL.fullmatch(text)):
        text = whole[1]
    if len(text) > MAX_TEXT:
        return f"{text[: MAX_TEXT - 17]}…{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    return text


def _spell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def printable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no encoder will write back."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def fold(text: str) -> str:
    """What is left of a header, label or category when letter case and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def show(value: object) -> str:
    """The value, quoted and short, for a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:59] + "…"
