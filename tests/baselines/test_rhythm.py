from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from outlane import Detector, InputError
from outlane.baselines.zones import Zone, local_time
from tests.support.series import DAY, HOUR, MONDAY, fitted, frame_of, noise, replay

STEP = 300
ROWS = DAY // STEP  # in a day


def wave(days, step=STEP):
    return 100 - 50 * np.cos(2 * np.pi * np.arange(days * DAY // step) * step / DAY)


@pytest.mark.parametrize("step", [60, STEP, HOUR])
def test_a_value_that_is_usual_at_noon_is_not_at_night(step):
    rows = DAY // step
    values = wave(17, step) + 2 * noise(17 * rows)
    night = 16 * rows + rows // 24
    values[night : night + 3] += 25
    found = replay(values, 14 * rows, step)
    assert found.alert[night : night + 3].all()
    assert found.alert[14 * rows : night].mean() < 0.005
    assert found.because[night]["expected"] == pytest.approx(wave(17, step)[night], abs=4)


def test_a_weekend_is_usual_and_a_weekday_like_it_is_not():
    day = np.arange(35 * ROWS) // ROWS
    values = np.where((day % 7 >= 5) | (day == 30), 50, wave(35)) + 2 * noise(len(day))
    found = replay(values, 21 * ROWS, STEP)
    assert found.alert[(day >= 21) & (day < 30)].mean() < 0.005
    assert found.alert[30 * ROWS + 5 * 12 : 30 * ROWS + 7 * 12].all()


def test_a_rhythm_that_training_was_too_short_to_show_is_learned():
    values = wave(30) + 2 * noise(30 * ROWS)
    values[29 * ROWS + 12 : 29 * ROWS + 15] += 60
    found = replay(values, ROWS // 2, STEP)
    assert found.alert[10 * ROWS : 29 * ROWS].mean() < 0.003
    assert found.alert[29 * ROWS + 12 : 29 * ROWS + 15].all()


def test_a_nightly_job_is_learned_and_an_outage_is_not():
    values = (50 + noise(16, ROWS)).round(2)
    values[6:, 24:36] += 40
    values[[9, 11], 150:180] += 40
    alert = replay(values.ravel(), 5 * ROWS, STEP).alert.reshape(values.shape)
    assert alert[6, 24:36].all()
    assert alert[10:, 24:36].mean() < 0.05
    assert alert[[9, 11], 150:180].all()
    assert not alert[[10, 12], 150:180].any()


def test_a_new_key_borrows_the_rhythm_that_the_others_share():
    sizes = np.array([1, 3, 10, 30, 5])
    values = sizes * (wave(10)[:, None] + 2 * noise(10 * ROWS, 5))
    frame, start = frame_of(values, STEP), 7 * ROWS * 5
    stream = fitted(frame[:start].filter(pl.col("host") != "h4")).stream()
    alerts = stream.step(frame[start:])["action"].to_numpy() != "ignore"
    assert alerts[4::5].mean() < 0.01
    assert not stream.incidents


@pytest.mark.parametrize(("zone", "quiet"), [("Europe/Paris", True), (None, False)])
def test_the_days_are_those_of_the_time_zone_when_its_clocks_change(zone, quiet):
    """They go forward on 29 March, which is day 27."""
    times = MONDAY + STEP * np.arange(29 * ROWS)
    hours = np.array([datetime.fromtimestamp(t, ZoneInfo("Europe/Paris")).hour for t in times])
    values = 50 + 40 * ((hours >= 9) & (hours < 17)) + noise(len(times))
    found = replay(values, 21 * ROWS, options={"timezone": zone}, step=STEP)
    assert (found.alert[27 * ROWS :].sum() <= 3) == quiet


@pytest.mark.parametrize(
    "name", ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu", "UTC"]
)
def test_a_zone_gives_the_offsets_of_the_standard_library(name):
    zone = Zone.named(name)
    times = [*np.random.default_rng(0).uniform(0, 4e9, 200), *zone.changes, *(zone.changes - 1)]
    for time in times:
        offset = datetime.fromtimestamp(time, ZoneInfo(name)).utcoffset().total_seconds()
        assert local_time(time, zone.changes, zone.offsets) == time + offset


@pytest.mark.parametrize("name", ["Mars/Olympus", "", "../etc/passwd", "Europe"])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(InputError, match="no time zone"):
        fitted(frame_of(noise(100)), timezone=name)


def test_a_zone_needs_times():
    with pytest.raises(InputError, match="give --time"):
        Detector(timezone="UTC")
