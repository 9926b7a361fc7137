"""What a model orders and says is true, whatever the gate decides."""

import warnings

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import deccal

START_ALONE = {"rounds": {"max": 0}}
BAKER = deccal.loss("newsvendor", under=19, over=1)


@pytest.mark.parametrize("rows", [6, 25, 60])
@pytest.mark.parametrize("config", [None, {"start": ["as-given", "cautious"], **START_ALONE}])
def test_a_point_that_has_erred_gets_a_spread(rng, rows, config):
    forecast = rng.uniform(90, 110, rows)
    outcomes = forecast + np.resize([-9.0, 7.0, 1.0], rows) * np.where(np.arange(rows) < rows / 2, 5, 1)
    with warnings.catch_warnings(action="ignore"):
        model = deccal.calibrate(deccal.Point(forecast), outcomes, time=np.arange(rows), config=config)
    with warnings.catch_warnings(action="error"):
        order, promise = model.predict(deccal.Point(forecast[:1])).decisions(BAKER)
    assert order[0] > forecast[0] + 5 and promise[0] > 5


def test_with_too_few_rows_for_a_spread_a_decision_warns():
    with pytest.warns(deccal.DeccalWarning, match="too few rows"):
        model = deccal.calibrate(deccal.Point([1.0, 2.0, 3.0]), [2.0, 1.0, 5.0])
    with pytest.warns(deccal.DeccalWarning, match="take it for certain"):
        assert model.predict(deccal.Point([2.0])).decide(BAKER).tolist() == [2]


def test_stated_bounds_and_steps_hold_for_a_forecast_returned_as_given(rng):
    config = {"outcome": {"lower": 0, "upper": 120, "step": 5}}
    with pytest.warns(deccal.DeccalWarning, match="too few rows"):
        model = deccal.calibrate(deccal.Parametric(stats.norm([0.0, 50, 120], 8)), [0, 50, 120], config=config)
    forecast = model.predict(deccal.Parametric(stats.norm([0.0, 51, 119], 8)))
    assert not model.summary.changed
    assert forecast.quantiles([0.1, 0.9]).tolist() == [[0, 10], [40, 60], [110, 120]]
    assert forecast.cdf([-1, 51, 120]) == pytest.approx([0, stats.norm.cdf(52.5, 51, 8), 1])
    assert set(forecast.sample(200).ravel()) <= set(range(0, 121, 5))


@pytest.mark.parametrize("config", [{}, {"outcome": {"step": 1}}])
def test_a_few_strays_do_not_undo_a_step_and_are_counted(rng, config):
    forecast = rng.uniform(20, 80, 3000)
    outcomes = rng.poisson(1.2 * forecast).astype(float)
    outcomes[[7, 70, 700]] += [0.5, 0.25, 0.37]
    with pytest.warns(deccal.DeccalWarning, match=r"off the step of 1.0 in 3 rows of 3,000, .* row 7\."):
        model = deccal.calibrate(deccal.Point(forecast), outcomes, config=config | START_ALONE)
    assert (model.predict(deccal.Point(forecast[:200])).decide(BAKER) % 1 == 0).all()


def test_the_raw_score_does_not_depend_on_the_rounds(rng):
    forecast = rng.gamma(6, 5, 9000)
    outcomes = rng.normal(1.3 * forecast, 4)
    configs = ({"start": "as-given", "rounds": {"max": most}} for most in (0, 1))
    none, one = (deccal.calibrate(deccal.Point(forecast), outcomes, config=each).summary for each in configs)
    assert one.rounds == 1 and one.raw_score == none.raw_score == pytest.approx(np.abs(outcomes - forecast).mean())


def test_categories_that_are_new_or_look_alike_are_named(rng):
    sku, forecast = [f"{k % 300:05}" for k in range(900)], rng.normal(size=900)
    sku[0], sku[1] = "North", "north"
    with pytest.warns(deccal.DeccalWarning, match="'sku' that differ only in case or padding.*'North', 'north'"):
        model = deccal.calibrate(deccal.Point(forecast), rng.normal(forecast), context={"sku": sku}, config=START_ALONE)
    with pytest.warns(deccal.DeccalWarning, match=r"never saw in 1 row.*padding\): '299'"):
        model.predict(deccal.Point([0.0, 0.0]), context={"sku": ["00299", "299"]})


