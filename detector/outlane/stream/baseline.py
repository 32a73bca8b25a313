"""What normal records look like as a stream, beyond what the scorer knows of them."""

from typing import TypeVar

import numpy as np

from outlane.arrays import UNSEEN, Codes, Flags, Floats, Ints, Singles, check_shapes
from outlane.compiled import kernel
from outlane.oneclass.scaling import Scaling
from outlane.stored import Stored
from outlane.stream.echo import Echo

Score = TypeVar("Score", float, Floats)


class ColdScale(Stored, frozen=True):
    """From the score of a row that lacks context to the score of equal rank among the others."""

    knots: Floats
    shifts: Floats  # linear between the knots, and level past them

    def __post_init__(self) -> None:
        if not check_shapes(knots=(self.knots, "k"), shifts=(self.shifts, "k"))["k"]:
            raise ValueError("the scale of cold keys has no knots")

    def apply(self, scores: Floats, features: Floats) -> Floats:
        (rows,) = is_cold(features).nonzero()
        if len(rows):
            scores = scores.copy()
            scores[rows] = self.level(scores[rows])
        return scores

    def level(self, scores: Score) -> Score:
        return scores + np.interp(scores, self.knots, self.shifts)


class Baseline(Stored, frozen=True, kw_only=True):
    scaling: Scaling  # of the features
    middle: Floats  # of the features as z-scores, as `bulk` gives it
    varied: Flags  # which of them ever did
    typical: Floats  # the z-scores of one very ordinary row
    frequencies: list[Floats]  # each category's, as `frequencies` gives them
    median: float  # the score that half of normal records exceed
    odd: float  # a fifth
    top: float  # a hundredth
    persistence: float  # how much likelier than chance it is that a key alerts again, 0 to 1
    wander: float  # the same for the stream as a whole, whatever the key
    cold: ColdScale | None = None
    echo: Echo | None = None

    def __post_init__(self) -> None:
        columns = {name: (getattr(self, name), "d") for name in ("middle", "varied", "typical")}
        check_shapes(centre=(self.scaling.centre, "d"), **columns)
        if not (0 <= self.persistence < 1 and 0 <= self.wander < 1):
            raise ValueError("the persistence of alerts is out of range")


def frequencies(codes: Codes | Ints, size: int) -> Floats:
    """The shares of unseen values, of missing ones, and of each known value."""
    return np.bincount(codes - UNSEEN, minlength=size - UNSEEN) / len(codes)


def bulk(z: Singles) -> tuple[Floats, Floats]:
    """Each column's mean and deviation, with its outer twentieths pulled in; 0 if it is empty."""
    z = np.sort(z, axis=0)
    known = z == z
    counts, columns = np.maximum(known.sum(axis=0), 1), np.arange(z.shape[1])
    outer = counts // 20
    z = np.where(known, z.clip(z[outer, columns], z[counts - 1 - outer, columns]), 0)
    mean = z.sum(axis=0, dtype=np.float64) / counts
    return mean, np.sqrt((known * (z - mean) ** 2).sum(axis=0) / counts)


@kernel
def is_cold(features: Floats) -> Flags:
    """Whether most of the fields that a row has lack their context."""
    d, cold = features.shape[1] // 2, np.empty(len(features), np.bool_)
    for i in range(len(features)):
        lead = 0
        for j in range(d):
            lead += np.isnan(features[i, d + j]) * 2 - np.isnan(features[i, j]) - 1
        cold[i] = lead > 0
    return cold
