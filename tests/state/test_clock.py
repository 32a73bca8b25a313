import numpy as np
import pytest
from msgspec.structs import astuple

from outlane.state.clock import SavedClock, tick

STEADY = 1.7e9 + 0.5 * np.arange(3000)


def readings_at(times, slots=0):
    times, readings = np.array(times, float), np.empty((len(times), 3))
    tick(np.array(astuple(SavedClock())), times, np.full(len(times), slots), readings)
    return readings[:, :2]


def last_reading(times):
    return readings_at(times)[-1]


def test_one_key_alone_cannot_make_it_leap():
    times, slots = STEADY.copy(), np.arange(3000) % 5 + 1
    times[1000:1200], slots[1000:1200] = times[1000:1200] + 3600, 9
    assert readings_at(times, slots)[-1, 0] == pytest.approx(1500, abs=2)


def test_without_times_records_come_one_a_second():
    assert last_reading([np.nan] * 50).tolist() == [50, 1]


@pytest.mark.parametrize("interval", [0.0005, 60, 86_400])
def test_the_interval_is_learned(interval):
    assert last_reading(1.7e9 + interval * np.arange(1000))[1] == pytest.approx(interval, rel=0.02)


@pytest.mark.parametrize(
    "strays", [[0], [4e9], [4e9, 4e9], [np.nan], [np.inf] * 9, [1e308] * 9, STEADY[:500] - 7200]
)
@pytest.mark.parametrize("at", [0, 1000])
def test_stray_times_do_not_move_it(strays, at):
    times = STEADY.copy()
    times[at : at + len(strays)] = strays
    readings = readings_at(times)
    assert (np.diff(readings[:, 0]) >= 0).all()
    assert readings[-1, 0] - readings[900, 0] == pytest.approx(1050, rel=0.2)


def test_a_silence_is_believed_from_the_third_record():
    readings = readings_at(np.r_[STEADY, STEADY[:3] + 86_400])
    assert np.diff(readings[-4:, 0]).round(1).tolist() == [0.5, 0.5, 86_400 - 1499.5]
