"""A category's new value, such as the next version, is accepted once it has been common for a pace.

The model cannot learn the value, so from then on it is taken as missing.
"""

from typing import Any

import numpy as np

from outlane.arrays import MISSING, UNSEEN, Codes, Floats, check_shapes
from outlane.native.compiled import bind, kernel
from outlane.rows import FOR_ALL, Call, Rows, Stage
from outlane.state.pace import STREAM_PACES
from outlane.state.state import State
from outlane.storage.plain import Stored

_COMMON, _WEIGHT = 0.1, 1 / 64  # a share of the recent records, and each record's weight in it
_SHARE, _LASTED = range(2)


class SavedNewValues(Stored, frozen=True):
    """For each category: the recent share of unseen values, and the paces for which it was common.

    Those count up to 2 and back down, so that a value which falls out of use is soon new again.
    """

    tallies: Floats

    def __post_init__(self) -> None:
        check_shapes(tallies=(self.tallies, "mt"), columns=(np.zeros(2), "t"))


class NewValues(Stage):
    def __init__(self, state: State, categories: int) -> None:
        saved = state.unkeyed("new values", SavedNewValues, self._save, portable=False)
        fits = saved is not None and len(saved.tallies) == categories
        self._tallies = saved.tallies if saved and fits else np.zeros((categories, 2))

    def advance(self, rows: Rows) -> None:
        rows.codes = np.array(rows.codes, order="C")  # The batch keeps its own.
        _excuse(*self._arguments(rows))

    def shortcut(self, row: Rows) -> list[Call]:
        return [bind(_excuse, *self._arguments(row))]

    def _arguments(self, rows: Rows) -> tuple[Any, ...]:
        return rows.codes, rows.pace, self._tallies, rows.learn, rows.accepted

    def _save(self) -> SavedNewValues:
        return SavedNewValues(self._tallies)


@kernel
def _excuse(codes: Codes, pace: Floats, tallies: Floats, learn: bool, accepted: Codes) -> None:
    for i in range(len(codes)):
        for j in range(codes.shape[1]):
            unseen, before = codes[i, j] == UNSEEN, tallies[j, _LASTED]
            if unseen and before >= 1:
                codes[i, j] = MISSING
            if learn and (unseen or before or tallies[j, _SHARE] > 1e-9):
                tallies[j, _SHARE] += _WEIGHT * (unseen - tallies[j, _SHARE])
                paces = pace[i, STREAM_PACES] * (1 if tallies[j, _SHARE] > _COMMON else -1)
                tallies[j, _LASTED] = min(max(before + paces, 0.0), 2.0)
                if before < 1 <= tallies[j, _LASTED]:
                    accepted[i] = FOR_ALL
