"""A new normal, as the way to carry its records back to the trained one."""

import numpy as np

from outlane.arrays import MISSING, UNSEEN, Codes, Flags, Floats, check_shapes
from outlane.model import Model
from outlane.stored import Stored
from outlane.stream.baseline import Baseline, Score, bulk, frequencies

# A value is new if it is at least this common now, and this many times commoner than it was.
_COMMON, _TIMES = 0.1, 4
# Relief dulls the score in every direction, so a change that needs more is not followed.
_MOST_RELIEF = 3
# A field is narrowed if it has widened by this much, and then by this much more for its tails.
_WIDER = 1.2
# The deviation that is left to a field which never varied in training.
_STILL = 0.01


class Transport(Stored, frozen=True):
    """`x · gain + offset`, with new values of categories taken as missing.

    What that leaves unexplained is taken off the score as `relief`, which sets in over a `ramp` of
    scores so that the ordinary ones keep their order.
    """

    gain: Floats
    offset: Floats
    excused: dict[int, Flags]  # for some of the categories, by code less UNSEEN
    relief: float = 0.0
    ramp: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        check_shapes(gain=(self.gain, "d"), offset=(self.offset, "d"))

    def carry(self, features: Floats, codes: Codes) -> tuple[Floats, Codes]:
        """For one record or for many."""
        for j, flags in self.excused.items():
            codes = codes.copy()
            codes[..., j] = np.where(flags[codes[..., j] - UNSEEN], MISSING, codes[..., j])
        return features * self.gain + self.offset, codes

    def relieve(self, scores: Score) -> Score:
        return scores - np.interp(scores, self.ramp, (0, self.relief)) if self.relief else scores


def fit_transport(model: Model, features: Floats, codes: Codes) -> Transport:
    """Move the records to the middle of the training rows or, if that is a gap, to one row."""
    baseline = model.baseline
    mean, deviation = bulk(baseline.scaling.apply(features))
    narrowed = np.where(baseline.varied, 1, _STILL) / (_WIDER * np.maximum(deviation, 1))
    gain = np.where(deviation > _WIDER, narrowed, 1)
    moved = np.abs(mean - baseline.middle) > 3 * np.maximum(deviation, 0.1) / np.sqrt(len(features))
    new = map(_new_values, codes.T, baseline.frequencies)
    excused = {j: flags for j, flags in enumerate(new) if flags.any()}
    options = []
    for target in (np.where(moved | (gain < 1), baseline.middle, mean), baseline.typical):
        offset = _offset(baseline, mean, gain, target)
        scores = model.score(*Transport(gain, offset, excused).carry(features, codes)).score
        options.append((float(np.median(scores)), offset))
    score, offset = min(options, key=lambda option: option[0])
    # Just enough that the stream has no longer departed.
    relief = min(max(score - baseline.odd, 0.0), _MOST_RELIEF * (baseline.top - baseline.odd))
    return Transport(gain, offset, excused, relief, (baseline.median, baseline.odd + relief))


def _offset(baseline: Baseline, mean: Floats, gain: Floats, target: Floats) -> Floats:
    """In the features' own units, for a mean and a target that are z-scores."""
    scaling = baseline.scaling
    return scaling.centre * (1 - gain) + (target - gain * mean) / scaling.gain


def _new_values(codes: Codes, usual: Floats) -> Flags:
    return frequencies(codes, len(usual) + UNSEEN) >= np.maximum(_COMMON, _TIMES * usual)
