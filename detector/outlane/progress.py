"""How long work reports its progress."""

from collections.abc import Callable
from typing import TypeAlias

# Called with the name of a stage and the share of it that is done.
Progress: TypeAlias = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """Report nothing."""
