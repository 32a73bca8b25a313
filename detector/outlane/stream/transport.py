"""A new normal, as the way to carry its records back to the trained one."""

from typing import NamedTuple

import numpy as np

from outlane.arrays import MISSING, UNSEEN, Codes, Flags, Floats, check_shapes
from outlane.model import Model
from outlane.oneclass.scores import Scores
from outlane.stored import Stored
from outlane.stream.baseline import Baseline, bulk, frequencies

# A value is new if it is at least this common now, and this many times commoner than it was.
_COMMON, _TIMES = 0.1, 4


class Transport(Stored):
    """`x · gain + offset`, with new values of categories taken as missing.

    What that leaves unexplained is taken off the score as `relief`.
    """

    gain: Floats
    offset: Floats
    excused: list[Flags]  # for each category, by code less UNSEEN
    relief: float = 0.0

    def __post_init__(self) -> None:
        check_shapes(gain=(self.gain, "d"), offset=(self.offset, "d"))

    def carry(self, features: Floats, codes: Codes) -> tuple[Floats, Codes]:
        if self.excused:
            excused = [
                flags[code - UNSEEN] for flags, code in zip(self.excused, codes.T, strict=True)
            ]
            codes = np.where(np.transpose(excused), MISSING, codes).astype(np.int32, order="C")
        return features * self.gain + self.offset, codes


class View(NamedTuple):
    """Records as the model sees them. `gain` and `offset` are those of a transport, row by row."""

    features: Floats
    codes: Codes
    scores: Scores


def fit_transport(model: Model, features: Floats, codes: Codes) -> Transport:
    """Move the records to the middle of the training rows or, if that is a gap, to a typical one."""
    baseline = model.baseline
    mean, deviation = bulk(baseline.scaling.apply(features))
    gain = np.where(deviation > 1.25, 1 / np.maximum(deviation, 1), 1)
    moved = np.abs(mean - baseline.middle) > 3 * np.maximum(deviation, 0.1) / np.sqrt(len(features))
    excused = list(map(_new_values, codes.T, baseline.frequencies))
    options = []
    for target in (np.where(moved | (gain < 1), baseline.middle, mean), baseline.typical):
        offset = _offset(baseline, mean, gain, target)
        scores = model.score(*Transport(gain, offset, excused).carry(features, codes)).score
        options.append((float(np.quantile(scores, 0.8)), offset))
    score, offset = min(options, key=lambda option: option[0])
    return Transport(gain, offset, excused, max(score - baseline.odd, 0.0))


def _offset(baseline: Baseline, mean: Floats, gain: Floats, target: Floats) -> Floats:
    """In the features' own units, for a mean and a target that are z-scores."""
    scaling = baseline.scaling
    return scaling.centre * (1 - gain) + (target - gain * mean) / scaling.gain


def _new_values(codes: Codes, usual: Floats) -> Flags:
    return frequencies(codes, len(usual) + UNSEEN) >= np.maximum(_COMMON, _TIMES * usual)
