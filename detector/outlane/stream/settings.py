"""What a stream does besides judging each record."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class StreamSettings:
    """How a stream follows its records.

    Parameters
    ----------
    adapt
        Follow a new normal. Without this, the model stays as trained.
    incidents
        Group alerts into incidents.
    false_incidents_per_day
        How many incidents chance may open in a day, over all keys.
    max_keys
        The most keys to hold context for.
    """

    adapt: bool = False
    incidents: bool = True
    false_incidents_per_day: float = 1.0
    max_keys: int = 100_000
