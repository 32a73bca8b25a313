"""The classifiers' accuracy beside plain naive Bayes, and search coding's speed beside its peer."""

import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer

from benchmarks.tables import print_table
from outlane import GaussianBayes, SearchCodedBayes
from outlane.arrays import Floats
from outlane.bayes.estimator import BayesClassifier
from outlane.bayes.labelled import Labelled
from outlane.bayes.naive import NaiveBayes, fit_naive

BINS = 10
FOLDS = 5
REPEATS = 5


class PlainBayes(BayesClassifier):
    """The naive Bayes that search coding uses for its columns, with no code."""

    def fit_model(self, rows: Labelled) -> NaiveBayes:
        return fit_naive(rows, np.eye(rows.classes, dtype=bool)).model


MODELS = {
    "Our plain naive Bayes": PlainBayes(),
    "Hamming": SearchCodedBayes(decoder="hamming"),
    "Likelihood": SearchCodedBayes(decoder="likelihood"),
    "Learned": SearchCodedBayes(),
    "Learned, Gaussian numbers": SearchCodedBayes(continuous="gaussian"),
    "GaussianBayes": GaussianBayes(),
}


def sets(folder: Path) -> Iterator[tuple[str, Any, Any]]:
    for path in sorted((folder / "multiclass").glob("*.csv")):
        frame = pl.read_csv(path, infer_schema_length=None).to_pandas()
        yield path.stem, frame.drop(columns="class"), frame["class"].to_numpy()


def as_array(frame: Any) -> Floats:
    """For scikit-learn: text as whole numbers, with a missing value as one more."""
    texts = frame.select_dtypes(exclude="number")
    codes = {name: texts[name].factorize(use_na_sentinel=False)[0] for name in texts}
    return frame.assign(**codes).to_numpy(float)


def scikit_learn_bayes(frame: Any) -> Any:
    """With quantile bins for numbers, which on these sets beat GaussianNB."""
    numeric = frame.columns.isin(frame.select_dtypes("number"))
    binned = (KBinsDiscretizer(BINS, encode="ordinal"), numeric)
    sizes = [BINS] * numeric.sum() + frame.loc[:, ~numeric].nunique(dropna=False).tolist()
    encoder = make_column_transformer(binned, remainder="passthrough")
    return make_pipeline(encoder, CategoricalNB(min_categories=sizes))


def accuracy(model: Any, data: Any, labels: Any) -> float:
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    return 100 * cross_val_score(model, data, labels, cv=folds, error_score="raise").mean()


def accuracy_rows(folder: Path) -> Iterator[list[object]]:
    results = []
    for name, frame, labels in sets(folder):
        peer = accuracy(scikit_learn_bayes(frame), as_array(frame), labels)
        results.append([peer, *(accuracy(model, frame, labels) for model in MODELS.values())])
        yield [name, *results[-1]]
    yield ["**Mean**", *np.mean(results, axis=0)]


def seconds(model: Any, rows: Any, labels: Any) -> Floats:
    """The least CPU time to fit, and to predict."""
    runs = []
    for _ in range(REPEATS):
        start = time.process_time()
        fitted = clone(model).fit(rows, labels)
        middle = time.process_time()
        fitted.predict(rows)
        runs.append([middle - start, time.process_time() - middle])
    return np.min(runs, axis=0)


def speed_rows(folder: Path) -> Iterator[list[object]]:
    """Both get one numeric array and one code length."""
    for name, frame, labels in sets(folder):
        rows = as_array(frame)
        classes, length = SearchCodedBayes().fit(rows, labels).code_.shape
        peer = OutputCodeClassifier(
            GaussianNB(), code_size=(length + 0.5) / classes, random_state=0
        )
        ratios = np.divide(seconds(peer, rows, labels), seconds(SearchCodedBayes(), rows, labels))
        yield [name, length, *ratios]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")  # Narrow bins, and classes of few rows.
    print_table(
        ["% right", "scikit-learn's naive Bayes", *MODELS], accuracy_rows(Path(sys.argv[1]))
    )
    headers = ["Times as fast as OutputCodeClassifier", "Code length", "Fit", "Predict"]
    print_table(headers, speed_rows(Path(sys.argv[1])))
