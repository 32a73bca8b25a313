"""What a stream does besides judging each record."""

from dataclasses import dataclass
from datetime import timedelta
from math import inf

from outlane.durations import DEFAULT_PACE, Pace
from outlane.errors import InputError


@dataclass(frozen=True, kw_only=True)
class StreamSettings:
    """How a stream follows its records.

    Parameters
    ----------
    adapt
        Follow slow change, accept a lasting one, and take p-values from the stream's own scores.
        On for a model with --time. Without this, the model stays as trained.
    pace
        How long a gross change must last to become normal, such as 30m or 2d. A bare number counts
        the records of a partition.
    incidents
        Group alerts into incidents.
    false_incidents_per_day
        How many incidents chance may open in a day, over all keys.
    max_keys
        The most keys to hold context for, in each partition.
    """

    adapt: bool | None = None
    pace: str | int | timedelta = DEFAULT_PACE
    incidents: bool = True
    false_incidents_per_day: float = 1.0
    max_keys: int = 100_000

    def __post_init__(self) -> None:
        Pace.of(self.pace)
        if not 0 < self.false_incidents_per_day < inf:
            raise InputError(
                f"The false incidents a day are {self.false_incidents_per_day:g}; "
                "give a number above 0, or turn incidents off."
            )
        if self.max_keys < 1:
            raise InputError(f"The most keys to hold is {self.max_keys}; give 1 or more.")

    def adapts(self, timed: bool) -> bool:
        """With a model that has times, or one that has none."""
        return timed if self.adapt is None else self.adapt
