import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from outlane import InputError
from outlane.bayes.search_codes import code_size, search_code


def scan(length, distance):
    """The search as published: try every integer against every word kept."""
    kept = []
    for word in range(2**length):
        if all((word ^ other).bit_count() >= distance for other in kept):
            kept.append(word)
    return kept


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 256), st.integers(1, 12))
@example(256, 12)
def test_every_code_keeps_its_minimum_distance(classes, distance):
    code = search_code(classes, distance)
    assert len(code) == classes
    assert pdist(code, "cityblock").min() == distance
    assert code[-1, 0]  # No longer than its largest word.


@pytest.mark.parametrize(
    ("length", "distance"), [(6, 1), (8, 2), (11, 3), (12, 4), (14, 5), (15, 7), (17, 9)]
)
def test_the_words_are_those_of_a_plain_scan(length, distance):
    words = scan(length, distance)
    assert code_size(length, distance) == len(words)
    code = search_code(len(words), distance)
    assert (code @ 2 ** np.arange(code.shape[1])[::-1]).tolist() == words


def test_the_table_holds_the_hamming_and_golay_codes():
    assert [code_size(*key) for key in [(7, 3), (8, 4), (15, 3), (24, 8)]] == [16, 16, 2048, 4096]
    assert code_size(3, 5) == 1


@pytest.mark.parametrize(("classes", "distance"), [(0, 3), (257, 3), (4, 0), (4, 13), (4, 2.5)])
def test_a_search_past_the_limits_is_refused(classes, distance):
    with pytest.raises(InputError, match="whole number from 1"):
        search_code(classes, distance)
