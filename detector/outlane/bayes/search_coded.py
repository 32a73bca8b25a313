"""Search-coded naive Bayes (Jiang and Yang, 2004)."""

from collections.abc import Callable
from typing import get_args

from outlane.arrays import Flags
from outlane.bayes.decoding import DEFAULT_DISTANCE, fit_hamming, fit_learned, fit_likelihood
from outlane.bayes.estimator import BayesClassifier
from outlane.bayes.labelled import ClassModel, Labelled
from outlane.bayes.naive import Continuous
from outlane.bayes.search_codes import search_code
from outlane.errors import InputError

DECODERS: dict[str, Callable[[Labelled, Flags, Continuous], ClassModel]] = {
    "learned": fit_learned,
    "likelihood": fit_likelihood,
    "hamming": fit_hamming,
}


class SearchCodedBayes(BayesClassifier):
    """Each class gets a word of an error-correcting code, and each bit a two-class naive Bayes.

    Parameters
    ----------
    distance
        The fewest places in which two classes' words differ, from 1 to 12.
    decoder
        How the bits give a class. "hamming" counts the bits that match its word, and "likelihood"
        multiplies their probabilities. "learned" fits weights for their log-odds, and is the only
        one whose probabilities are fit to price a decision.
    continuous
        Whether each bit's naive Bayes sees a number as "discretised" or as "gaussian".

    >>> rows = [{"sky": "clear"}, {"sky": "grey"}, {"sky": "white"}] * 5
    >>> model = SearchCodedBayes().fit(rows, ["sun", "rain", "snow"] * 5)
    >>> model.predict([{"sky": "grey"}]).tolist()
    ['rain']
    """

    def __init__(
        self,
        distance: int = DEFAULT_DISTANCE,
        decoder: str = "learned",
        continuous: Continuous = "discretised",
    ) -> None:
        self.distance = distance
        self.decoder = decoder
        self.continuous = continuous

    @property
    def code_(self) -> Flags:
        """The word of each of `classes_`, as a row of bits."""
        return search_code(len(self.classes_), self.distance)

    def fit_model(self, rows: Labelled) -> ClassModel:
        for name, known in (("decoder", tuple(DECODERS)), ("continuous", get_args(Continuous))):
            if (value := getattr(self, name)) not in known:
                raise InputError(f"{name} is {value!r}; choose from {', '.join(known)}.")
        code = search_code(rows.classes, self.distance)
        return DECODERS[self.decoder](rows, code, self.continuous)
