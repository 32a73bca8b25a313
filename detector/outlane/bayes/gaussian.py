"""The Gaussian Bayes classifier."""

from typing import Any

from outlane.arrays import Floats
from outlane.bayes.estimator import BayesClassifier
from outlane.bayes.gaussian_classes import GaussianClasses, fit_gaussians
from outlane.bayes.labelled import Labelled


class GaussianBayes(BayesClassifier):
    """A full-covariance Gaussian and a prior for each class.

        P(class | x) ∝ P(class) · N(numbers; mean, covariance) · Π_categories P(value | class)

    The prior is the class's share of the rows. A class with at least 4(d + 1) rows, for d numbers,
    has its sample covariance; a smaller one borrows from the covariance that all classes pool.

    >>> model = GaussianBayes().fit([[0.1], [0.4], [0.2], [2.9], [3.2]], ["a", "a", "a", "b", "b"])
    >>> model.predict([[0.5], [2.5]]).tolist()
    ['a', 'b']
    """

    def fit_model(self, rows: Labelled) -> GaussianClasses:
        return fit_gaussians(rows)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(class, x), with a column for each of `classes_`."""
        return self._outputs(X)
