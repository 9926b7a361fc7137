"""Distributions, quantiles and weighted samples of vectors, and the scenarios of every form."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deccal
from deccal.core.atoms import Atoms
from deccal.core.domain import Domain
from deccal.forecasts.independent import independent_ranks
from deccal.forecasts.piece import Mixture
from deccal.forecasts.stored import restored, stored

MEANS = np.array([[0.0, 10, 100], [1, 20, 200], [2, 30, 300], [3, 40, 400]])
SPREADS = np.array([1.0, 2, 30])
LEVELS = [0.9, 0.1, 0.5]
QUANTILES = stats.norm(MEANS[:, None], SPREADS).ppf(np.array(LEVELS)[:, None])
FORMS = {
    "normal": lambda at: deccal.Parametric(stats.norm(MEANS[..., at], SPREADS[at])),
    "t": lambda at: deccal.Parametric(stats.t(2 + SPREADS[at], loc=MEANS[..., at], scale=3)),
    "poisson": lambda at: deccal.Parametric(stats.poisson(MEANS[..., at] + 1)),
    "quantiles": lambda at: deccal.Quantiles(QUANTILES[..., at], LEVELS),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_dimension_is_the_forecast_of_that_number(form):
    vectors = FORMS[form](slice(None))
    assert vectors.domain == Domain("vector", 3)
    for axis in range(3):
        numbers = FORMS[form](axis)
        assert np.array_equal(vectors.quantiles([0.01, 0.3])[..., axis], numbers.quantiles([0.01, 0.3]))
        assert np.array_equal(vectors.cdf(MEANS + 0.5)[:, axis], numbers.cdf(MEANS[:, axis] + 0.5))
        assert vectors.mean()[:, axis] == pytest.approx(numbers.mean(), abs=0.02 * SPREADS[axis])


@pytest.mark.parametrize("form", FORMS)
def test_the_history_gets_back_the_form_that_it_stored(form):
    vectors = FORMS[form](slice(None))
    again = restored(*stored(vectors), vectors.domain)
    assert type(again) is type(vectors)
    assert np.array_equal(again.quantiles([0.2, 0.99]), vectors.quantiles([0.2, 0.99]))


@pytest.mark.parametrize("dimensions", [2, 5, 20, 50])
def test_dimensions_are_independent_until_calibrated(dimensions):
    forecast = deccal.Parametric(stats.norm(np.zeros((1, dimensions))))
    loss = deccal.Loss(["total", "all below"], lambda y: np.c_[y.sum(axis=1) ** 2, (y < 2).all(axis=1)])
    squared, chance = forecast.expected_loss(loss)[0]
    assert squared == pytest.approx(dimensions, rel=0.05)
    assert chance == pytest.approx(stats.norm.cdf(2) ** dimensions, abs=0.06)
    ranks = independent_ranks(dimensions)
    assert (np.sort(ranks) == np.arange(ranks.shape[1])).all()


def test_draws_are_fresh_and_follow_the_seed():
    forecast = FORMS["normal"](slice(None))
    draws = forecast.sample(2000, seed=1)
    assert len(np.unique(draws[0, :, 0])) == 2000
    assert np.corrcoef(draws[0].T) == pytest.approx(np.eye(3), abs=0.08)
    assert np.array_equal(draws, forecast.sample(2000, seed=1))
    assert not np.array_equal(draws, forecast.sample(2000, seed=2))


def test_a_gap_in_one_dimension_leaves_the_row_with_no_forecast():
    means = MEANS.copy()
    means[1, 2] = np.nan
    for forecast in (deccal.Parametric(stats.norm(means)), deccal.Quantiles(means[:, None], 0.5)):
        assert forecast.missing.tolist() == [False, True, False, False]
        assert np.isnan(forecast.quantiles(0.5)[1]).all()


def test_crossing_quantiles_are_sorted_within_their_dimension():
    with pytest.warns(deccal.DeccalWarning, match="cross in 1 row"):
        forecast = deccal.Quantiles([[[2, 10], [1, 20]], [[1, 10], [2, 20]]], [0.1, 0.9])
    assert forecast.quantiles([0.1, 0.9]).tolist() == [[[1, 10], [2, 20]]] * 2


def test_one_dimension_without_a_mean_is_warned_of():
    with pytest.warns(deccal.DeccalWarning, match="infinite or undefined mean"):
        deccal.Parametric(stats.t([[1, 30]])).expected_loss(deccal.Loss([0], lambda y: np.abs(y[:, :1])))


FRAME = pd.DataFrame(MEANS + 1, columns=list("abc"))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: deccal.Parametric(stats.norm(MEANS, np.ones(4))), r"shapes .*\(4, 3\).*\(4,\).*None"),
        (lambda: deccal.Parametric(stats.norm(MEANS, np.ones((4, 2)))), "shapes"),
        (lambda: deccal.Parametric(stats.norm(np.ones((4, 3, 2)))), "shapes"),
        (lambda: deccal.Parametric(stats.norm(MEANS, [1, -1, 1])), "dimension 1 of row 0"),
        (lambda: deccal.Parametric(stats.norm(FRAME, FRAME[list("cba")])), "different orders"),
        (lambda: deccal.Parametric(stats.norm(FRAME, FRAME.std()[::-1])), "different orders"),
        (lambda: deccal.Parametric(stats.norm(FRAME, FRAME[::-1])), "indexes"),
        (lambda: deccal.audit(deccal.Parametric(stats.norm(FRAME)), FRAME[list("cba")]), "different orders"),
        (lambda: deccal.Quantiles(np.ones((4, 2, 3)), LEVELS), r"\(n, levels, d\)"),
        (lambda: deccal.Quantiles(np.ones((4, 3, 0)), LEVELS), "do not fit"),
        (lambda: deccal.Samples(MEANS, weights=np.ones(4)), "a weight for each member"),
        (lambda: deccal.Samples(MEANS, weights=[1, -1, 1]), "row 0 is negative"),
        (lambda: deccal.Samples(MEANS, weights=[1, None, 1]), "row 0 is missing"),
        (lambda: deccal.Samples(MEANS, weights=np.eye(4, 3)), "row 3 is 0"),
        (lambda: deccal.Samples(FRAME, weights=FRAME[::-1]), "indexes"),
    ],
)
def test_bad_shapes_and_values_are_refused(make, words):
    with pytest.raises(deccal.InputError, match=words):
        make()


@pytest.mark.parametrize("shape", [(6, 4), (6, 4, 2)])
def test_whole_weights_are_repeated_members(rng, shape):
    values = rng.normal(size=shape)
    values[0, 1] = np.nan
    counts = [2, 1, 0, 3]
    weighted = deccal.Samples(values, weights=counts)
    repeated = deccal.Samples(values.repeat(counts, axis=1))
    for forecast in (weighted, restored(*stored(weighted), weighted.domain)):
        assert forecast.mean() == pytest.approx(repeated.mean())
        assert np.array_equal(forecast[2:].quantiles([0, 0.3, 0.6, 1]), repeated[2:].quantiles([0, 0.3, 0.6, 1]))


def squares(outcomes):
    return (outcomes.reshape(len(outcomes), -1) ** 2).sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("forecast", "function"),
    [
        (deccal.Point([1, None, 3]), squares),
        (deccal.Point([[1, 2]]), squares),
        (deccal.Samples([[1, None, 5], [2, 3, 4]], weights=[1, 2, 3]), squares),
        (deccal.Parametric(stats.poisson([1, np.nan, 30])), squares),
        (FORMS["quantiles"](slice(None)), squares),
        (deccal.Probabilities([[0.2, 0.8], [0.5, 0.5]], ["cat", "dog"]), lambda y: 1.0 * (y == "cat")[:, None]),
        (deccal.Probabilities([[0.2, 0.8], [None, None]], ["cat", "dog"]), lambda y: 1.0 * (y == "cat")[:, None]),
        (deccal.Labels([[0.2, 0.7, 0.5], [0.9, 0.1, 0.3]]), lambda y: y.prod(axis=1, keepdims=True)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_scenarios_give_the_expected_loss(forecast, function):
    outcomes, weights = forecast.scenarios()
    expected = forecast.expected_loss(deccal.Loss([0], function))[:, 0]
    assert outcomes.shape[:2] == weights.shape
    assert np.array_equal(np.isnan(weights).all(axis=1), forecast.missing)
    for row in np.flatnonzero(~forecast.missing):
        assert weights[row].sum() == pytest.approx(1)
        assert weights[row] @ function(outcomes[row])[:, 0] == pytest.approx(expected[row])


def test_scenarios_have_no_negative_weights_and_agree_with_the_quantiles():
    atoms = Atoms.plain("number", np.array([[[3.0], [1], [2], [4]]]), np.array([[0.3, 0.5, -0.1, 0.3]]))
    signed = Mixture(Domain("number"), atoms)
    outcomes, weights = signed.scenarios()
    assert weights.min() >= 0
    levels = [0.2, 0.44, 0.46, 0.8]
    assert np.array_equal(deccal.Samples(outcomes, weights).quantiles(levels), signed.quantiles(levels))


def test_scenarios_of_no_forecasts_and_of_too_many():
    assert np.isnan(deccal.Point([None, None]).scenarios()[1]).all()
    assert len(deccal.Point([1.0])[:0].scenarios()[0]) == 0
    with pytest.raises(deccal.InputError, match="Take some rows"):
        deccal.Parametric(stats.norm(np.zeros((130_000, 8)))).scenarios()
