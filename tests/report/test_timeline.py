import numpy as np
import pytest

from outlane_connectors.report.timeline import Timeline

DAY = 86400
START = 1.7e9


def timeline_of(places, depth=None, pieces=1):
    places = np.asarray(places, float)
    depth = np.ones(len(places)) if depth is None else depth
    timeline = Timeline()
    for rows in np.array_split(np.arange(len(places)), pieces):
        timeline.add(places[rows], depth[rows], depth[rows] > 3, depth[rows] > 5)
    return timeline


def test_each_slice_sums_its_records():
    depth = np.array([0, 1, 2, 4, 6, 0, 1, 1.0])
    course = timeline_of(np.arange(8), depth).course(4)
    assert (course.start, course.end, course.left.tolist()) == (0, 8, [0, 2, 4, 6])
    assert course.mean_depth.tolist() == [0.5, 3, 3, 1]
    assert course.peak_depth.tolist() == [1, 4, 6, 1]
    assert (course.alerts.tolist(), course.faults.tolist()) == ([0, 1, 1, 0], [0, 0, 1, 0])


def test_order_and_batching_change_nothing():
    rng = np.random.default_rng(0)
    times, depth = START + np.linspace(0, 7 * DAY, 50_000), rng.exponential(size=50_000)
    shuffled = rng.permutation(50_000)
    whole = timeline_of(times, depth).course(240)
    pieces = timeline_of(times[shuffled], depth[shuffled], pieces=17).course(240)
    for left, right in zip(whole, pieces, strict=True):
        np.testing.assert_allclose(left, right, rtol=1e-12)
    assert whole.end - whole.start == pytest.approx(7 * DAY, rel=1e-3)
    assert (whole.records.sum(), whole.peak_depth.max()) == (50_000, depth.max())


def test_a_stray_time_does_not_stretch_the_axis():
    course = timeline_of([0, *(START + 60 * np.arange(1440)), np.nan, 4e9]).course(240)
    assert (course.start, course.end) == (START, START + DAY)


def test_few_records_get_a_slice_each():
    course = timeline_of(START + DAY * np.arange(10)).course(240)
    assert (course.width, course.records.tolist()) == (DAY, [1] * 10)


@pytest.mark.parametrize("places", [[], [np.nan], [5], [5] * 100])
def test_records_that_do_not_spread_have_no_course(places):
    assert timeline_of(places).course(240) is None