@pytest.mark.parametrize("role", ["context", "series", "by"])
def test_an_audit_names_labels_that_look_alike(rng, role):
    zones = np.tile(["north", "south", "North", "south"], 15)
    with pytest.warns(deccal.DeccalWarning, match="only in case or padding.*'North'") as caught:
        deccal.audit(deccal.Point(np.zeros(60)), rng.normal(size=60), **{role: zones})
    assert [each.message.role for each in caught if each.message.code == "lookalikes"] == [role]


def test_rows_that_name_no_series_are_warned_of(rng):
    forecast, shops = rng.normal(size=400), np.tile(["a", "b"], 200)
    outcomes = rng.normal(forecast + 5 * (shops == "a"))
    model = deccal.calibrate(deccal.Point(forecast), outcomes, series=shops, config=START_ALONE)
    with pytest.warns(deccal.DeccalWarning, match="2 rows whose series is missing") as caught:
        model.predict(deccal.Point([0.0, 0.0, 0.0, np.nan]), series=["a", None, None, None])
    assert [(each.message.count, each.message.row) for each in caught if each.message.code == "no-series"] == [(2, 1)]


def test_a_range_warning_names_its_series(rng):
    forecast, by = np.r_[rng.uniform(5, 10, 100), rng.uniform(500, 999, 100)], np.repeat(["small", "large"], 100)
    model = deccal.calibrate(deccal.Point(forecast), forecast * rng.lognormal(0, 0.2, 200), by=by, config=START_ALONE)
    with pytest.warns(deccal.DeccalWarning, match=r"The series are 'small'\.$"):
        model.predict(deccal.Point([700.0, 700.0]), by=["small", "large"])


@pytest.mark.slow
def test_a_slight_fault_gets_part_of_a_repair_and_a_true_forecast_loses_little(rng):
    logits = rng.normal(0, 0.8, 300)
    given, squares = expit(logits), {}
    for name, true in (("slight", expit(0.75 * logits - 0.2)), ("true", given)):
        models = (
            deccal.calibrate(deccal.Probabilities(given), rng.random(300) < true, config=START_ALONE) for _ in range(25)
        )
        found = [each.predict(deccal.Probabilities(given)).probabilities()[:, 1] for each in models]
        squares[name] = np.mean((np.array(found) - true) ** 2), np.mean((given - true) ** 2)
    assert squares["slight"][0] < 0.75 * squares["slight"][1]
    assert squares["true"][0] < 0.002 * np.mean(given * (1 - given))


def test_neighbours_invent_no_mean_from_noise(rng):
    forecast = rng.normal(0, 0.05, (1500, 3))
    config = {**START_ALONE, "start": {"name": "local", "frame": "absolute"}}
    model = deccal.calibrate(deccal.Point(forecast), rng.normal(size=(1500, 3)), config=config)
    assert model.predict(deccal.Point(forecast[:300])).mean().std(axis=0).mean() < 0.3 / np.sqrt(150)


def test_near_ties_are_averaged(rng):
    forecast = rng.uniform(95, 105, 400)  # too narrow to tell a shift from a ratio
    model = deccal.calibrate(deccal.Point(forecast), rng.normal(1.1 * forecast, 3), config=START_ALONE)
    assert model.summary.averaged and "averaged with" in str(model.summary)


def test_strays_that_share_a_finer_step_do_not_set_it(rng):
    y = rng.poisson(30, 3000).astype(float)
    y[:3] += [0.1, 0.5, 0.7]
    with pytest.warns(deccal.DeccalWarning, match="off the step of 1.0 in 3 rows"):
        model = deccal.calibrate(deccal.Point(rng.uniform(25, 35, 3000)), y, config={"rounds": {"max": 0}})
    assert not (model.predict(deccal.Point([27.3, 31.9])).quantiles([0.2, 0.8]) % 1).any()
