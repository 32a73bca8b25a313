"""How a model is trained. The model keeps these, so that it can be trained again the same way."""

import msgspec
import numpy as np

from outlane.decision.costs import Costs
from outlane.decision.policy import Policy
from outlane.errors import InputError
from outlane.fields.choices import Choices
from outlane.oneclass.paper.sampler import Sampler
from outlane.storage.plain import Stored


class TrainingOptions(Stored, frozen=True, kw_only=True):
    choices: Choices = msgspec.field(default_factory=Choices)
    normal: str | None = None  # the label of normal rows
    # Format 1 did not keep `normal`. In its place, these labels are known to be faults.
    known_faults: tuple[str, ...] | None = None
    ordered: bool = False
    timezone: str | None = None  # whose days and weeks the rhythms follow
    features: tuple[str, ...] = ()  # the caller's own, by name
    sampler: Sampler | None = None  # Without one, the model is the default one.
    contamination: float | None = None
    seed: int = 0
    # These two can be replaced when the model is used.
    false_alarm_rate: float | None = None
    costs: Costs | None = None

    def __post_init__(self) -> None:
        """Refuse bad options before the long work."""
        if (share := self.contamination) is not None and not 0 <= share < 0.5:
            raise InputError(f"The contamination is {share:g}; give a share from 0 to below 0.5.")
        if not isinstance(self.seed, int | np.integer) or not 0 <= self.seed < 2**64:
            raise InputError(f"The seed is {self.seed}; give a whole number from 0 up.")
        if self.timezone is not None and not self.choices.time:
            raise InputError(
                "--timezone is for the rhythms of a model with times; give --time COL."
            )
        Policy(false_alarm_rate=self.false_alarm_rate)

    @property
    def has_context(self) -> bool:
        return bool(self.ordered or self.choices.key or self.choices.time)
