import numpy as np
import pytest
from river import checks, datasets, evaluate, metrics, naive_bayes, preprocessing

from outlane import GaussianBayes, InputError, SearchCodedBayes
from outlane.river import Classifier


@pytest.mark.parametrize("model", [None, GaussianBayes()], ids=repr)
def test_rivers_conventions(model):
    checks.check_estimator(Classifier(model))


def test_it_beats_rivers_naive_bayes_in_a_pipeline():
    ours, theirs = (
        evaluate.progressive_val_score(
            datasets.ImageSegments().take(500),
            preprocessing.StandardScaler() | model,
            metrics.Accuracy(),
        ).get()
        for model in (Classifier(), naive_bayes.GaussianNB())
    )
    assert ours > theirs


def test_the_prediction_is_the_action_of_least_cost():
    # Nothing tells the labels apart, so the posterior is the stream's share, 1 in 10.
    def learned(miss):
        costs = {"pass": {"ok": 0, "bad": miss}, "stop": {"ok": 1, "bad": 0}}
        model = Classifier(GaussianBayes(), costs, window=20)
        for row in range(1000):
            model.learn_one({"x": 1.0}, "ok" if row % 10 else "bad")
        return model

    assert learned(8).predict_proba_one({"x": 1.0})["bad"] == pytest.approx(0.1, abs=0.002)
    assert [learned(miss).predict_one({"x": 1.0}) for miss in (8, 10)] == ["pass", "stop"]


def test_it_follows_a_change_once_the_window_has_passed():
    rng, model = np.random.default_rng(0), Classifier(window=50)
    for low, high in ("ab", "ba"):
        for x in rng.normal(size=300):
            model.learn_one({"x": x}, high if x > 0 else low)
        assert model.predict_one({"x": 1.0}) == high


def test_a_field_may_turn_out_to_be_a_category():
    model = Classifier()
    model.learn_one({}, "small")
    model.learn_one({"doors": "2"}, None)
    assert model.predict_proba_one({"doors": "many"}) == {"small": 1}
    for doors in ["2", "3", "many"] * 30:
        model.learn_one({"doors": doors}, "large" if doors == "many" else "small")
    assert model.predict_one({"doors": "many"}) == "large"


def test_a_fitted_model_is_served_as_it_is():
    records, labels = zip(*datasets.Phishing().take(200), strict=True)
    fitted = SearchCodedBayes().fit(list(records), labels)
    model = Classifier(fitted).clone()
    model.learn_one(records[0], "other")
    expected = dict(zip([False, True], fitted.predict_proba([records[0]])[0], strict=True))
    assert model.predict_proba_one(records[0]) == expected


def test_a_label_that_cannot_be_served_is_refused():
    with pytest.raises(InputError, match="lack the label 'bad'"):
        Classifier(costs={"pass": {"ok": 0}}).learn_one({"x": 1}, "bad")
