"""Records as the model sees them, which under adaptation is not always as they came."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outlane.arrays import Codes, Floats, Ints
from outlane.explanation.explainer import Reasons
from outlane.oneclass.scores import Scores
from outlane.stream.transport import Transport
from outlane.verdicts import Verdicts


class Carried(NamedTuple):
    transport: Transport
    rows: Ints  # that it moved
    muted: Ints  # those that would alert but for a change which is still on probation


class View(NamedTuple):
    features: Floats
    codes: Codes
    scores: Scores
    carried: tuple[Carried, ...] = ()

    def take(self, rows: Ints) -> "View":
        score, cluster, margin = self.scores
        scores = Scores(score[rows], cluster[rows], margin[rows])
        return View(self.features[rows], self.codes[rows], scores)

    def replaced(self, changes: list[tuple[Carried, "View"]]) -> "View":
        """A copy in which some rows are as a transport left them."""
        if not changes:
            return self
        whole = self.take(np.arange(len(self.codes)))
        for (_, rows, _), part in changes:
            whole.features[rows], whole.codes[rows] = part.features, part.codes
            for scores, new in zip(whole.scores, part.scores, strict=True):
                scores[rows] = new
        return whole._replace(carried=tuple(carried for carried, _ in changes))


@dataclass(kw_only=True)
class AdaptedVerdicts(Verdicts):
    """Reasons that blame what is odd under the new normal, and expect the new normal's values."""

    view: View

    def reasons(self, rows: Ints) -> Reasons:
        view, model = self.view, self.model
        reasons = model.explain(view.features[rows], view.codes[rows])
        numeric = (reasons.field >= 0) & (reasons.field < len(model.schema.numbers))
        for transport, moved, _ in view.carried:
            places = numeric & np.isin(rows, moved)[:, None]
            fields = reasons.field[places]
            expected = reasons.expected[places] - transport.offset[fields]
            reasons.expected[places] = expected / transport.gain[fields]
        return reasons
