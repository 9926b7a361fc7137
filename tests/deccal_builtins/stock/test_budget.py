"""Orders that share a budget, against cvxpy's optimum."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import deccal

ROWS, DRAWS = 7, 12
SEEDS = [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))]  # each needs a solver's proof


def problem(seed, *names):
    rng = np.random.default_rng(seed)
    draws = rng.gamma(3, rng.uniform(3, 12, (ROWS, 1)), (ROWS, DRAWS))
    options = {
        "under": rng.uniform(1, 9, ROWS),
        "over": rng.uniform(0.5, 2, ROWS),
        "on_hand": rng.uniform(0, 15, ROWS),
        "minimum": rng.uniform(0, 20, ROWS),
        "setup": rng.uniform(0, 30, ROWS),
        "pack": rng.choice([1.0, 4, 6, 12], ROWS),
    }
    price = rng.uniform(0.5, 5, ROWS).round(2)
    budget = round(rng.uniform(0.2, 0.9) * price @ draws.mean(axis=1))
    return draws, {name: options[name] for name in ("under", "over", *names)}, price, budget


def optimum(draws, price, budget, under, over, on_hand=0, minimum=None, setup=None, pack=None, floor=0):
    orders = cp.Variable(ROWS) if pack is None else cp.multiply(pack, cp.Variable(ROWS, integer=True))
    short, spare = (cp.Variable(draws.shape, nonneg=True) for _ in range(2))
    stock = cp.reshape(orders + on_hand, (ROWS, 1), order="C") @ np.ones((1, DRAWS))
    limits = [price @ orders <= budget, orders >= floor, short - spare == draws - stock]
    loss = cp.sum(under @ short + over @ spare) / DRAWS
    if minimum is not None:
        placed = cp.Variable(ROWS, boolean=True)
        limits += [orders <= 300 * placed, orders >= cp.multiply(minimum, placed)]
        loss += setup @ placed
    return cp.Problem(cp.Minimize(loss), limits).solve(cp.HIGHS, mip_rel_gap=0), limits[0].dual_value


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "names", [(), ("on_hand",), ("pack",), ("minimum", "setup"), ("pack", "on_hand", "minimum", "setup")]
)
def test_orders_reach_the_optimum_within_the_budget(seed, names):
    draws, options, price, budget = problem(seed, *names)
    plan = deccal.Samples(draws).plan(deccal.loss("newsvendor", **options).subject_to(budget=budget, price=price))
    orders, (least, dual) = plan["action"], optimum(draws, price, budget, **options)
    short = draws.T - orders - options.get("on_hand", 0)
    losses = np.maximum(options["under"] * short, -options["over"] * short).mean(axis=0)
    np.testing.assert_allclose(plan["expected_loss"], losses + options.get("setup", 0) * (orders > 0))
    assert price @ orders <= budget and plan["expected_loss"].sum() == pytest.approx(least, rel=1e-6)
    assert ((orders == 0) | (orders >= options.get("minimum", 0))).all()
    assert "pack" not in options or not (orders % options["pack"]).any()
    if dual is not None:
        np.testing.assert_allclose(plan["shadow_price"], dual, atol=1e-7)


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_listed_orders_reach_the_optimum(seed):
    draws, options, price, budget = problem(seed)
    loss = deccal.loss("newsvendor", actions=np.arange(120, -1, -6), **options).subject_to(budget=budget, price=price)
    orders, promised = deccal.Samples(draws).decisions(loss)
    assert price @ orders <= budget
    assert promised.sum() == pytest.approx(optimum(draws, price, budget, pack=np.full(ROWS, 6), **options)[0])


@pytest.mark.slow
def test_whole_outcomes_get_whole_orders():
    rng, (_, options, price, _) = np.random.default_rng(0), problem(0)
    level = rng.uniform(5, 30, 600)
    model = deccal.calibrate(deccal.Point(level), rng.poisson(level))
    forecast = model.predict(deccal.Point(level[:ROWS]))
    orders, promised = forecast.decisions(deccal.loss("newsvendor", **options).subject_to(budget=200.5, price=price))
    table, pick = (
        forecast.expected_loss(deccal.loss("newsvendor", actions="0:60", **options)),
        cp.Variable((ROWS, 61), boolean=True),
    )
    limits = [cp.sum(pick, axis=1) == 1, price @ pick @ np.arange(61) <= 200.5]
    least = cp.Problem(cp.Minimize(cp.sum(cp.multiply(table, pick))), limits).solve(cp.HIGHS, mip_rel_gap=0)
    assert not (orders % 1).any() and price @ orders <= 200.5 and promised.sum() == pytest.approx(least)


def test_a_target_is_a_floor_and_one_beyond_the_budget_is_refused():
    draws, options, price, _ = problem(1)
    floor, loss = np.sort(draws)[:, 5], deccal.loss("newsvendor", **options)
    budget = 1.1 * price @ floor
    orders, promised = deccal.Samples(draws).decisions(loss.subject_to(budget=budget, price=price, service=0.5))
    assert (orders >= floor).all()
    assert promised.sum() == pytest.approx(optimum(draws, price, budget, floor=floor, **options)[0])
    with pytest.raises(deccal.InputError, match=f"cannot be met.*cost {str(price @ floor)[:6]}") as caught:
        deccal.Samples(draws).decide(loss.subject_to(budget=0.8 * budget, price=price, service=0.5))
    assert caught.value.code == "limit-not-met"


@pytest.mark.parametrize("terms", [{}, {"pack": 6}, {"minimum": 15, "setup": 5}])
def test_each_group_gets_what_it_would_alone(terms):
    rng = np.random.default_rng(0)
    demand, price = deccal.Samples(rng.gamma(3, 10, (12_000, 50))), rng.uniform(1, 3, 12_000).round(1)
    per = pd.DataFrame({"shop": rng.choice(["a", "b"], 12_000), "week": rng.integers(0, 40, 12_000)})
    budget, loss = 400.0 * per.week, deccal.loss("newsvendor", under=4, over=1, **terms)
    orders = demand.decide(loss.subject_to(budget=budget, price=price, per=per))
    for (_, week), rows in per.groupby(["shop", "week"]).indices.items():
        assert price[rows] @ orders[rows] <= 400 * week * (1 + 1e-12)
        if week % 8 == 0:
            alone = demand[rows].decide(loss.subject_to(budget=400 * week, price=price[rows]))
            np.testing.assert_array_equal(orders[rows], alone)


def test_a_budget_that_is_not_used_up_changes_nothing():
    demand, loss = deccal.Quantiles([[5, 10, 20], [1, 2, 4]], [0.1, 0.5, 0.9]), deccal.loss("newsvendor", under=4)
    plan = demand.plan(loss.subject_to(budget=100))
    np.testing.assert_allclose([plan["action"], plan["expected_loss"]], demand.decisions(loss))
    assert plan["shadow_price"].tolist() == [0, 0]


def test_like_rows_share_alike_and_free_or_missing_ones_take_nothing_of_the_budget():
    demand, loss = deccal.Point([10, 10, 10, np.nan]), deccal.loss("newsvendor", under=4)
    plan = demand.plan(loss.subject_to(budget=6, price=[1, 1, 0, 1]), explain=True)
    np.testing.assert_allclose([plan["action"], plan["expected_shortage"]], [[3, 3, 10, np.nan], [7, 7, 0, np.nan]])
    assert plan["shadow_price"][0] == pytest.approx(4)


def test_rows_that_share_a_budget_must_agree_on_it():
    with pytest.raises(deccal.InputError, match="is 7 in row 2, and 5 in another"):
        deccal.Point([np.nan, 1, 2]).decide(deccal.loss("newsvendor", under=4).subject_to(budget=[5, 5, 7]))
