"""The geometry of the page's two charts. The template turns it into SVG."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from outlane.arrays import Floats
from outlane_connectors.report.episodes import Episodes
from outlane_connectors.report.evaluation import Evaluation
from outlane_connectors.report.timeline import Course
from outlane_connectors.report.truth import Accuracy
from outlane_connectors.report.wording import number

# The sizes of the plots, in the units of their SVG.
WIDTH, HEIGHT, STRIP, SQUARE = 940, 210, 26, 280

_MOST_TICKS = 8
_MOST_POINTS = 200
_DEPTH_TICKS = (0, 1, 2, 3, 6, 12, 30, 100, 300)
_TIME_STEPS = (1, 5, 15, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 172800, 604800)


class Mark(NamedTuple):
    at: float
    text: str


class Band(NamedTuple):
    left: float
    width: float
    text: str


class TimeChart(NamedTuple):
    """The texts are the data of SVG paths."""

    peaks: str
    means: str
    excesses: str  # the peaks' parts beyond the threshold, where there were alerts
    alerts: str
    faults: str
    threshold: float
    incidents: list[Band]
    across: list[Mark]
    up: list[Mark]


def time_chart(evaluation: Evaluation, course: Course) -> TimeChart:
    """P-values span hundreds of powers of ten, so height is the logarithm of their exponent."""
    threshold = -np.log10(max(evaluation.policy.rate, evaluation.thresholds.rates[0]))
    deepest = max(course.peak_depth.max(), 1.5 * threshold, 1)

    def height(depth: Floats) -> Floats:
        return HEIGHT * np.log1p(depth) / np.log1p(deepest)

    by_time, level = evaluation.timed is not None, float(height(threshold))
    peaks = height(course.peak_depth)
    ticks = _time_ticks(course) if by_time else _place_ticks(course)
    depths = np.array([depth for depth in _DEPTH_TICKS if depth <= deepest])
    return TimeChart(
        peaks=_bars(course, peaks, HEIGHT),
        means=_bars(course, height(course.mean_depth), HEIGHT),
        excesses=_bars(course, (peaks - level) * (course.alerts > 0), round(HEIGHT - level)),
        alerts=_bars(course, STRIP * course.alerts / course.records, STRIP),
        faults=_bars(course, STRIP * course.faults / course.records, STRIP),
        threshold=round(HEIGHT - level),
        incidents=_bands(evaluation.episodes, course, by_time) if evaluation.episodes else [],
        across=[Mark(float(_across(course, np.array(at))), text) for at, text in ticks],
        up=list(map(Mark, HEIGHT - height(depths), map(number, 10.0**-depths))),
    )


def precision_curve(accuracy: Accuracy) -> str:
    """The points of a polyline, with recall across and precision up."""
    recall, precision = accuracy.curve()
    kept = np.unique(np.linspace(0, len(recall) - 1, _MOST_POINTS).round().astype(int))
    points = [(0.0, precision[0]), *zip(recall[kept], precision[kept], strict=True)]
    return " ".join(f"{SQUARE * x:.1f},{SQUARE * (1 - y):.1f}" for x, y in points)


def _across(course: Course, places: Floats) -> Floats:
    return WIDTH * ((places - course.start) / (course.end - course.start)).clip(0, 1)


def _bars(course: Course, heights: Floats, base: int) -> str:
    """One for each slice. The least that is not nothing stays visible."""
    edges = _across(course, course.left), _across(course, course.left + course.width)
    return "".join(
        f"M{left:.1f} {base}v-{max(height, 1.5):.1f}H{right:.1f}V{base}z"
        for left, right, height in zip(*edges, heights, strict=True)
        if height > 0
    )


def _bands(episodes: Episodes, course: Course, by_time: bool) -> list[Band]:
    bands = []
    for incident in episodes.largest():
        if extent := episodes.extent(incident, by_time):
            edges = _across(course, np.array(extent))
            text = f"{incident.key or incident.id}: {incident.count:,} alerts"
            bands.append(Band(round(edges.min(), 1), max(round(np.ptp(edges), 1), 3), text))
    return bands


def _place_ticks(course: Course) -> list[Mark]:
    step = _round_step((course.end - course.start) / _MOST_TICKS)
    return [Mark(at, f"{at:,.0f}") for at in _multiples(course, step)]


def _time_ticks(course: Course) -> list[Mark]:
    least = (course.end - course.start) / _MOST_TICKS
    step = next((s for s in _TIME_STEPS if s >= least), 86400 * _round_step(least / 86400))
    form = "%H:%M:%S" if step < 60 else "%d %b %H:%M" if step < 86400 else "%d %b %Y"
    return [
        Mark(at, datetime.fromtimestamp(at, UTC).strftime(form)) for at in _multiples(course, step)
    ]


def _round_step(least: float) -> float:
    """The least whole step of the form 1, 2 or 5 times a power of ten."""
    power = 10.0 ** np.floor(np.log10(max(least, 1)))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least)


def _multiples(course: Course, step: float) -> list[float]:
    return np.arange(np.ceil(course.start / step) * step, course.end, step).tolist()
