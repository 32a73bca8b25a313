import numpy as np
import pytest
from scipy.spatial.distance import cdist

from outlane.arrays import MISSING, UNSEEN
from outlane.oneclass.distances import add_distances, add_lookups, table_starts


@pytest.mark.parametrize("landmarks", [1, 31, 32, 75])
def test_distances_add_up_over_the_fields_that_a_row_has(landmarks):
    points = np.random.default_rng(0).normal(size=(4, landmarks)).astype(np.float32)
    out = np.ones(landmarks, np.float32)
    add_distances(np.float32([0.5, np.nan, -2, 1]), points, out)
    expected = cdist([[0.5, -2, 1]], points[[0, 2, 3]].T, "sqeuclidean")[0]
    assert out == pytest.approx(1 + expected, rel=1e-5)


def test_each_code_has_its_own_row_of_a_table():
    starts, table = table_starts(np.array([3, 2])), np.arange(9, dtype=np.float32)[:, None]
    for codes, expected in ([UNSEEN, UNSEEN], 0 + 5), ([MISSING, 0], 1 + 7), ([2, 1], 4 + 8):
        out = np.zeros(1, np.float32)
        add_lookups(np.int32(codes), starts, table, out)
        assert out == expected
