"""Columns of X as context."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import coo_array
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import TimeSeriesSplit

import deccal
from deccal.sklearn import DecisionCalibratedClassifier, DecisionCalibratedRegressor

CHEAP = {"rounds": {"max": 0}, "start": "boosted"}
pytestmark = pytest.mark.filterwarnings("ignore:.*calibration range")


def blind(context, **options):
    """The estimator sees nothing, so all that differs by row comes from the context."""
    return DecisionCalibratedRegressor(DummyRegressor(), context=context, config=CHEAP, **options)


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    shop = rng.choice([10, 20, 30], 600)
    table = pd.DataFrame({"noise": rng.random(600), "shop": pd.Categorical(shop)}, index=rng.permutation(600))
    return table, 8.0 * (shop == 20) + rng.normal(size=600)


def told_apart(wrapper, X, y):
    return np.mean((wrapper.predict(X) - y) ** 2) < 1.5  # the noise is 1, and the shops add 14


@pytest.mark.slow
def test_a_named_column_is_learnt_and_stays_a_category(shops):
    X, y = shops
    wrapper = blind(["shop"], cv=TimeSeriesSplit(3)).fit(X, y)
    assert told_apart(wrapper, X[["shop", "noise"]], y)
    assert told_apart(pickle.loads(pickle.dumps(wrapper)), X.to_numpy(), y)
    with pytest.warns(deccal.DeccalWarning, match="category that calibration never saw"):
        wrapper.predict(pd.DataFrame({"noise": [0.5], "shop": [21]}))
    with pytest.raises(deccal.InputError, match="no column 'shop'"):
        wrapper.predict(X.rename(columns={"shop": "store"}))
    served = wrapper.model_.predict(wrapper.raw_forecast(X), context=wrapper.context_of(X))
    assert np.array_equal(served.mean(), wrapper.predict(X))


@pytest.mark.parametrize(
    ("context", "form"),
    [
        ([1], lambda X: X),
        (True, lambda X: X.to_numpy(float)),
        ([-1], lambda X: coo_array(X.to_numpy(float))),
        ([1], lambda X: [[noise, f"shop {shop}"] for noise, shop in X.itertuples(index=False)]),
        ("shop", lambda X: pl.DataFrame({"shop": [str(each) for each in X["shop"]]})),
    ],
    ids=["position", "array", "sparse", "lists", "polars"],
)
def test_every_kind_of_table_gives_its_columns(shops, context, form):
    X = form(shops[0])
    y = shops[1]
    assert told_apart(clone(blind(context, cv=2)).fit(X, y), X, y)


def test_without_context_the_columns_are_not_seen(shops):
    wrapper = DecisionCalibratedRegressor(DummyRegressor(), config={"rounds": {"max": 0}}).fit(*shops)
    assert np.ptp(wrapper.predict(shops[0])) < 1e-9


@pytest.mark.slow
def test_a_classifier_uses_it_too(shops):
    X = shops[0]
    y = shops[1] > 4
    assert DecisionCalibratedClassifier(DummyClassifier(), context=["shop"], config=CHEAP).fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize(
    ("context", "words"), [(["shp"], "no column 'shp'"), ([2], "2 is neither"), ([False, True], "False is neither")]
)
def test_a_column_that_is_not_there_is_refused(shops, context, words):
    with pytest.raises(deccal.InputError, match=words):
        blind(context).fit(*shops)


def test_texts_have_no_columns():
    with pytest.raises(deccal.InputError, match="X has none"):
        blind(True).fit(["a text"] * 10, np.arange(10))
