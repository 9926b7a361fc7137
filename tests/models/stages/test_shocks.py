"""A model that is updated through closures, rushes, shifts and typos."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import deccal
from shops import BAKER, chain, fit, known, run, times, update

START = 105  # by then there are more rows than are kept for a refit
TABLE = chain(START + 60, 40)
LATER = TABLE[TABLE.day >= START].assign(since=lambda table: table.day - START)


@pytest.fixture(scope="module")
def model():
    return fit(TABLE[TABLE.day < START])


def served(table):
    return (table.order >= table.demand).mean()


@pytest.mark.parametrize(("factor", "days"), [(0, 14), (0, 3), (3, 14), (10, 3), (1000, 1)])
@pytest.mark.slow
def test_a_shock_fades_soon_after_it_ends(model, factor, days):
    table = times(LATER[LATER.since < days + 12], LATER.since < days, factor)
    _, ordered = run(model, table)
    after = ordered[ordered.since >= days + 4]
    assert (after.order / after.forecast).between(0.9, 1.7).all()
    assert served(after) == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize(("factor", "shops"), [(0, 8), (3, 8), (30, 8), (30, 2)])
@pytest.mark.slow
def test_a_refit_does_not_bring_back_a_shock_that_has_ended(factor, shops):
    table = chain(72, 8)
    table = times(table, table.day.between(42, 55) & (table.shop < shops), factor)
    model, ordered = run(fit(table[table.day < 40]), table[table.day >= 40])
    after = ordered[ordered.day >= 59]
    assert model.summary.rows > 40 * 8
    assert (after.order / after.forecast).between(0.8, 1.7).all()


@pytest.mark.parametrize("factor", [0, 1000])
@pytest.mark.slow
def test_one_bad_series_leaves_the_others_alone(model, factor):
    table = LATER[LATER.since < 25]
    _, clean = run(model, table)
    _, spoilt = run(model, times(table, (table.shop == 7) & (table.since < 14), factor))
    healthy = table.shop != 7
    np.testing.assert_allclose(spoilt.order[healthy], clean.order[healthy], rtol=0.1)


@pytest.mark.parametrize("factor", [0.5, 1.1, 1.5, 4])
@pytest.mark.slow
def test_a_level_that_has_lasted_counts_at_every_horizon(model, factor):
    table = times(LATER, LATER.since >= 0, factor)
    later = update(model, table[table.since < 40])
    coming = table[table.since >= 40]
    for ahead in (0, 200):
        orders = later.predict(**known(coming.assign(day=coming.day + ahead))).decide(BAKER)
        assert served(coming.assign(order=orders)) == pytest.approx(0.8, abs=0.1)


@pytest.mark.slow
def test_batching_does_not_change_the_forecast(model):
    table = times(LATER, LATER.since >= 3, 1.5)
    past = table[table.since < 20]
    found = []
    for size in (1, 3, 20):
        later = model
        for _, batch in past.groupby(past.since // size):
            later = update(later, batch)
        found.append(later.predict(**known(table[table.since == 20])).mean())
    np.testing.assert_allclose(found[1:], [found[0]] * 2, rtol=1e-9)


@pytest.mark.slow
def test_a_fit_to_all_rows_is_like_a_fit_to_most_and_then_updates(model):
    table = times(TABLE, TABLE.day >= START + 5, 1.5)
    updated = update(model, table[table.day.between(START, START + 29)])
    fitted = fit(table[table.day < START + 30])
    today = table[table.day == START + 30]
    means = [each.predict(**known(today)).mean().sum() for each in (updated, fitted)]
    assert means == pytest.approx([1.5 * today.forecast.sum()] * 2, rel=0.05)
    undated = fitted.predict(deccal.Point(today.forecast), series=today.shop)
    assert undated.mean().sum() == pytest.approx(means[0], rel=0.15)


def test_the_first_update_scores_the_forecast_that_predict_gave():
    table = times(chain(40, 10), chain(40, 10).day >= 28, 2)
    model = fit(table[table.day < 39])
    today = table[table.day == 39]
    levels = (np.arange(400) + 0.5) / 400
    errors = today.demand.to_numpy()[:, None] - model.predict(**known(today)).quantiles(levels)
    crps = 2 * np.maximum(levels * errors, (levels - 1) * errors).mean()
    assert update(model, today).last_update.score == pytest.approx(crps, rel=0.02)


@pytest.mark.slow
def test_forecasts_that_blow_up_in_updates_do_not_set_later_orders(model):
    table = LATER[LATER.since < 12]
    _, clean = run(model, table)
    _, spoilt = run(model, times(table, (table.shop < 10) & (table.since < 8), 1e7, "forecast"))
    np.testing.assert_allclose(spoilt.order[table.since >= 8], clean.order[table.since >= 8], rtol=0.1)


@pytest.mark.slow
def test_updates_keep_the_tail_of_normal_errors(rng):
    day = np.arange(130).repeat(200)
    shop = np.tile(np.arange(200), 130)
    forecast = rng.uniform(80, 120, len(day))
    table = pd.DataFrame({"day": day, "shop": shop, "forecast": forecast, "demand": rng.normal(forecast, 10)})
    model = update(fit(table[day < 100], {"rounds": {"max": 0}}), table[day.clip(100, 128) == day])
    today = table[day == 129]
    quantiles = model.predict(**known(today)).quantiles([0.01, 0.99, 0.999])
    levels = stats.norm.cdf(quantiles, today.forecast.to_numpy()[:, None], 10).mean(axis=0)
    assert [levels[0], 1 - levels[1]] == pytest.approx([0.01, 0.01], rel=0.25)
    assert 1 - levels[2] < 0.002


@pytest.mark.slow
def test_updates_keep_the_weight_of_a_heavy_tail(rng):
    table = chain(160, 40).assign(forecast=100.0)
    table["demand"] = 100 * rng.lognormal(-1.125, 1.5, len(table))  # the mean is 100, and the median 32
    model = update(fit(table[table.day < START]), table[table.day.between(START, 158)])
    assert model.predict(**known(table[table.day == 159])).mean().mean() == pytest.approx(100, rel=0.15)


@pytest.mark.slow
def test_series_that_are_never_near_zero_get_no_zeros_from_those_that_are(rng):
    table = chain(150, 40)
    is_rare = table.shop < 20
    table["forecast"] = np.where(is_rare, 10.0, 1000.0)
    table["demand"] = np.where(is_rare, rng.exponential(20, len(table)) * (rng.random(len(table)) < 0.5), 0)
    table["demand"] += ~is_rare * 1000 * rng.lognormal(0, 0.3, len(table))
    model = update(fit(table[table.day < START], {"rounds": {"max": 0}}), table[table.day.between(START, 148)])
    zeros = model.predict(**known(table[table.day == 149])).cdf([0])[:, 0]
    assert zeros[20:].max() < 0.002
    assert zeros[:20].mean() == pytest.approx(0.5, abs=0.15)


@pytest.mark.slow
def test_a_closure_in_one_dimension_of_a_vector_fades_and_spares_the_other():
    first, second = chain(START + 28, 40), chain(START + 28, 40, seed=1)
    first = times(first, first.day.between(START, START + 13), 0)
    forecast = np.c_[first.forecast, second.forecast]
    demand = np.c_[first.demand, second.demand]

    def rows(chosen):
        return {"forecast": deccal.Point(forecast[chosen]), "time": first.day[chosen], "series": first.shop[chosen]}

    model = deccal.calibrate(
        outcomes=demand[first.day < START], **rows(first.day < START), config={"rounds": {"max": 0}}
    )
    for day in range(START, START + 28):
        ratios = model.predict(**rows(first.day == day)).mean() / forecast[first.day == day]
        assert ratios[:, 1] == pytest.approx(1, abs=0.15)
        assert ratios[:, 0].max() < 1.3
        model = model.update(outcomes=demand[first.day == day], **rows(first.day == day))
    assert ratios[:, 0] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("event", ["none happen", "all happen", "the forecaster blows up", "the rate rises"])
@pytest.mark.slow
def test_a_classifier_is_right_again_after_a_shock_and_follows_a_shift(rng, event):
    day = np.arange(80).repeat(400)
    said = true = expit(logit(0.2) + rng.normal(0, 0.8, len(day)))
    during = (day >= 30) & (day < 44)
    if event == "the rate rises":
        true = np.where(day >= 30, expit(logit(said) + 1), said)
    elif event == "the forecaster blows up":
        said = np.where(during, 1 - 1e-9, said)
    else:
        true = np.where(during, event == "all happen", said)
    labels = (rng.random(len(day)) < true).astype(int)

    def rows(chosen):
        return {
            "forecast": deccal.Probabilities(said[chosen]),
            "time": day[chosen],
            "series": np.arange(chosen.sum()) % 8,
        }

    known_until = 65 if event == "the rate rises" else 50
    model = deccal.calibrate(outcomes=labels[day < 30], **rows(day < 30), config={"rounds": {"max": 0}})
    new = (day >= 30) & (day < known_until)
    model = model.update(outcomes=labels[new], **rows(new))
    for coming in (day == known_until, day == 79):
        assert model.predict(**rows(coming)).probabilities()[:, 1].mean() == pytest.approx(true[coming].mean(), rel=0.2)


def troubled(rng, table):
    """With random closures, spikes, wrong units, blown-up forecasts, gaps and new series. `sold` is the true demand."""

    def some():
        first = rng.integers(table.day.min(), table.day.max())
        shops = rng.random(table.shop.max() + 1) < rng.choice([0.1, 0.5, 1])
        return table.day.between(first, first + rng.choice([0, 2, 13])) & shops[table.shop]

    for factor in rng.choice([0, 0, 0.3, 2, 5, 30], 3):
        table = times(table, some(), factor)
    table = times(table, some(), rng.choice([0, 0.1, 4]), "demand", "forecast")
    table = table.assign(sold=table.demand)
    table = times(table, table.day == rng.choice(table.day), rng.choice([0.001, 1000]))
    table = times(table, some(), 1e6, "forecast")
    table = table[~some()]
    return table.assign(shop=table.shop.mask(some(), table.shop + 1000))


@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_orders_stay_within_three_times_what_a_series_has_sold_or_is_forecast_to(model, seed):
    rng = np.random.default_rng(seed)
    if seed % 3:
        table = troubled(rng, LATER[LATER.since < 36])
        past = TABLE[TABLE.day < START]
    else:  # a small model, which refits on the way
        table = chain(66, 6, seed)
        past = table[table.day < 30]
        table = troubled(rng, table[table.day >= 30])
        model = fit(past)
    _, ordered = run(model, table)
    most = np.fmax(ordered.groupby("shop").sold.cummax(), (ordered.shop % 1000).map(past.groupby("shop").demand.max()))
    assert np.isfinite(ordered.order).all()
    assert ordered.order.min() >= 0
    assert (ordered.order <= 3 * np.maximum(most, ordered.forecast)).all()


@pytest.mark.parametrize(
    ("rate", "stuck_days", "left_out"),
    [(0.2, range(10, 18), 8 * 200), (0.2, range(2, 40, 5), 0), (0.002, (), 0)],
    ids=["an episode", "scattered days, as of rain", "days without a rare event"],
)
def test_only_an_episode_of_one_class_is_left_out_of_a_fit(rng, rate, stuck_days, left_out):
    day = np.arange(40).repeat(200)
    labels = np.where(np.isin(day, stuck_days), 1, rng.random(len(day)) < rate)
    with warnings.catch_warnings(record=True, action="always") as caught:
        deccal.calibrate(deccal.Probabilities(np.full(len(day), 0.2)), labels, time=day, config={"rounds": {"max": 0}})
    counts = [each.message.count for each in caught if getattr(each.message, "code", None) == "wild-rows"]
    assert sum(counts) == left_out
