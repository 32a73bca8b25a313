"""The stage that gives each row its cluster, its margin and its score."""

from collections.abc import Iterator
from typing import Any

from outlane.calibration.cold import ColdScale, shift_cold
from outlane.features.features import Columns
from outlane.native.compiled import bind
from outlane.oneclass.distance import Distance, add_distance
from outlane.rows import Call, Rows, Stage, items_of
from outlane.scores import Scorer


class Scoring(Stage):
    """With a `cold` scale, a score means the same whether or not the row's key has a past."""

    def __init__(
        self, scorer: Scorer, columns: Columns, cold: ColdScale | None, distance: Distance | None
    ) -> None:
        self._scorer, self._distance = scorer, distance
        self._cold = (columns.sources, cold.knots, cold.shifts) if cold else None

    def advance(self, rows: Rows) -> None:
        rows.scores = self._scorer.score(rows.values, rows.codes)
        self.amend(rows)

    def amend(self, rows: Rows) -> None:
        """Turn the one-class model's scores into the rows' own."""
        for change, *arguments in self._amendments(rows):
            change(*arguments)

    def shortcut(self, row: Rows) -> list[Call]:
        if row.learn:  # No stage that has a shortcut learns from the score.
            return []
        score_row = bind(self._scorer.row_scorer(), row.values[0], row.codes[0])
        out = items_of(row.scores.score)

        def score() -> None:
            out[0] = score_row()

        return [score, *(bind(*call) for call in self._amendments(row))]

    def _amendments(self, rows: Rows) -> Iterator[tuple[Any, ...]]:
        """Kernels that change the scores in place, each with its arguments."""
        if self._cold:
            yield shift_cold, rows.scores.score, rows.values, *self._cold
        if self._distance:
            yield add_distance, rows.scores.score, rows.values, rows.swings, *self._distance.terms
