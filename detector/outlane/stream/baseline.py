"""What normal records look like as a stream: how alerts cluster, and what cold keys score."""

import numpy as np

from outlane.arrays import UNSEEN, Codes, Flags, Floats, Ints, check_shapes
from outlane.oneclass.scaling import Scaling
from outlane.oneclass.scores import Scores
from outlane.stored import Stored


class ScoreMap(Stored):
    """A rising, piecewise linear map, which continues with slope 1 past its ends."""

    knots: Floats
    shifts: Floats

    def __post_init__(self) -> None:
        if not check_shapes(knots=(self.knots, "k"), shifts=(self.shifts, "k"))["k"]:
            raise ValueError("a map of scores has no knots")

    def apply(self, scores: Floats, rows: Flags) -> Floats:
        if not rows.any():
            return scores
        return np.where(rows, scores + np.interp(scores, self.knots, self.shifts), scores)


class Baseline(Stored):
    """`persistence` is how much likelier than chance it is that an alert soon follows another."""

    scaling: Scaling  # of the numeric fields
    frequencies: list[Floats]  # each category's, as `frequencies` gives them
    persistence: float
    cold: ScoreMap | None = None  # from scores without context to those of equal rank with it

    def __post_init__(self) -> None:
        if not 0 <= self.persistence < 1:
            raise ValueError(f"the persistence of alerts is {self.persistence}")

    def level(self, scores: Scores, features: Floats) -> Scores:
        """Put the scores of rows that lack context on the scale of the others."""
        if self.cold is None:
            return scores
        cold = is_cold(features, len(self.scaling.centre))
        return scores._replace(score=self.cold.apply(scores.score, cold))


def frequencies(codes: Codes | Ints, size: int) -> Floats:
    """The shares of unseen values, of missing ones, and of each known value."""
    return np.bincount(codes - UNSEEN, minlength=size - UNSEEN) / len(codes)


def is_cold(features: Floats, d: int) -> Flags:
    """Whether each row lacks most of the context columns of the fields that it has."""
    missing = np.isnan(features)
    return 2 * missing[:, d:].sum(axis=1) > d + missing[:, :d].sum(axis=1)
