"""What a few labelled faults add to a one-class model."""

from collections.abc import Sequence
from typing import Any

from outlane.arrays import Codes, Floats, Ints
from outlane.bayes.evidence import Evidence
from outlane.errors import OutlaneError
from outlane.stored import Stored


class Faults(Stored):
    classes: tuple[str, ...]
    epsilon: float
    mix: Floats
    bands: Floats
    band_ratios: Floats

    def weigh(self, numbers: Floats, codes: Codes, scores: Any, p_value: Floats) -> Evidence:
        raise OutlaneError("Labelled faults are not supported yet.")


def fit_faults(
    numbers: Floats,
    codes: Codes,
    sizes: Any,
    trained: Any,
    fault_numbers: Floats,
    fault_codes: Codes,
    labels: Ints,
    classes: Sequence[str],
    seed: int,
) -> Faults:
    raise OutlaneError("Labelled faults are not supported yet.")
