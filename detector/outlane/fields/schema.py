"""The fields that a model reads, as training found them."""

import re
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from outlane.arrays import MISSING, UNSEEN, Codes, Floats
from outlane.fields.columns import Cells, as_floats
from outlane.fields.dates import DateOrder
from outlane.fields.values import fold, to_number, to_text
from outlane.storage.plain import Stored

MAX_FIELDS = 2000
MAX_VALUES = 1000  # of one category
MAX_DECIMALS = 6
_PORTS = 2**16

# As Python spells a whole number, and short enough that `to_text` would not cut it.
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,199}")
_DECIMAL = re.compile(r"[+-]?[0-9]*\.[0-9]+(?:[eE][+-]?[0-9]+)?|\+[0-9]+|[0-9]+[eE][+-]?[0-9]+")


class Number(Stored, frozen=True):
    """`required`: training always had it. `flag`: it held only 0 and 1.

    With a `log_unit`, the model sees asinh(x / unit): a logarithm that also takes zero and below.
    `gap_words` are what training found in place of a number, such as "-", and took as missing.
    A `counter` is a running total, and the model sees its rate.
    `decimals` is the most that any of its values had, if that was only a few.
    """

    name: str
    required: bool = True
    flag: bool = False
    log_unit: float | None = None
    gap_words: tuple[str, ...] = ()
    decimals: Annotated[int, Meta(ge=0, le=MAX_DECIMALS)] | None = None
    counter: bool = False

    @property
    def steps(self) -> int:
        """How many values it can take from one whole number to the next; 0 for any number."""
        return 0 if self.decimals is None else 10**self.decimals

    def read(self, value: object) -> float:
        """Raise ValueError for what is not a number. A flag may be spelled false and true."""
        if type(value) is float:
            return value
        if self.flag and (text := (to_text(value) or "").lower()) in ("false", "true"):
            return float(text == "true")
        try:
            return to_number(value)
        except ValueError:
            if (to_text(value) or "").lower() in self.gap_words:
                return np.nan
            raise


class Pool(NamedTuple):
    """Whole numbers that count as one value of a category, but for those that it names."""

    low: int
    high: int

    @property
    def name(self) -> str:
        return f"{self.low}-{self.high}"


class Category(Stored, frozen=True):
    """A value's code is its place in `values`, whatever its letter case."""

    name: str
    values: tuple[str, ...]
    required: bool = True
    pools: tuple[Pool, ...] = ()

    def code(self, value: object) -> int:
        if type(value) is str and value in self.exact_codes:
            return self.exact_codes[value]
        if (type(value) is int or type(value) is float) and abs(value) < 1e200 and not value % 1:
            return self._code_of_whole(int(value))
        if type(value) is str and _WHOLE.fullmatch(value):
            return self._code_of_whole(int(value))
        text = to_text(value)
        if text is None:
            return MISSING
        code = self.exact_codes.get(fold(text), UNSEEN)
        if code == UNSEEN and _DECIMAL.fullmatch(text):  # Training may have read 1.50 as 1.5.
            code = self.exact_codes.get(text := to_text(float(text)) or "", UNSEEN)
        if code == UNSEEN and self.pools and text.isdecimal():
            return self._code_of_whole(int(text))
        return code

    def codes(self, cells: Cells) -> Codes:
        """Each row's. Nearly every row may have a port of its own, so those go by a table."""
        ports = as_floats(cells.values) if self.pools else None
        if ports is None or ((ports < 0) | (ports >= _PORTS) | (ports > np.floor(ports))).any():
            return cells.array(self.code, np.int32)
        return self._port_codes[np.where(np.isnan(ports), -1, ports).astype(int)][cells.index]

    @cached_property
    def _port_codes(self) -> Codes:
        """And last, that of a missing value."""
        codes = np.append(np.full(_PORTS, UNSEEN), MISSING).astype(np.int32)
        for low, high, code in self._pool_codes:
            codes[:_PORTS][low : high + 1] = code
        for port, code in self._whole_codes.items():
            if 0 <= port < _PORTS:
                codes[port] = code
        return codes

    @property
    def holds_codes(self) -> bool:
        """Whether its commonest value could have been taken for an amount."""
        return bool(self.pools) or any(text.lstrip("-").isdecimal() for text in self.values[:1])

    def _code_of_whole(self, number: int) -> int:
        if (code := self._whole_codes.get(number)) is not None:
            return code
        for low, high, code in self._pool_codes:
            if low <= number <= high:
                return code
        return UNSEEN

    @cached_property
    def _whole_codes(self) -> dict[int, int]:
        return {
            int(text): code for text, code in self.exact_codes.items() if _WHOLE.fullmatch(text)
        }

    @cached_property
    def _pool_codes(self) -> list[tuple[int, int, int]]:
        return [(*pool, self.exact_codes.get(pool.name, UNSEEN)) for pool in self.pools]

    @cached_property
    def exact_codes(self) -> dict[str, int]:
        return {
            text: code for code, value in enumerate(self.values) for text in (value, fold(value))
        }


class Schema(Stored, frozen=True):
    """`columns` lists all that training had, in order. `left_out` says why some are unused."""

    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    columns: tuple[str, ...] = ()
    left_out: dict[str, str] = {}  # noqa: RUF012 (msgspec copies the default)
    key: str | None = None
    time: str | None = None
    date_order: DateOrder | None = None
    elapsed: bool = False  # whether times are seconds from some start, and not dates
    where: dict[str, str] = {}  # noqa: RUF012
    explode: str | None = None  # the path to the list whose elements are the records

    @cached_property
    def fields(self) -> tuple[Number | Category, ...]:
        return (*self.numbers, *self.categories)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(category.values) for category in self.categories)

    @cached_property
    def counters(self) -> tuple[int, ...]:
        return tuple(j for j, field in enumerate(self.numbers) if field.counter)

    @cached_property
    def log_units(self) -> dict[int, float]:
        return {j: field.log_unit for j, field in enumerate(self.numbers) if field.log_unit}

    @cached_property
    def steps(self) -> Floats:
        return np.array([field.steps for field in self.numbers], np.float64)

    def to_model_units(self, numbers: Floats) -> Floats:
        """(n, d) numbers as the model sees them. Without log fields, the same array."""
        if self.log_units:
            numbers = numbers.copy()
            for j, unit in self.log_units.items():
                with np.errstate(over="ignore"):
                    numbers[:, j] = np.arcsinh(numbers[:, j] / unit)
        return numbers

    def to_user_units(self, values: Floats, fields: np.ndarray) -> Floats:
        """The inverse, for values whose fields are given by index in an array of the same shape."""
        values = values.astype(np.float64)
        for j, unit in self.log_units.items():
            values[fields == j] = np.sinh(values[fields == j]) * unit
        return values
