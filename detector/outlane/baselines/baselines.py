"""The baselines as training left them, which a stream copies for each key that it meets."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from outlane.arrays import Ints, Singles, check_shapes
from outlane.baselines.levels import COURSE, LEVEL, SETTLED, SIZES, VAST
from outlane.baselines.rhythm import RHYTHM, TABLES, WEEK
from outlane.baselines.zones import Zone
from outlane.scaling import Scaling
from outlane.storage.plain import Stored

TYPICAL = 0  # the place of what a key that training never saw starts from


class Bank(NamedTuple):
    """A row for each key and a column for each field. Only the first keys have the later parts."""

    levels: NDArray[Any]
    courses: NDArray[Any]
    rhythms: NDArray[Any]
    tables: Singles

    @classmethod
    def empty(cls, fields: int, keys: int) -> Self:
        return cls(
            np.zeros((keys, fields), LEVEL),
            np.zeros((keys, fields), COURSE),
            np.zeros((0, fields), RHYTHM),
            np.zeros((0, fields, *TABLES), np.float32),
        )


class Baselines(Stored, frozen=True, kw_only=True):
    digests: Ints  # of the keys, in the order of the bank's rows after the typical one
    bank: Bank
    sizes: NDArray[Any]
    # The week's swings that most keys share, for those with no rhythm of their own: as a share of
    # the level where the field is `positive`. There are none if no field has any.
    shared: Singles
    positive: NDArray[np.bool_]  # The field was never below 0.
    zone: Zone | None  # None if the keys are to learn no rhythm

    def __post_init__(self) -> None:
        levels, courses, rhythms, tables = self.bank
        lengths = check_shapes(
            digests=(self.digests, "k"),
            levels=(levels[1:], "kd"),
            courses=(courses, "cd"),
            rhythms=(rhythms, "rd"),
            tables=(tables, "rdab"),
            sizes=(self.sizes, "d"),
            shared=(self.shared, "dw"),
            positive=(self.positive, "d"),
        )
        kinds = levels.dtype, courses.dtype, rhythms.dtype, self.sizes.dtype
        if kinds != (LEVEL, COURSE, RHYTHM, SIZES) or tables.shape[2:] != TABLES:
            raise ValueError("the baselines have other columns")
        if not (len(levels) and len(courses) and lengths["w"] in (0, WEEK)):
            raise ValueError("the baselines lack their typical key")

    @classmethod
    def of_whole_stream(cls, scaling: Scaling) -> Self:
        """For a model that reads plain values: one baseline, which starts as training's mean."""
        fields = len(scaling.centre)
        bank, sizes = Bank.empty(fields, 1), np.ones(fields, SIZES)
        bank.levels["level"], bank.levels["age"] = scaling.centre, SETTLED
        bank.levels["unit"] = (1 / scaling.gain).clip(1 / VAST, VAST)
        bank.courses["count"] = bank.courses["longest"] = np.inf
        shared, positive = np.zeros((fields, 0), np.float32), np.zeros(fields, np.bool_)
        digests = np.zeros(0, np.int64)
        return cls(
            digests=digests, bank=bank, sizes=sizes, shared=shared, positive=positive, zone=None
        )

    @cached_property
    def writable(self) -> Bank:
        """Nothing writes to it, but a kernel must be able to take it for a stream's own bank."""
        return Bank(*(np.require(part, None, "W") for part in self.bank))

    @cached_property
    def index(self) -> Ints:
        """The digests in order, and below each its place in the bank."""
        order = np.argsort(self.digests)
        return np.array([self.digests[order], order + 1])
