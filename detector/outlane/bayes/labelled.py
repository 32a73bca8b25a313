"""What every classifier takes and gives: labelled rows in, a log-weight for each class out."""

from typing import NamedTuple, Protocol

import numpy as np

from outlane.arrays import Codes, Flags, Floats, Ints


class ClassModel(Protocol):
    def outputs(self, numbers: Floats, codes: Codes) -> Floats:
        """Unnormalised log-posteriors, of shape (n, classes)."""


class Labelled(NamedTuple):
    numbers: Floats  # (n, d), NaN where missing
    codes: Codes  # (n, m)
    sizes: Ints  # (m,) the number of known values of each category
    labels: Ints  # (n,) from 0 to classes − 1
    classes: int

    def take(self, rows: Ints | Flags) -> "Labelled":
        return self._replace(
            numbers=self.numbers[rows], codes=self.codes[rows], labels=self.labels[rows]
        )

    def then(self, other: "Labelled") -> "Labelled":
        """These rows, followed by the other's."""
        return self._replace(
            numbers=np.vstack([self.numbers, other.numbers]),
            codes=np.vstack([self.codes, other.codes]),
            labels=np.append(self.labels, other.labels),
        )

    def sample(self, most: int) -> "Labelled":
        """At most so many rows, in which each class keeps its share."""
        if len(self.labels) <= most:
            return self
        by_class = np.argsort(self.labels.astype(np.int16), kind="stable")
        return self.take(by_class[np.arange(most) * len(by_class) // most])

    def counts(self) -> Ints:
        return np.bincount(self.labels, minlength=self.classes)
