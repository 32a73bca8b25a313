"""What the training rows were like as a stream, beyond what the scorer knows of them."""

import numpy as np

from outlane.arrays import UNSEEN, Codes, Floats, Ints
from outlane.calibration.persistence import persistence
from outlane.rows import Rows
from outlane.scaling import Scaling, fit_scaling
from outlane.storage.plain import Stored

_MOST_ROWS = 20_000


class Usual(Stored, frozen=True, kw_only=True):
    scaling: Scaling  # of the numbers, in the model's units
    frequencies: list[Floats]  # each category's, as `frequencies` gives them
    persistence: float  # how much likelier than chance it is that a key alerts again, 0 to 1
    wander: float  # the same for the stream as a whole, whatever the key
    interval: float | None  # the mean seconds between records, if they had times

    def __post_init__(self) -> None:
        if not (0 <= self.persistence < 1 and 0 <= self.wander < 1):
            raise ValueError("the persistence of alerts is out of range")


def fit_usual(rows: Rows, sizes: Ints, interval: float | None) -> Usual:
    """From the normal rows, with their scores."""
    return Usual(
        scaling=fit_scaling(rows.numbers[:: -(-len(rows) // _MOST_ROWS)]),
        frequencies=list(map(frequencies, rows.codes.T, sizes)),
        persistence=persistence(rows.scores.score, rows.slots),
        wander=persistence(rows.scores.score, 0 * rows.slots),
        interval=interval,
    )


def frequencies(codes: Codes | Ints, size: int) -> Floats:
    """The shares of unseen values, of missing ones, and of each known value."""
    return np.bincount(codes - UNSEEN, minlength=size - UNSEEN) / len(codes)
