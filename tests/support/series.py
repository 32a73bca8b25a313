"""Seeded series with times, and what a stream makes of them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from outlane import Detector

MONDAY = 1_772_409_600  # 2 March 2026, at midnight in UTC
MINUTE, HOUR, DAY = 60, 3600, 86_400


def frame_of(values, step=MINUTE, start=MONDAY, **others):
    """A column of values for each host, or one series with no key."""
    values = np.asarray(values, float)
    hosts = values[0].size
    columns = {"t": np.repeat(start + step * np.arange(len(values), dtype=float), hosts)}
    if values.ndim > 1:
        columns["host"] = [f"h{k}" for k in range(hosts)] * len(values)
    columns |= {name: np.ravel(each) for name, each in {"v": values, **others}.items()}
    return pl.DataFrame(columns, nan_to_null=True)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def fitted(frame, **options):
    return Detector(time="t", key="host" if "host" in frame else None, **options).fit(frame)


class Replay(NamedTuple):
    """Arrays have the shape of the values, and training's rows never alert."""

    alert: np.ndarray
    p_value: np.ndarray
    because: np.ndarray
    messages: list

    @property
    def opened(self):
        return [each for each in self.messages if each.status == "opened"]

    @property
    def story(self):
        return [
            (each.key, each.outcome or each.status)
            for each in self.messages
            if each.status != "updated"
        ]


def replay(values, trained, step=MINUTE, options=(), others=(), **settings):
    """Train on so many steps, and stream the rest."""
    values = np.asarray(values, float)
    frame, start = frame_of(values, step, **dict(others)), trained * values[0].size
    stream = fitted(frame[:start], **dict(options)).stream(**settings)
    verdicts = stream.step(frame[start:])
    because = np.full(values.size, None)
    because[start:] = [each[0] if each else None for each in verdicts["because"].to_list()]
    alert = np.r_[np.zeros(start, bool), verdicts["action"] != "ignore"]
    arrays = alert, np.r_[np.ones(start), verdicts["p_value"]], because
    return Replay(*(each.reshape(values.shape) for each in arrays), stream.incidents)
