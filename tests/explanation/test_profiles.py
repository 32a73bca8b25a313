import numpy as np
import pytest

from outlane.arrays import MISSING
from outlane.explanation.profiles import fit_profiles

NUMBERS = np.array([[1, 5], [2, 5], [3, 5], [10, 5], [20, np.nan], [2, 5.0]])
CODES = np.array([[0], [0], [1], [1], [1], [MISSING]], np.int32)


def test_a_worked_example():
    profiles = fit_profiles(NUMBERS, CODES, np.array([0, 0, 0, 1, 1, 1]))
    # Two of the second cluster's three rows lie above 6, halfway between the medians.
    assert profiles.contrast.tolist() == [
        pytest.approx([-2 / 3, 0, 2 / 3]),
        pytest.approx([2 / 3, 0, 1 / 3]),
    ]
    assert profiles.typical.tolist() == [[2, 5, 0], [10, 5, 1]]
    assert profiles.elsewhere.tolist() == [[10, 5, 0], [2, 5, pytest.approx(1 / 3)]]


def test_nothing_sets_a_lone_cluster_apart():
    assert not fit_profiles(NUMBERS, CODES, np.zeros(6, np.int64)).contrast.any()
