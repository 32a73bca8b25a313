import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from outlane import GaussianBayes, InputError, SearchCodedBayes
from tests.support.servers import servers

MODELS = [
    GaussianBayes(),
    SearchCodedBayes(),
    SearchCodedBayes(decoder="hamming", continuous="gaussian"),
]


@pytest.fixture(params=MODELS, ids=repr)
def model(request):
    return clone(request.param)


@pytest.fixture(scope="module")
def data():
    frame = servers(300)
    labels = np.where(frame["latency_ms"] > 60, "hid", "hId")
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1), labels


@parametrize_with_checks(MODELS)
def test_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.to_numpy, lambda f: f.to_dict("records")],
    ids=["polars", "arrow", "array", "records"],
)
def test_every_kind_of_frame_gives_the_same_posterior(model, data, convert):
    frame, labels = data
    expected = clone(model).fit(frame, labels).predict_proba(frame)
    assert np.array_equal(model.fit(convert(frame), labels).predict_proba(convert(frame)), expected)


@pytest.mark.parametrize("convert", [list, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_labels_are_kept_exactly_as_given(model, data, convert):
    frame, labels = data
    assert model.fit(frame, convert(labels.tolist())).classes_.tolist() == ["hId", "hid"]
    assert model.score(frame, labels) > 0.97


def test_fields_are_matched_by_name_and_batching_changes_nothing(model, data):
    frame, labels = data
    whole = model.fit(frame, labels).predict_proba(frame)
    shuffled = frame[frame.columns[::-1]].assign(extra=1)
    singly = [model.predict_proba(shuffled[row : row + 1]) for row in range(20)]
    assert np.array_equal(np.vstack(singly), whole[:20])


@pytest.mark.filterwarnings("error")
def test_extreme_unseen_and_absent_values_give_a_posterior(model, data):
    frame, labels = data
    frame = frame.assign(cpu=[1e308, -np.inf, 1e30, *frame["cpu"][3:]])
    odd = [{"bytes": np.inf}, {"cpu": -1e308}, {"method": "HEAD"}, {}]
    assert model.fit(frame, labels).predict_proba(odd).sum(axis=1) == pytest.approx(1)
    assert model.score(frame, labels) > 0.97


def test_an_unreadable_cell_is_named(model, data):
    with pytest.raises(InputError, match=r"row 1.*'cpu'"):
        model.fit(*data).predict([{"cpu": 0.4}, {"cpu": "busy"}])


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (["a", None] * 150, "missing"),
        (["a", np.nan] * 150, "missing"),
        ([1.0, np.nan] * 150, "missing"),
        (["a"] * 7, "300 rows and 7 labels"),
        (range(300), "at most 256"),
    ],
)
def test_unusable_labels_are_refused(data, labels, words):
    with pytest.raises(InputError, match=words):
        GaussianBayes().fit(data[0], labels)
