"""Wild values in a fit's rows, forecasts unlike any that it saw, and outcomes that break its guessed bounds."""

import numpy as np
import pytest

import deccal
from shops import BAKER, QUICK, chain, fit, known, run, times, update

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
NO_ROUNDS = {"rounds": {"max": 0}}


@pytest.mark.parametrize(("column", "days", "factor"), [("demand", 1, 1000), ("forecast", 8, 1e7)])
@pytest.mark.slow
def test_wild_values_in_the_past_do_not_set_todays_orders(column, days, factor):
    table = chain(61, 12)
    shops = table.shop >= 0 if column == "demand" else table.shop == 3
    spoilt = times(table, shops & table.day.between(20, 19 + days), factor, column)
    loss = deccal.loss("newsvendor", under=1, over=1).subject_to(fill_rate=0.95)
    today = known(table[table.day == 60])
    clean, found = (fit(each[each.day < 60], NO_ROUNDS).predict(**today).decide(loss) for each in (table, spoilt))
    np.testing.assert_allclose(found, clean, rtol=0.1)


@pytest.mark.slow
def test_a_day_in_the_wrong_unit_does_not_poison_a_refit():
    table = times(chain(81, 8), chain(81, 8).day == 45, 1000)
    model = update(fit(table[table.day < 40]), table[table.day.between(40, 79)])
    today = table[table.day == 80]
    assert model.last_update.refitted
    np.testing.assert_allclose(model.predict(**known(today)).mean(), today.forecast, rtol=0.15)


@pytest.mark.slow
def test_a_real_heavy_tail_keeps_its_weight(rng):
    claims = (rng.random(4000) < 0.2) * rng.lognormal(6, 1.8, 4000)
    forecast = deccal.Point(np.full(4000, 300.0))
    model = deccal.calibrate(forecast, claims, config=NO_ROUNDS)
    assert model.summary.rows >= 3999
    assert model.predict(forecast[:1]).mean() == pytest.approx(claims.mean(), rel=0.2)


@pytest.mark.parametrize("placeholder", [-999_999_999_999, 9e15])
@pytest.mark.slow
def test_placeholders_in_context_count_as_missing(rng, placeholder):
    x = rng.normal(size=1000)
    truth = 10 + 3.0 * (np.abs(x) > 0.7)
    outcomes = truth + rng.normal(size=1000)
    forecast = deccal.Point(np.full(1000, 10.0))
    found = []
    for filler in (placeholder, np.nan):
        context = {"x": np.where(np.arange(1000) % 100, x, filler)}
        model = deccal.calibrate(forecast, outcomes, context=context, config=NO_ROUNDS)
        found.append(model.predict(forecast, context=context).mean())
    np.testing.assert_allclose(*found)
    assert np.mean((found[0] - truth) ** 2) < 0.5


@pytest.fixture(scope="module", params=[1, 2], ids=["number", "vector"])
def uninformed(request):
    """A model of ten series whose forecast wobbles about the right level for no reason, and those levels."""
    rng = np.random.default_rng(0)
    table = chain(80, 10)
    level = np.outer(50.0 + 10 * table.shop, np.arange(1, request.param + 1)).squeeze()
    forecast = deccal.Point(level * rng.lognormal(0, 0.15, level.shape))
    return deccal.calibrate(forecast, rng.poisson(level), time=table.day, series=table.shop), level[:10]


@pytest.mark.parametrize("factor", [0, 0.1, 4, 50])
@pytest.mark.slow
def test_a_forecast_beyond_all_evidence_is_followed(uninformed, factor):
    model, level = uninformed
    means = model.predict(deccal.Point(factor * level), series=np.arange(10)).mean()
    np.testing.assert_allclose(means / level, factor, rtol=0.3, atol=0.1)


def test_a_new_small_series_does_not_get_the_large_ones_level(uninformed):
    model, level = uninformed
    small = level[:1] / 10
    assert model.predict(deccal.Point(small), series=["new"]).mean() == pytest.approx(small, rel=0.5)


@pytest.mark.slow
def test_where_the_fit_saw_forecasts_of_zero_the_evidence_decides():
    table = chain(80, 10)
    table = times(table, table.day % 7 == 0, 0, "forecast")
    means = fit(table, NO_ROUNDS).predict(deccal.Point(np.zeros(10)), series=np.arange(10)).mean()
    np.testing.assert_allclose(means, 40 + 4 * np.arange(10), rtol=0.3)


def capped(rng):
    """Up to 3 are sold a day. From day 210 the demand is about 10."""
    table = chain(225, 20)
    table["forecast"] = rng.uniform(1, 2, len(table))
    table["demand"] = np.where(table.day < 210, rng.binomial(3, table.forecast / 3), rng.poisson(10, len(table)))
    return table[table.day < 210], table[table.day >= 210]


@pytest.mark.slow
def test_a_guessed_cap_gives_way_to_outcomes_and_to_forecasts_far_above_it(rng):
    past, later = capped(rng)
    model = fit(past)
    assert model.predict(**known(later)).quantiles([0.999]).max() == 3
    assert model.predict(**known(later.assign(forecast=10.0))).mean().min() > 7
    _, ordered = run(model, later)
    assert ordered.order[ordered.day == 224].mean() > 8


@pytest.mark.slow
def test_a_stated_cap_stays(rng):
    past, later = capped(rng)
    model = fit(past, QUICK | {"outcome": {"upper": 3}})
    _, ordered = run(model, later.assign(forecast=10.0))
    assert ordered.order.max() == 3


@pytest.mark.slow
def test_a_guessed_step_gives_way():
    table = chain(120, 40)
    table["demand"] = np.where(table.day < 110, (table.demand / 12).round() * 12, table.demand)
    _, ordered = run(fit(table[table.day < 105]), table[table.day >= 105])
    assert (ordered.order[ordered.day <= 110] % 12 == 0).all()
    assert (ordered.order[ordered.day > 112] % 12 != 0).mean() > 0.5
    assert (ordered.order % 1 == 0).all()


@pytest.mark.parametrize("fitted", [110, 130], ids=["in updates", "in the fit"])
@pytest.mark.slow
def test_a_floor_of_zero_gives_way_only_for_the_series_that_break_it(rng, fitted):
    table = chain(131, 40).assign(forecast=lambda table: table.forecast / 100)
    table["demand"] = rng.poisson(table.forecast).astype(float)
    is_refund = (table.shop == 0) & (table.day >= 110)
    table.loc[is_refund, "demand"] = -rng.integers(1, 4, is_refund.sum())
    table.loc[(table.shop == 1) & (table.day == 125), "demand"] = -1  # one stray return
    model = fit(table[table.day < fitted], NO_ROUNDS)
    if fitted < 130:
        model = update(model, table[table.day.between(fitted, 129)])
    today = table[table.day == 130]
    for forecast in (today.forecast, today.forecast - 3):
        calibrated = model.predict(**known(today.assign(forecast=forecast)))
        assert calibrated.quantiles([0.1])[0, 0] < 0
        assert calibrated.quantiles([0.001])[1:].min() == 0
        assert calibrated.decide(BAKER)[1:].min() >= 0
