from datetime import timedelta

import pytest

from outlane import InputError
from outlane.durations import Pace


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        ("6h", 21_600),
        ("90 min", 5400),
        ("1.5D", 129_600),
        ("1h30m", 5400),
        (timedelta(hours=1), 3600),
    ],
)
def test_a_pace_is_a_duration(given, seconds):
    assert Pace.of(given) == (seconds, False)


@pytest.mark.parametrize("given", [3000, "3000", 3000.0])
def test_a_bare_number_counts_records(given):
    assert Pace.of(given) == (3000, True)


@pytest.mark.parametrize(
    "given", ["", "h", "6 fortnights", "-1h", "0s", "6h!", "nan", "inf", 6, None]
)
def test_anything_else_is_refused(given):
    with pytest.raises(InputError, match="give a duration such as"):
        Pace.of(given)
