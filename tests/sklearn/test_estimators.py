"""The estimators among the rest of scikit-learn."""

import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import deccal
import sklearn
from deccal.sklearn import DecisionCalibratedClassifier as Classifier
from deccal.sklearn import DecisionCalibratedRegressor as Regressor
from deccal.sklearn import GapScorer, wrapper

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the calibration range:deccal.DeccalWarning")

NO_ROUNDS = {"rounds": {"max": 0}}
# Most of a small fit's time goes to choosing its start.
LOCAL = {**NO_ROUNDS, "start": "local"}
SCALING = {**NO_ROUNDS, "start": "scaling"}
ANIMALS = np.array(["cat", "dog", "emu"])


def numbers(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (n, 2))
    return X, X @ [2.0, 1.0] + X[:, 0] * rng.normal(size=n)


def animals(n, seed=0):
    """Each feature comes four times, which makes naive Bayes overconfident."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    codes = (softmax(1.5 * X, axis=1).cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
    return np.tile(X, 4), ANIMALS[codes]


@pytest.fixture
def calibrations(monkeypatch):
    """The arguments of each call of `calibrate`, which still runs."""
    calls = []

    def recorded(forecast, outcomes, **keywords):
        calls.append({"forecast": forecast, "outcomes": outcomes, **keywords})
        return deccal.calibrate(forecast, outcomes, **keywords)

    monkeypatch.setattr(wrapper, "calibrate", recorded)
    return calls


@pytest.fixture(params=[False, True], ids=["unrouted", "routed"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield request.param


def test_a_classifier_is_repaired_and_decides_by_label():
    (X, y) = animals(1500)
    (new, truth) = animals(3000, 1)
    fitted = Classifier(GaussianNB()).fit(X, y)
    raw = fitted.estimator_.predict_proba(new)
    assert log_loss(truth, fitted.predict_proba(new)) < 0.8 * log_loss(truth, raw)
    assert set(fitted.predict(new)) == set(ANIMALS)

    loss = deccal.Loss(["pet", "run"], lambda y: np.c_[5.0 * (y == "emu"), np.ones(len(y))])
    emu = fitted.predict_proba(new)[:, 2]
    np.testing.assert_allclose(fitted.expected_loss(new, loss)[:, 0], 5 * emu, atol=1e-9)
    np.testing.assert_array_equal(fitted.decide(new, loss), np.where(emu > 0.2, "run", "pet"))


@pytest.mark.slow
def test_a_regressors_quantiles_cover_and_it_survives_pickling():
    (X, y) = numbers(1500)
    (new, truth) = numbers(4000, 1)
    fitted = Regressor(LinearRegression()).fit(X, y)
    quantiles = fitted.quantiles(new, [0.1, 0.8])
    np.testing.assert_allclose((truth[:, None] <= quantiles).mean(axis=0), [0.1, 0.8], atol=0.03)
    np.testing.assert_allclose(fitted.decide(new, deccal.loss("newsvendor", under=4)), quantiles[:, 1])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).quantiles(new, [0.1, 0.8]), quantiles)


def test_a_model_with_rounds_survives_pickling_and_a_config_survives_cloning():
    X, y = animals(300)
    config = deccal.Config(preset="zhao", rounds={"epsilon": 0.02})
    fitted = clone(Classifier(GaussianNB(), config=config, registry=deccal.Registry())).fit(X, y)
    assert fitted.model_.summary.rounds
    before = fitted.predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), before)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_calibration_sees_out_of_fold_forecasts(calibrations, n_jobs):
    X, y = numbers(200)
    cv = KFold(4, shuffle=True, random_state=0)
    estimator = KNeighborsRegressor(1)
    with joblib.parallel_config("threading"):
        Regressor(estimator, cv=cv, config=LOCAL, n_jobs=n_jobs).fit(X, y)
    np.testing.assert_allclose(calibrations[0]["forecast"].mean(), cross_val_predict(estimator, X, y, cv=cv))
    assert calibrations[0]["time"] is None


def test_a_frozen_estimator_is_only_calibrated(routing):
    (X, y) = animals(300)
    (past, seen) = animals(600, 1)
    trained = GaussianNB().fit(X, y)
    weights = np.linspace(1, 2, 600)
    fitted = Classifier(FrozenEstimator(trained), config=SCALING).fit(past, seen, sample_weight=weights)
    forecast = deccal.Probabilities(trained.predict_proba(past), ANIMALS)
    direct = deccal.calibrate(forecast, seen, weights=weights, config=SCALING).predict(forecast)
    np.testing.assert_array_equal(fitted.predict_proba(past), direct.probabilities())


def test_a_frozen_classifier_keeps_its_classes():
    X, y = animals(300)
    common = y != "emu"
    fitted = Classifier(FrozenEstimator(GaussianNB().fit(X, y)), config=SCALING).fit(X[common], y[common])
    assert fitted.classes_.tolist() == ANIMALS.tolist()
    with pytest.raises(deccal.InputError, match=r"'emu'.*knows only"):
        Classifier(FrozenEstimator(GaussianNB().fit(X[common], y[common]))).fit(X, y)


@pytest.mark.slow
def test_a_time_series_split_makes_order_stand_for_time(calibrations):
    X, y = numbers(400)
    Regressor(cv=TimeSeriesSplit(3), config=LOCAL).fit(X, y)
    np.testing.assert_array_equal(calibrations[0]["time"], np.arange(100, 400))
    np.testing.assert_array_equal(calibrations[0]["outcomes"], y[100:])
    Regressor(FrozenEstimator(LinearRegression().fit(X, y)), cv=TimeSeriesSplit(), config=LOCAL).fit(X, y)
    np.testing.assert_array_equal(calibrations[1]["time"], np.arange(400))


def test_a_row_that_is_tested_twice_counts_once():
    X, y = numbers(100)
    fitted = Regressor(cv=RepeatedKFold(n_splits=2, n_repeats=3, random_state=0), config=LOCAL).fit(X, y)
    assert fitted.model_.summary.rows == 100


def test_a_class_may_be_absent_from_a_fold(calibrations):
    X, y = animals(200)
    y[0] = "ant"
    fitted = Classifier(cv=KFold(2), config=SCALING).fit(X, y)
    seen = calibrations[0]["forecast"].probabilities()[:, 0]
    assert seen[:100].max() < 1e-9 < seen[100:].min()
    assert fitted.predict_proba(X).shape == (200, 4)


@pytest.mark.parametrize("cv", [GroupKFold(3), 3], ids=["splitter", "number"])
def test_groups_stay_whole(calibrations, routing, cv):
    X, y = numbers(60)
    X = X.repeat(4, axis=0)
    y = y.repeat(4)
    groups = np.arange(60).repeat(4)
    order = np.random.default_rng(0).permutation(240)
    X = X[order]
    y = y[order]
    groups = groups[order]
    Regressor(KNeighborsRegressor(1), cv=cv, config=LOCAL).fit(X, y, groups=groups)
    assert (calibrations[0]["forecast"].mean() != y).all()  # no row met its twin
    np.testing.assert_array_equal(calibrations[0]["groups"], groups)


def test_weights_reach_the_estimator_and_the_calibration(calibrations, routing):
    X, y = numbers(200)
    weights = np.arange(200) % 2
    y = np.where(weights, y, -100)
    estimator = LinearRegression().set_fit_request(sample_weight=True) if routing else LinearRegression()
    fitted = Regressor(estimator, config=LOCAL).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(fitted.estimator_.coef_, LinearRegression().fit(X[1::2], y[1::2]).coef_)
    assert calibrations[0]["forecast"].mean().min() > 0
    assert fitted.model_.summary.rows == 100


def test_weights_that_the_estimator_does_not_get_are_not_dropped_in_silence():
    X, y = numbers(100)
    with pytest.warns(deccal.DeccalWarning, match="only the calibration is weighted"):
        Regressor(KNeighborsRegressor(), config=LOCAL).fit(X, y, sample_weight=np.ones(100))
    with sklearn.config_context(enable_metadata_routing=True):
        # Stated outright, since from scikit-learn 1.10 an estimator asks for weights by itself.
        undecided = LinearRegression().set_fit_request(sample_weight=None)
        with pytest.raises(UnsetMetadataPassedError):
            Regressor(undecided, config=LOCAL).fit(X, y, sample_weight=np.ones(100))


@pytest.mark.slow
def test_a_search_routes_groups_and_weights(calibrations):
    X, y = numbers(300)
    groups = np.arange(300) // 5
    weights = np.linspace(1, 2, 300)
    with sklearn.config_context(enable_metadata_routing=True):
        inner = LinearRegression().set_fit_request(sample_weight=True)
        estimator = Regressor(inner, cv=GroupKFold(2), config=LOCAL).set_fit_request(sample_weight=True)
        grid = {"estimator__fit_intercept": [True, False]}
        search = GridSearchCV(estimator, grid, cv=GroupKFold(2), scoring=GapScorer(), error_score="raise")
        search.fit(X, y, groups=groups, sample_weight=weights)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    np.testing.assert_array_equal(calibrations[-1]["groups"], groups)
    np.testing.assert_array_equal(calibrations[-1]["weights"], weights)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_data_frames_reach_a_pipeline_inside(frame):
    X, y = numbers(200)
    table = frame({"size": X[:, 0], "shop": np.where(X[:, 1] > 3, "north", "south")})
    inner = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough"), LinearRegression()
    )
    fitted = Regressor(inner, config=LOCAL).fit(table, pd.Series(y, index=np.arange(200)[::-1]))
    assert fitted.feature_names_in_.tolist() == ["size", "shop"]
    assert fitted.score(table, y) > 0.3


@pytest.mark.parametrize("classes", [2, 3])
def test_margins_become_probabilities(classes):
    X, y = animals(600)
    y = y if classes == 3 else y == "cat"
    fitted = Classifier(LinearSVC(), config=NO_ROUNDS).fit(X, y)
    assert log_loss(y, fitted.predict_proba(X)) < 1.03 * log_loss(y, LogisticRegression().fit(X, y).predict_proba(X))


def test_a_precomputed_kernel_is_cut_on_both_axes():
    X, y = animals(150)
    given = Classifier(SVC(kernel="precomputed"), config=SCALING).fit(X @ X.T, y)
    own = Classifier(SVC(kernel="linear"), config=SCALING).fit(X, y)
    np.testing.assert_allclose(given.predict_proba(X @ X.T), own.predict_proba(X), atol=1e-2)


def test_several_outputs_are_a_vector():
    X, y = numbers(200)
    fitted = Regressor(config=LOCAL).fit(X, np.c_[y, y + X[:, 0] ** 2])
    assert fitted.predict(X).shape == (200, 2)
    assert fitted.quantiles(X, [0.1, 0.5, 0.9]).shape == (200, 3, 2)


@pytest.mark.slow
def test_the_scorer_prefers_the_calibrated_classifier():
    X, y = animals(2400)
    scoring = {"gap": GapScorer(), "log loss": "neg_log_loss"}
    raw, calibrated = (
        cross_validate(each, X, y, cv=2, scoring=scoring)["test_gap"].mean()
        for each in (GaussianNB(), Classifier(GaussianNB(), config=NO_ROUNDS))
    )
    assert raw < calibrated - 0.03


@pytest.mark.slow
def test_the_scorer_audits_the_distribution_inside_a_pipeline_and_a_search():
    (X, y) = numbers(300)
    (new, truth) = numbers(300, 1)
    weights = np.linspace(1, 3, 300)
    pipeline = make_pipeline(StandardScaler(), Regressor(config=LOCAL))
    search = GridSearchCV(pipeline, {"decisioncalibratedregressor__cv": [2]}, cv=2).fit(X, y)
    scaler, last = search.best_estimator_
    report = deccal.audit(last.forecast(scaler.transform(new)), truth, weights=weights)
    assert GapScorer()(search, new, truth, weights) == -report.gap


def test_a_search_without_routing_weights_each_of_its_scorers():
    X, y = numbers(300)
    weights = np.linspace(1, 9, 300)
    fold = (np.arange(150), np.arange(150, 300))
    search = GridSearchCV(LinearRegression(), {}, cv=[fold], scoring={"gap": GapScorer()}, refit=False)
    search.fit(X, y, sample_weight=weights)
    trained = LinearRegression().fit(X[:150], y[:150], weights[:150])
    assert search.cv_results_["mean_test_gap"] == [GapScorer()(trained, X[150:], y[150:], weights[150:])]


@pytest.mark.slow
def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import deccal.sklearn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[sklearn]"' in run.stderr.splitlines()[-1]


def test_a_wrapper_calibrates_for_its_losses_with_each_row_s_own_costs(rng):
    X = rng.normal(size=(200, 2))
    is_noisy = np.arange(200) % 2 == 0
    y = X[:, 0] + np.where(is_noisy, 5, 0.01) * rng.normal(size=200)
    costs = np.where(is_noisy, 1e-3, 1.0)
    loss = deccal.loss("newsvendor", under=costs, over=costs, name="mine")
    frozen_fit = LinearRegression().fit(X[~is_noisy], y[~is_noisy])
    for estimator, most in ((FrozenEstimator(frozen_fit), 0.02), (LinearRegression(), 0.5)):
        told = Regressor(estimator, cv=KFold(4, shuffle=True, random_state=0), losses=[loss])
        (record,) = clone(told).fit(X, y).model_.summary.promises
        assert record.name == "mine" and record.before.realised < most
