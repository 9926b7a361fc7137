"""Ordinary input gives the same result as clean input, and wrong input says what is wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats

import deccal
from deccal.data.keys import keys_of
from truth import QUICK, biased_points, overconfident

FEW = {"rounds": {"max": 1}}


def medians(forecast, outcomes, **keywords):
    model = deccal.calibrate(deccal.Point(forecast), outcomes, config=QUICK, **keywords)
    return model.predict(deccal.Point([80.0, 120.0])).quantiles([0.5])


@pytest.fixture(scope="module")
def clean():
    """Whole numbers, which any container holds exactly, and the medians that arrays of them give."""
    forecast, outcomes = np.round(biased_points(np.random.default_rng(0), 200))
    return forecast, outcomes, medians(forecast, outcomes)


@pytest.mark.parametrize(
    "wrap",
    [list, pd.Series, pl.Series, np.float32, lambda v: pd.DataFrame({"y": v}), lambda v: pl.DataFrame({"y": v})],
)
def test_any_container_gives_the_same_model(clean, wrap):
    forecast, outcomes, expected = clean
    np.testing.assert_array_equal(medians(wrap(forecast), wrap(outcomes)), expected)


def test_rows_with_no_outcome_or_forecast_are_left_out_with_a_count(clean):
    forecast, outcomes, expected = clean
    with pytest.warns(deccal.DeccalWarning, match="2 rows of 202"):
        holey = medians([np.nan, 70, *forecast], pd.array([60, None, *outcomes], dtype="Float64"))
    np.testing.assert_array_equal(holey, expected)


def test_pandas_inputs_with_different_indexes_are_refused(rng):
    table = pd.DataFrame(np.transpose(biased_points(rng, 50)), columns=["f", "y"])
    shuffled = table.sample(frac=1, random_state=0)
    with pytest.raises(deccal.InputError, match="indexes of the forecast and outcomes"):
        deccal.calibrate(deccal.Point(table.f), shuffled.y)
    with pytest.raises(deccal.InputError, match="indexes"):
        deccal.audit(deccal.Point(table.f), table.y, weights=shuffled.f)
    with pytest.raises(deccal.InputError, match="indexes"):
        deccal.Point(table.f).decide(deccal.loss("newsvendor", under=shuffled.f))


@pytest.fixture(scope="module")
def coded():
    """Probabilities, their outcomes as codes, and their calibrated forecast."""
    given, _, codes = overconfident(np.random.default_rng(0), 400, 2)
    model = deccal.calibrate(deccal.Probabilities(given), codes, config=FEW)
    return given, codes, model.predict(deccal.Probabilities(given))


@pytest.mark.parametrize(
    ("classes", "spelt"),
    [(["b", "a"], ["b", "a"]), ([False, True], [False, True]), ([7, 3], [7.0, 3.0]), (["1", "0"], [1, 0])],
)
def test_labels_of_any_type_and_in_any_column_order(coded, classes, spelt):
    given, codes, clean = coded
    model = deccal.calibrate(deccal.Probabilities(given, classes), np.array(spelt)[codes], config=FEW)
    swapped = model.predict(deccal.Probabilities(given[:, ::-1], classes[::-1]))
    assert model.summary.changed
    assert swapped.classes == tuple(classes[::-1])
    np.testing.assert_allclose(swapped.probabilities()[:, ::-1], clean.probabilities())


def test_other_levels_or_members_at_prediction(rng):
    forecast, outcomes = biased_points(rng, 1000)

    def quantiles(centres, levels):
        return deccal.Quantiles(centres[:, None] + 5 * scipy.stats.norm.ppf(levels), levels)

    model = deccal.calibrate(quantiles(forecast, [0.1, 0.5, 0.9]), outcomes, config=FEW)
    new = np.array([100.0])
    for other in (quantiles(new, [0.05, 0.25, 0.75, 0.95]), deccal.Samples(100 + 5 * rng.normal(size=(1, 2000)))):
        np.testing.assert_allclose(model.predict(other).quantiles([0.16, 0.84])[0], [95, 115], atol=2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: deccal.Probabilities([[2.0, -1.0]]), "logits"),
        (lambda: deccal.Probabilities([[30.0, 70.0]]), "percentages"),
        (lambda: deccal.Probabilities([[0.3, 0.3]]), "sums to 0.6"),
        (lambda: deccal.Probabilities([[0.5, 0.5]], ["a", "a"]), "its own label"),
        (lambda: deccal.Point([1, np.inf]), "row 1"),
        (lambda: deccal.Point([1, "two"]), "row 1 holds 'two'"),
        (lambda: deccal.Samples([1, 2]), "deccal.Point"),
        (lambda: deccal.Samples([[1, 2], [3]]), "same length"),
        (lambda: deccal.Quantiles([[1, 2]], [10, 90]), "0.9"),
        (lambda: deccal.Quantiles([[1, 2]], [0.5, 0.5]), "twice"),
        (lambda: deccal.Parametric(scipy.stats.norm([0, 0], [1, -1])), "row 1"),
        (lambda: deccal.Parametric(scipy.stats.norm), "frozen"),
        (lambda: deccal.calibrate([1, 2], [1, 2]), "deccal.Point"),
        (lambda: deccal.calibrate(deccal.Point([]), []), "No rows"),
        (lambda: deccal.calibrate(deccal.Point([1, 2]), [1]), "1 rows of outcomes for 2"),
        (lambda: deccal.calibrate(deccal.Point([1, 2]), [1, np.inf]), "finite"),
        (lambda: deccal.calibrate(deccal.Point([1, 2]), [1, 2], weights=[1, -1]), "negative"),
        (lambda: deccal.calibrate(deccal.Point([1, 2]), [1, 2], weights=[0, 0]), "weight"),
        (lambda: deccal.calibrate(deccal.Point([1, 2]), [1, 2], time=["01/02/2024"] * 2), "ISO"),
        (lambda: deccal.calibrate(deccal.Point([1, 2]), [1, 2], groups=["a", None]), "Row 1 has no group"),
        (lambda: deccal.calibrate(deccal.Probabilities([0.1], ["cat", "dog"]), ["cot"]), "no known class.*'cat'"),
        (lambda: deccal.audit(deccal.Point([1]), [1]), "1 row cannot be split"),
        (lambda: deccal.Point([1]).probabilities(), "no classes"),
        (lambda: deccal.Point([1]).quantiles([90]), "from 0 to 1"),
        (lambda: deccal.Probabilities([0.5]).quantiles([0.5]), "no order"),
        (lambda: deccal.Probabilities(np.full((1, 10_001), 1 / 10_001)), "limit of 10,000"),
        (lambda: deccal.Point(np.zeros((1, 10_001))), "limit of 10,000"),
        (lambda: deccal.Quantiles(np.zeros((1, 10_001)), np.linspace(0, 1, 10_001)), "limit of 10,000"),
        (lambda: deccal.loss("newsvendor", under=1, actions="0:1e12:1"), "limit of 100,000"),
    ],
)
def test_wrong_input_names_its_cause(make, message):
    with pytest.raises(deccal.DeccalError, match=message):
        make()


@pytest.mark.slow
def test_constants_and_single_rows(rng):
    varied = rng.normal(10, 1, 200)
    model = deccal.calibrate(deccal.Point(varied), np.full(200, 7.5))
    np.testing.assert_allclose(model.predict(deccal.Point([10.0])).quantiles([0.01, 0.99]), 7.5)
    model = deccal.calibrate(deccal.Point(np.zeros(200)), varied)
    assert model.predict(deccal.Point([0.0])).quantiles([0.5])[0, 0] == pytest.approx(10, abs=0.3)
    assert not deccal.calibrate(deccal.Point(np.ones(200)), np.ones(200)).summary.changed
    assert not deccal.audit(deccal.Point(np.ones(200)), np.ones(200)).miscalibrated
    assert not deccal.audit(deccal.Point(varied), varied).miscalibrated
    with pytest.warns(deccal.DeccalWarning, match="too few rows"):
        model = deccal.calibrate(deccal.Point([1.0]), [2.0])
    assert model.predict(deccal.Point([1.0])).mean() == 1
    assert model.predict(deccal.Point([])).quantiles([0.5]).shape == (0, 1)


@pytest.mark.parametrize("columns", [["dog", "cat"], ["p_dog", "p_cat"]])
def test_columns_named_after_the_classes_are_matched_by_name(columns):
    frame = pd.DataFrame([[0.9, 0.1]], columns=columns)
    np.testing.assert_allclose(deccal.Probabilities(frame, ["cat", "dog"]).probabilities(), [[0.1, 0.9]])
    logits = deccal.Probabilities.from_logits(np.log(frame), ["cat", "dog"])
    np.testing.assert_allclose(logits.probabilities(), [[0.1, 0.9]])


def test_calibrating_twice_is_refused(rng):
    forecast, outcomes = biased_points(rng, 100)
    model = deccal.calibrate(deccal.Point(forecast), outcomes, config=QUICK)
    with pytest.raises(deccal.InputError, match="already"):
        model.predict(model.predict(deccal.Point(forecast)))


def test_class_columns_are_never_read_the_wrong_way_round():
    for forecast in (
        deccal.Probabilities(pd.DataFrame({"p_1": [0.9], "p_0": [0.1]})),
        deccal.Probabilities(pd.DataFrame({"dog": [0.1]}), ["dog", "cat"]),
    ):
        np.testing.assert_allclose(forecast.probabilities(), [[0.1, 0.9]])


@pytest.mark.slow
def test_columns_taken_by_position_must_keep_their_order(rng):
    table = pd.DataFrame(rng.integers(0, 2, (200, 2)), columns=["a", "b"])
    turned, config = table[["b", "a"]], {"rounds": {"max": 0}}
    model = deccal.calibrate(deccal.Point(table), table, by=table, config=config)
    for wrong in (
        lambda: model.predict(deccal.Point(turned), by=table),
        lambda: model.predict(deccal.Point(table), by=turned),
        lambda: deccal.audit(deccal.Point(table), turned),
    ):
        with pytest.raises(deccal.InputError, match="different orders"):
            wrong()
    with pytest.raises(deccal.InputError, match="another order"):
        deccal.Loss.from_matrix(pd.DataFrame(np.eye(2), ["wait", "act"]), actions=["act", "wait"])
    model = deccal.calibrate(deccal.Point(table.a), table.b, context=table.to_numpy(), config=config)
    with pytest.raises(deccal.InputError, match="had 2 columns"):
        model.predict(deccal.Point(table.a), context=np.zeros((200, 3)))


@pytest.mark.parametrize("names", [["dog_prob", "cat_prob"], ["Dog", "Cat"], ["p_dog", "p_cat"], ["pdog", "pcat"]])
def test_columns_that_are_named_after_classes_are_matched_by_name(names):
    forecast = deccal.Probabilities(pd.DataFrame([[0.9, 0.1]], columns=names), ["cat", "dog"])
    assert forecast.probabilities().tolist() == [[0.1, 0.9]]


def test_a_set_of_classes_is_refused():
    with pytest.raises(deccal.InputError, match="set has no order"):
        deccal.Probabilities([[0.9, 0.1]], {"cat", "dog"})


def test_moments_that_differ_are_different_keys():
    night = pd.date_range("2024-10-27", periods=4, freq="h", tz="Europe/Berlin")
    instants = pd.to_datetime(["2024-01-01 00:00:00.000", "2024-01-01 00:00:00.250"])
    assert len(set(keys_of(list(night), "id"))) == 4
    for each in (instants.to_numpy(), list(instants)):
        assert keys_of(each, "id").tolist() == ["2024-01-01", "2024-01-01T00:00:00.250000"]


def test_key_columns_in_a_mapping_must_line_up():
    forecast = deccal.Point(pd.Series([1.0, 2.0]))
    shops = pd.Series(["a", "b"], index=[1, 0])
    with pytest.raises(deccal.InputError, match="indexes"):
        deccal.calibrate(forecast, [1, 2], series={"shop": shops})
    with pytest.raises(deccal.InputError, match="indexes"):
        forecast.decide(deccal.loss("newsvendor", under=4, over=1).subject_to(budget=9, per={"shop": shops}))
    with pytest.raises(deccal.InputError, match="differ in length"):
        deccal.calibrate(forecast, [1, 2], series={"shop": ["a", "b"], "item": ["c"]})
