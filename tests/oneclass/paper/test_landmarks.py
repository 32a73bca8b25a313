import numpy as np
import pytest
from scipy.spatial.distance import cdist

from outlane.arrays import MISSING, UNSEEN
from outlane.oneclass.paper.landmarks import place_landmarks


def place(rows, codes=(), sizes=()):
    rows = np.array(rows, np.float32)
    codes = np.array(codes, np.int32).reshape(len(rows), len(sizes))
    return place_landmarks(rows, codes, np.array(sizes, np.int64), len(rows))


def test_distances_are_euclidean_with_categories_one_hot():
    rng = np.random.default_rng(0)
    rows, codes = rng.normal(size=(20, 3)).astype(np.float32), rng.integers(4, size=(20, 2))
    landmarks, _ = place(rows, codes, [4, 4])
    wide = np.hstack([rows, *np.eye(4)[codes.T]])
    expected = cdist(wide, wide, "sqeuclidean")
    assert landmarks.distances(rows, codes.astype(np.int32)) == pytest.approx(expected, rel=1e-5)


def test_a_missing_number_drops_out_and_the_rest_is_scaled_up():
    landmarks, _ = place([[0, 0, 0], [1, 5, 2]])
    row = np.array([[1, np.nan, 3]], np.float32)
    assert landmarks.distances(row, np.empty((1, 0), np.int32)).tolist() == [[15, 1.5]]


def test_a_missing_category_drops_out_and_an_unseen_one_is_further_than_any():
    landmarks, _ = place(np.empty((2, 0)), [0, 1], [2])
    codes = np.array([[0], [MISSING], [UNSEEN]], np.int32)
    distances = landmarks.distances(np.empty((3, 0), np.float32), codes)
    assert distances.tolist() == [[0, 2], [0, 0], [4, 4]]


def test_a_gap_is_filled_from_the_nearest_landmark_that_has_the_field():
    nan = np.nan
    landmarks, filled = place([[-3, -7, nan], [3, 7, nan], [-2.5, nan, nan], [2.5, nan, nan]])
    assert filled.tolist() == [[-3, -7, 0], [3, 7, 0], [-2.5, -7, 0], [2.5, 7, 0]]
    assert landmarks.points.T.tolist() == filled.tolist()


def test_a_landmarks_missing_category_is_filled_likewise():
    landmarks, _ = place([[-3], [3], [2]], [0, 1, MISSING], [2])
    assert landmarks.table[-2:].tolist() == [[0, 2, 2], [2, 0, 0]]
