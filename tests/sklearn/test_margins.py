"""Classifiers that give margins in place of probabilities."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from deccal.sklearn import DecisionCalibratedClassifier, GapScorer

QUICK = {"rounds": {"max": 1}}
AS_GIVEN = {"rounds": {"max": 0}, "start": "as-given"}  # where only the raw forecast matters
WRAPS = {
    "bare": lambda shape: SVC(decision_function_shape=shape),
    "pipeline": lambda shape: make_pipeline(StandardScaler(), SVC(decision_function_shape=shape)),
    "search": lambda shape: GridSearchCV(make_pipeline(SVC()), {"svc__decision_function_shape": [shape]}, cv=2),
}


@pytest.mark.parametrize("count", [3, pytest.param(4, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "wrap", ["bare", *(pytest.param(name, marks=pytest.mark.slow) for name in ("pipeline", "search"))]
)
def test_one_against_one_margins_give_what_one_against_the_rest_do(wrap, count, rng):
    y = rng.integers(count, size=200)
    x = rng.normal(2 * np.eye(count)[y])
    found = []
    for shape in ("ovo", "ovr"):
        trained = WRAPS[wrap](shape).fit(x, y)
        wrappers = [
            DecisionCalibratedClassifier(each, cv=2, config=AS_GIVEN) for each in (trained, FrozenEstimator(trained))
        ]
        found.append(
            [*(each.fit(x, y).raw_forecast(x).probabilities() for each in wrappers), GapScorer()(trained, x, y)]
        )
    for one, other in zip(*found, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "unit"), [(SGDClassifier(random_state=0), 1000), (RidgeClassifier(1e9, fit_intercept=False), 1)]
)
@pytest.mark.slow
def test_margins_of_any_size_are_calibrated(estimator, unit, rng):
    z = rng.normal(size=6000)
    x = unit * z[:, None]
    y = rng.random(6000) < expit(2 * z)
    wrapper = DecisionCalibratedClassifier(FrozenEstimator(estimator.fit(x[:3000], y[:3000])), config=QUICK)
    assert np.abs(wrapper.fit(x[3000:], y[3000:]).predict_proba(x)[:, 1] - expit(2 * z)).mean() < 0.025


def test_a_wrapper_of_the_first_release_keeps_its_plain_softmax(rng):
    x = 1000 * rng.normal(size=(100, 1))
    wrapper = DecisionCalibratedClassifier(SGDClassifier(random_state=0), config=QUICK).fit(
        x, rng.normal(x[:, 0], 500) > 0
    )
    del wrapper._margin_unit
    margins = np.c_[np.zeros(100), wrapper.estimator_.decision_function(x)]
    np.testing.assert_allclose(wrapper.raw_forecast(x).probabilities(), softmax(margins, axis=1), atol=1e-12)
