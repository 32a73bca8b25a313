"""A stream starts each key that it meets from the model's baselines."""

from outlane.arrays import Ints
from outlane.baselines.baselines import TYPICAL, Bank
from outlane.baselines.rhythm import TABLES
from outlane.native.compiled import step
from outlane.native.loops import copy_row


@step
def place_of(digest: int, index: Ints) -> int:
    low, high = 0, index.shape[1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if index[0, middle] < digest else (low, middle)
    return index[1, low] if low < index.shape[1] and index[0, low] == digest else TYPICAL


@step
def start_from(trained: Bank, source: int, kept: Bank, slot: int, fresh: bool, adapt: bool) -> None:
    """A slot that is not `fresh` may hold what the key showed under an earlier model.

    That stays if the new model does not know the key. Otherwise the model knows its units and
    rhythms best, but a stream that adapts knows where its level is now.
    """
    course = source if source < len(trained.courses) else TYPICAL
    for j in range(kept.levels.shape[1]):
        known = not fresh and kept.levels[slot, j].unit > 0
        if known and source == TYPICAL:
            continue
        if known and adapt:
            kept.levels[slot, j].unit = trained.levels[source, j].unit
        else:
            kept.levels[slot, j] = trained.levels[source, j]
        if slot < len(kept.courses) and known and adapt:
            kept.courses[slot, j].spread = trained.courses[course, j].spread
        elif slot < len(kept.courses):
            kept.courses[slot, j] = trained.courses[course, j]
        if slot < len(kept.rhythms):
            kept.rhythms[slot, j].begun = 0.0
        if slot < len(kept.rhythms) and source < len(trained.rhythms):
            kept.rhythms[slot, j] = trained.rhythms[source, j]
            for plane in range(TABLES[0] if trained.rhythms[source, j].begun else 0):
                copy_row(trained.tables[source, j, plane], kept.tables[slot, j, plane])
