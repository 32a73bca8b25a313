"""What a stream does besides judging each record."""

from dataclasses import dataclass
from math import inf

from outlane.errors import InputError

SHORTEST_PACE = 64


@dataclass(frozen=True, kw_only=True)
class StreamSettings:
    """How a stream follows its records.

    Parameters
    ----------
    adapt
        Follow a new normal. Without this, the model stays as trained.
    pace
        With --adapt, how many records of a partition a gross change must last to become normal.
        A slighter change takes fewer.
    incidents
        Group alerts into incidents.
    false_incidents_per_day
        How many incidents chance may open in a day, over all keys.
    max_keys
        The most keys to hold context for, in each partition.
    """

    adapt: bool = False
    pace: int = 3000
    incidents: bool = True
    false_incidents_per_day: float = 1.0
    max_keys: int = 100_000

    def __post_init__(self) -> None:
        if self.pace < SHORTEST_PACE:
            raise InputError(f"The pace is {self.pace}; give {SHORTEST_PACE} records or more.")
        if not 0 < self.false_incidents_per_day < inf:
            raise InputError(
                f"The false incidents a day are {self.false_incidents_per_day:g}; "
                "give a number above 0, or turn incidents off."
            )
        if self.max_keys < 1:
            raise InputError(f"The most keys to hold is {self.max_keys}; give 1 or more.")
