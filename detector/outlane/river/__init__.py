"""Outlane as river models."""

from typing import TYPE_CHECKING

from outlane.river.detector import AnomalyDetector

if TYPE_CHECKING:
    from outlane.river.classifier import Classifier

__all__ = ["AnomalyDetector", "Classifier"]


def __getattr__(name: str) -> object:
    if name != "Classifier":
        raise AttributeError(f"module 'outlane.river' has no attribute {name!r}")
    from outlane.river.classifier import Classifier  # It brings scikit-learn.

    return Classifier
