import math
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest

from outlane.fields.columns import Cells
from outlane.fields.times import format_times, in_seconds, to_time
from outlane.fields.values import MAX_TEXT, to_number, to_text

NOON = datetime(2026, 3, 25, 12, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("value", "number"),
    [("12.5", 12.5), (" -3e2 ", -300), ("−4", -4), (Decimal("0.5"), 0.5), (-(10**400), -math.inf)],
)
def test_numbers(value, number):
    assert to_number(value) == number


@pytest.mark.parametrize("value", [None, "", " ", "NA", "NaN", "null", "N/A", math.nan])
def test_missing_values(value):
    assert math.isnan(to_number(value))
    assert to_text(value) is None


@pytest.mark.parametrize("value", ["abc", "1_000", "1,5", "12 ms", True, b"1"])
def test_what_is_not_a_number(value):
    with pytest.raises(ValueError, match=r"not a number|could not convert"):
        to_number(value)


def test_one_category_has_many_spellings():
    assert {to_text(value) for value in (0, 0.0, "0", "0.0", " 0 ", np.float64(0))} == {"0"}
    assert to_text("007") == "007"
    assert to_text("none") == "none"


def test_long_texts_are_cut_but_stay_distinct():
    first, second = to_text("x" * 10_000 + "a"), to_text("x" * 10_000 + "b")
    assert first != second
    assert len(first) == MAX_TEXT


def test_any_text_can_be_written_back():
    assert to_text("\ud800é").encode() == "\\ud800é".encode()


def test_true_is_not_one():
    assert Cells.of([1, True, 0, False]).map(to_text).tolist() == ["1", "true", "0", "false"]


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-25T12:30:00Z",
        "2026-03-25 12:30:00",
        "2026-03-25T14:30:00+02:00",
        "2026/03/25 12:30",
        "25.03.2026 12:30",
        "25/03/2026 12:30:00",
        "3/25/26 12:30 PM",
        "25 Mar 2026 12:30",
        "25-Mar-2026 12:30",
        "March 25, 2026 12:30",
        "Wed, 25 Mar 2026 12:30:00 GMT",
        "20260325T123000Z",
    ],
)
def test_date_spellings(text):
    assert to_time(text) == NOON


def test_an_ambiguous_date_is_never_guessed():
    with pytest.raises(ValueError, match="--date-order"):
        to_time("03/04/2026")
    with pytest.raises(ValueError, match="--date-order mdy"):
        to_time("03/25/2026", "dmy")
    assert to_time("03/04/2026", "dmy") == to_time(date(2026, 4, 3))
    assert to_time("03/04/2026", "mdy") == to_time(date(2026, 3, 4))


def test_epochs_in_any_unit():
    epochs = np.array([NOON, NOON * 1e3, NOON * 1e6, NOON * 1e9, 1e308, np.inf, np.nan])
    assert format_times(in_seconds(epochs)) == ["2026-03-25T12:30:00.000Z"] * 4 + [None] * 3
