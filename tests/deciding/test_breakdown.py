"""The columns that add up to each order, against closed forms and brute force."""

import numpy as np
import pytest
from scipy import stats

import deccal
from deccal.protocols import Continuum
from path_worlds import QUICK, backtest_table, deviation_of_total, fitted, predicted

PARTS = ["raw_forecast", "correction", "safety_stock", "stock_on_hand", "rounding_or_limits"]
RNG = np.random.default_rng(0)
DRAWS = RNG.gamma(2, RNG.uniform(2, 15, (12, 1)), (12, 51)).round(1)
ON_HAND = RNG.uniform(-5, 60, 12).round(1)
TERMS = [{}, {"pack": 6}, {"minimum": 20}, {"setup": 15}, {"actions": "0:240:12"}]
LIMITS = [{}, {"service": 0.9}, {"fill_rate": 0.95}, {"risk": "cvar:0.8"}, {"budget": 90}]
LIMITS += [{"service": 0.9, "fill_rate": 0.95}, {"service": 0.9, "budget": 900, "per": np.arange(12) % 2}]


def seller(**terms):
    return deccal.loss("newsvendor", **{"under": 4, "over": 1, **terms})


def parts(forecast, loss):
    plan = forecast.plan(loss, explain=True)
    assert [name for name in plan if name.startswith("from_")] == [f"from_{each}" for each in PARTS]
    found = {each: plan[f"from_{each}"] for each in PARTS}
    np.testing.assert_allclose(sum(found.values()), plan["action"], atol=1e-9)
    np.testing.assert_array_equal(plan["action"], forecast.decide(loss))
    return found


@pytest.mark.parametrize("limits", LIMITS, ids="+".join)
def test_only_the_last_two_parts_depend_on_stock_and_terms(limits):
    demand = deccal.Samples(DRAWS)
    free = {name: each for name, each in limits.items() if name not in ("budget", "per")}
    wanted = demand.decide(seller().subject_to(**free))
    if "budget" in limits:  # costs then choose, and a target is a floor
        wanted = np.maximum(wanted, demand.decide(seller()))
    for terms in TERMS:
        found = parts(demand, seller(on_hand=ON_HAND, **terms).subject_to(**limits))
        np.testing.assert_allclose(found["raw_forecast"], DRAWS.mean(axis=1))
        np.testing.assert_allclose(found["safety_stock"], wanted - DRAWS.mean(axis=1), atol=1e-9)
        np.testing.assert_array_equal(found["stock_on_hand"], -ON_HAND)
        assert not found["correction"].any()


def test_an_order_of_a_normal_forecast_part_by_part():
    demand = deccal.Parametric(stats.norm([100, 100, np.nan, 100], 20))
    found = parts(demand, seller(on_hand=[30, 500, 0, np.nan], pack=12).subject_to(service=0.95))
    safety = 20 * stats.norm.ppf(0.95)
    table = np.transpose(list(found.values()))
    np.testing.assert_allclose(table[0], [100, 0, safety, -30, 108 - 70 - safety])
    np.testing.assert_allclose(table[1], [100, 0, safety, -500, 400 - safety])  # an order is never negative
    assert np.isnan(table[2:]).all()


def test_nothing_is_called_rounding_where_there_was_none():
    found = parts(deccal.Samples(DRAWS), seller())
    assert [str(each) for each in {*found["rounding_or_limits"], *found["stock_on_hand"]}] == ["0.0"]


def test_a_budget_takes_its_cut_as_a_limit():
    found = parts(deccal.Point([10, 30]), seller().subject_to(budget=25))
    assert found["rounding_or_limits"].sum() == pytest.approx(-15) and not found["safety_stock"].any()


def test_a_loss_that_says_nothing_of_its_stock():
    orders = np.arange(0, 200, 6)
    listed = deccal.Loss(orders, lambda y: (y[:, None] - orders) ** 2)
    found = parts(deccal.Samples(DRAWS), listed.subject_to(budget=60))
    best = 6 * np.round(DRAWS.mean(axis=1) / 6)
    np.testing.assert_allclose(found["raw_forecast"] + found["safety_stock"], best)

    in_fives = Continuum(lambda _: 0.5, lambda y, order, _: np.abs(y - order), lambda _: 5.0)
    found = parts(deccal.Samples(DRAWS), deccal.Loss([0], np.atleast_2d, continuum=in_fives))
    np.testing.assert_allclose(found["raw_forecast"] + found["safety_stock"], np.median(DRAWS, axis=1))


def test_a_vector_is_explained_by_its_total():
    found = parts(deccal.Point([[1, 2], [30, 40]]), seller(pack=4))
    assert (found["raw_forecast"].tolist(), found["rounding_or_limits"].tolist()) == ([3, 70], [1, 2])


@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
def test_a_distribution_with_no_mean_is_explained_too():
    found = parts(deccal.Parametric(stats.cauchy([100], 1)), seller())
    assert found["raw_forecast"] == pytest.approx(100, abs=1)


def test_a_models_correction_is_the_bias_that_it_learnt(rng):
    said = rng.uniform(80, 120, 2000)
    model = deccal.calibrate(deccal.Point(said), said + 15 + rng.normal(0, 10, 2000), config=QUICK)
    found = parts(model.predict(deccal.Point([90, 110])), seller().subject_to(service=0.9))
    assert found["raw_forecast"].tolist() == [90, 110]
    np.testing.assert_allclose(found["correction"], 15, atol=2)
    np.testing.assert_allclose(found["safety_stock"], 10 * stats.norm.ppf(0.9), atol=2)


@pytest.mark.slow
def test_totals_and_paths_begin_with_the_sum_of_the_raw_forecasts(rng):
    past, new = (backtest_table(rng, origins, np.full(6, 0.7)) for origins in (range(60), [60]))
    new = new.sample(frac=1, random_state=0).reset_index(drop=True)
    forecast = predicted(fitted(past), new)
    totals = forecast.total(3)
    raw = new[new.ds - new.cutoff <= 3].groupby("sku").f.sum()[new.sku[totals.rows]].to_numpy()
    loss = seller(on_hand=40, pack=6).subject_to(service=0.9)
    for joined, wanted in ((totals, raw), (totals[::-2], raw[::-2]), (forecast.paths(500, 3), raw)):
        found = parts(joined, loss)
        np.testing.assert_allclose(found["raw_forecast"], wanted)
        assert found["correction"].mean() == pytest.approx(15, abs=6)
        assert found["safety_stock"].mean() == pytest.approx(stats.norm.ppf(0.9) * deviation_of_total(0.7, 3), rel=0.2)
