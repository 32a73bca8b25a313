"""What a model with context adds to its score: how far the row lies from what was expected.

The margin says how unlike the training rows a record is, on a log scale. A stream's history is
short and holds its own spikes, so that alone would put a mild oddity level with a gross one. The
plain distance keeps them in order:

    score = weight · margin's score + gain · distance + offset

Each part is in units of its own tail, so that the sum reads roughly as −log p. The distance is the
root mean square of the values' z-scores. Half of a number's weight goes to its value with its
rhythm left in, so that a record high counts for more than a miss at a quiet hour.
"""

import numpy as np

from outlane.arrays import Floats, Ints, check_shapes
from outlane.native.compiled import vector_kernel
from outlane.scaling import LIMIT
from outlane.storage.plain import Stored, is_finite
from outlane.taming import unit_of

_TAIL = 0.1  # of the rows
# The margin knows how fields go together, and so has less to add where there is only one.
_MARGIN_WEIGHT, _WEIGHT_ALONE = 0.7, 0.2
_LEAST_SCALE = 0.1  # of a tail, where rows tie


class Distance(Stored, frozen=True):
    centres: Floats  # of the values, and then of the numbers with their rhythms left in
    gains: Floats
    reaches: Floats  # of the rhythms in training. A larger one, learned later, is no oddity.
    weight: float
    gain: float
    offset: float

    def __post_init__(self) -> None:
        check_shapes(centres=(self.centres, "d"), gains=(self.gains, "d"))
        if not is_finite(self):
            raise ValueError("the distance holds a value that is not finite")

    @property
    def terms(self) -> tuple[Floats, Floats, Floats, float, float, float]:
        """The last arguments of `add_distance`."""
        return self.centres, self.gains, self.reaches, self.weight, self.gain, self.offset


def fit_distance(
    values: Floats, swings: Floats, field_of: Ints, scores: Floats, alone: bool
) -> Distance:
    """From the normal rows, and the scores of those held out. A field may be `alone`."""
    fields = swings.shape[1]
    columns = [each[np.abs(each) < LIMIT] for each in (*values.T, *(values[:, :fields] + swings).T)]
    centres = np.array([np.median(each) if len(each) else 0.0 for each in columns])
    offsets = [np.append(each - centre, 0) for each, centre in zip(columns, centres, strict=True)]
    units = np.array([unit_of(each) for each in offsets])
    # A rhythm can be off for hours, as on a holiday, and the columns that smooth it must bear that.
    features, least = slice(fields, len(field_of)), swings.std(axis=0)
    units[features] = np.maximum(units[features], least[field_of[features]])
    gains = 1 / np.where(units > 1 / LIMIT, units, 1.0)
    gains[: features.start] /= np.sqrt(2)
    gains[features.stop :] /= np.sqrt(2)

    terms = centres, gains, np.abs(swings).max(axis=0)
    distances = np.zeros(len(values))
    add_distance(distances, np.ascontiguousarray(values), swings, *terms, 0.0, 1.0, 0.0)
    (far, far_scale), (odd, odd_scale) = _tail(distances), _tail(scores)
    weight, gain = (_WEIGHT_ALONE if alone else _MARGIN_WEIGHT) / odd_scale, 1 / far_scale
    return Distance(*terms, weight, gain, float(-np.log(_TAIL) - weight * odd - gain * far))


def _tail(values: Floats) -> tuple[float, float]:
    """Where it starts, and the mean excess over that. A glitch counts for no more than the rest."""
    start = float(np.quantile(values, 1 - _TAIL))
    excess = values[values >= start] - start
    most = 10 * np.quantile(excess, 1 - _TAIL, method="lower")
    return start, max(float(excess.clip(max=most).mean()), _LEAST_SCALE)


@vector_kernel
def add_distance(
    scores: Floats,
    values: Floats,
    swings: Floats,
    centres: Floats,
    gains: Floats,
    reaches: Floats,
    weight: float,
    gain: float,
    offset: float,
) -> None:
    """A missing value has no part in the mean."""
    width = values.shape[1]
    for i in range(len(scores)):
        total = count = 0.0
        for j in range(width):
            z = abs(values[i, j] - centres[j]) * gains[j]
            total += min(z, LIMIT) ** 2 if z == z else 0.0
            count += z == z
        for j in range(swings.shape[1]):
            swing = max(-reaches[j], min(swings[i, j], reaches[j]))
            z = abs(values[i, j] + swing - centres[width + j]) * gains[width + j]
            total += min(z, LIMIT) ** 2 if z == z else 0.0
        scores[i] = weight * scores[i] + gain * np.sqrt(total / max(count, 1.0)) + offset
