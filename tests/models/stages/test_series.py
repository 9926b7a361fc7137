import numpy as np
import pandas as pd
import pytest
from attrs import frozen
from scipy import stats
from scipy.special import expit

import deccal
from deccal.data.calendar import Calendar

START_ALONE = {"rounds": {"max": 0}}


@pytest.mark.slow
def test_series_a_thousandfold_apart_each_get_their_centre_spread_and_shape(rng, tmp_path):
    scales, series = np.geomspace(1, 1000, 12), np.arange(7200) % 12
    level, skew, bias = scales * rng.permutation(12).clip(3) * 10, np.tile([1, -1], 6), rng.normal(size=12)
    forecast = level[series] + scales[series] * rng.normal(size=7200)
    outcomes = forecast + scales[series] * (bias[series] + skew[series] * rng.exponential(size=7200))
    model = deccal.calibrate(deccal.Point(forecast), outcomes, series=series, time=np.arange(7200) // 12)
    model.save(tmp_path / "m")
    levels = np.array([0.1, 0.5, 0.9])
    found = deccal.load(tmp_path / "m").predict(deccal.Point(level), series=np.arange(12)).quantiles(levels)
    assert (found == model.predict(deccal.Point(level), series=np.arange(12)).quantiles(levels)).all()
    errors = ((found - level[:, None]) / scales[:, None] - bias[:, None]) * skew[:, None]
    reached = np.where(skew[:, None] > 0, stats.expon.cdf(errors), stats.expon.sf(errors))
    assert np.abs(reached - levels).max() < 0.08 and np.abs(reached - levels).mean() < 0.03


@pytest.mark.slow
def test_short_series_that_are_alike_lose_nothing_to_the_pool(rng):
    forecast, series = rng.normal(size=2400), np.arange(2400) // 4
    model = deccal.calibrate(deccal.Point(forecast), rng.normal(forecast), series=series, config=START_ALONE)
    found = model.predict(deccal.Point(np.zeros(600)), series=np.arange(600)).quantiles([0.1, 0.9])
    assert np.abs(found - [-1.28, 1.28]).mean() < 0.15


@pytest.mark.slow
def test_series_beyond_the_sample_learn_from_all_their_rows(rng):
    series, biases = np.arange(60_000) % 1000, rng.normal(0, 3, 1000)
    config = {**START_ALONE, "start": {"name": "local", "frame": "shift", "knots": 1}}
    model = deccal.calibrate(deccal.Point(np.zeros(60_000)), rng.normal(biases[series]), series=series, config=config)
    errors = model.predict(deccal.Point(np.zeros(1000)), series=np.arange(1000)).mean() - biases
    assert errors.std() == pytest.approx(60**-0.5, rel=0.15)


@pytest.mark.slow
def test_intermittent_series_get_their_own_chance_of_zero(rng):
    series, chances = np.arange(4000) % 20, np.linspace(0.05, 0.7, 20)
    outcomes = (1 + rng.poisson(2, 4000)) * (rng.random(4000) < chances[series])
    model = deccal.calibrate(deccal.Point(np.ones(4000)), outcomes, series=series, config=START_ALONE)
    forecast = model.predict(deccal.Point(np.ones(20)), series=np.arange(20))
    assert np.abs(forecast.cdf(0) - (1 - chances)).mean() < 0.04
    assert set(forecast.quantiles([0.2, 0.97]).ravel()) <= set(range(12))


@pytest.mark.slow
def test_series_of_classes_get_their_own_odds(rng):
    series, logits, offsets = np.arange(6000) % 20, rng.normal(size=6000), np.linspace(-1.5, 1.5, 20)
    outcomes = rng.random(6000) < expit(logits + offsets[series])
    model = deccal.calibrate(deccal.Probabilities(expit(logits)), outcomes, series=series, config=START_ALONE)
    found = model.predict(deccal.Probabilities(np.full(20, 0.5)), series=np.arange(20)).probabilities()[:, 1]
    assert np.abs(found - expit(offsets)).mean() < 0.05


@pytest.mark.slow
def test_series_of_vectors_get_their_own_centres(rng):
    series, biases = np.arange(900) % 6, rng.normal(0, 5, (6, 2))
    forecast = rng.normal(size=(900, 2))
    model = deccal.calibrate(
        deccal.Point(forecast), rng.normal(forecast + biases[series]), series=series, config=START_ALONE
    )
    assert model.predict(deccal.Point(np.zeros((6, 2))), series=np.arange(6)).mean() == pytest.approx(biases, abs=0.4)


@pytest.mark.slow
def test_series_work_with_context_by_weights_and_keys_of_two_columns(rng):
    rows = pd.DataFrame({"shop": rng.choice(["a", "b"], 2400), "item": rng.choice(["1/2", "x", "y"], 2400)})
    rows = rows.assign(sale=rng.random(2400) < 0.5, land=rng.choice(["n", "s"], 2400), time=np.arange(2400) // 10)

    def truth(rows):
        return 10 * (rows.shop == "a") * (rows["item"] == "x") + 5 * rows.sale + 20 * (rows.land == "n")

    def roles(rows):
        return {"series": rows[["shop", "item"]], "context": rows[["sale"]], "by": rows.land, "time": rows.time}

    junk = rng.random(2400) < 0.1
    outcomes, weights = rng.normal(truth(rows) + 30 * junk), np.where(junk, 1e-6, 1)
    model = deccal.calibrate(deccal.Point(np.zeros(2400)), outcomes, weights=weights, **roles(rows), config=START_ALONE)
    found = model.predict(deccal.Point(np.zeros(60)), **roles(rows[:60])).mean()
    assert found == pytest.approx(truth(rows[:60]), abs=0.8)


def test_a_new_series_gets_the_pools_forecast_for_its_size_with_one_warning(rng):
    levels = np.geomspace(10, 10_000, 40)
    forecast, series = np.tile(levels, 50), np.tile(np.arange(40), 50)
    model = deccal.calibrate(
        deccal.Point(forecast), forecast * rng.normal(1, 0.1, 2000), series=series, config=START_ALONE
    )
    with pytest.warns(deccal.DeccalWarning, match="2 rows: 'new', 'other'") as caught:
        found = model.predict(deccal.Point([50.0, 5000.0, 50.0]), series=["new", "other", 0]).quantiles([0.16, 0.84])
    assert len(caught) == 1
    assert np.diff(found[:2]).ravel() == pytest.approx([10, 1000], rel=0.25)
    with pytest.raises(deccal.InputError, match="Give each row's series"):
        model.predict(deccal.Point([50.0]))


def backtest(rng, months=60):
    """Errors whose spread is the horizon, in months."""
    origin, horizon = np.repeat(np.arange(months), 40), np.tile(np.arange(40) % 4 + 1, months)
    first = np.datetime64("2015-01")
    when = {"time": (first + origin + horizon).astype("M8[D]"), "origin": (first + origin).astype("M8[D]")}
    return rng.normal(0, horizon), when


@pytest.mark.slow
def test_the_origin_gives_each_horizon_its_spread_and_both_are_optional(rng):
    outcomes, when = backtest(rng)
    model = deccal.calibrate(deccal.Point(np.zeros(2400)), outcomes, **when, config=START_ALONE)

    def spreads(**given):
        return np.diff(model.predict(deccal.Point([0.0, 0.0]), **given).quantiles([0.159, 0.841])).ravel() / 2

    assert spreads(time=["2030-03-01", "2030-06-01"], origin=["2030-02-01"] * 2) == pytest.approx([1, 4], rel=0.2)
    assert spreads(time=["2020-05-01", "2020-08-01"]) == pytest.approx([1, 4], rel=0.2)  # the last was 2020-04
    assert spreads() == pytest.approx(np.diff(np.quantile(outcomes, [0.159, 0.841]))[0] / 2, rel=0.1)
    with pytest.raises(deccal.InputError, match="given as numbers"):
        spreads(time=[1, 2])
    with pytest.raises(deccal.InputError, match="Row 1 has an origin that is not before"):
        spreads(time=["2030-03-01"] * 2, origin=["2030-02-01", "2030-03-01"])


@pytest.mark.parametrize("frequency", ["h", "D", "W", "4W", "MS", "ME", "QE", "YS"])
def test_horizons_count_periods(frequency):
    seconds = pd.date_range("2001-01-01", periods=60, freq=frequency).as_unit("s").astype("int64").to_numpy(float)
    calendar = Calendar.of(seconds[:8], None, True, seconds[0])
    assert calendar.horizons(seconds[1:], None).tolist() == list(range(1, 60))


@pytest.mark.slow
def test_held_out_rows_learn_from_no_outcome_later_than_their_origin(rng):
    spans = []

    @frozen
    class Spy:
        def candidates(self):
            return [self]

        def fit(self, forecast, outcomes, weights):
            return {}

        def apply(self, state, forecast):
            return forecast

        def fit_rows(self, forecast, outcomes, weights, rows):
            return {"last": rows.time.max(keepdims=True)}

        def apply_rows(self, state, forecast, rows):
            if (new := rows.folds < 0).any():
                spans.append((state["last"][0], (rows.time - rows.horizon)[new].min()))
            return forecast

    origin, horizon = np.repeat(np.arange(40), 8), np.tile(np.arange(1, 9), 40)
    config = {**START_ALONE, "start": Spy()}
    deccal.calibrate(
        deccal.Point(np.zeros(320)), rng.normal(size=320), time=origin + horizon, origin=origin, config=config
    )
    assert len(set(spans)) == 3 and all(last <= first_origin for last, first_origin in spans)
