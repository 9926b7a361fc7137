import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deccal

START_ALONE = {"rounds": {"max": 0}}
BAKER = deccal.loss("newsvendor", under=4, over=1)


def shop(rng, count, margins=(-15, 30), shift=0):
    """Demand is N(forecast + 5, 10²), and the stock is the forecast and a margin. About 40% sells out."""
    forecast = rng.uniform(80, 120, count)
    demand, stock = rng.normal(forecast + 5 + shift, 10), forecast + rng.uniform(*margins, count)
    return forecast, np.minimum(demand, stock), demand >= stock


@pytest.mark.parametrize("with_series", [False, True])
@pytest.mark.slow
def test_a_fit_on_sales_learns_the_demand(rng, with_series, tmp_path):
    forecast, sales, sold_out = shop(rng, 3000)
    series = np.arange(3000) % 5 if with_series else None
    deccal.calibrate(deccal.Point(forecast), sales, censored=sold_out, series=series, config=START_ALONE).save(
        tmp_path / "m"
    )
    with warnings.catch_warnings(action="error"):
        new = deccal.load(tmp_path / "m").predict(
            deccal.Point(forecast[:50]), series=series[:50] if with_series else None
        )
        orders, promised = new.decisions(BAKER)
    assert np.mean(orders - forecast[:50]) == pytest.approx(stats.norm.ppf(0.8, 5, 10), abs=1)
    assert promised.mean() == pytest.approx(50 * stats.norm.pdf(stats.norm.ppf(0.8)), rel=0.08)


@pytest.mark.slow
def test_counts_that_reach_their_stock_are_censored_there(rng):
    demand, stock = rng.poisson(3, 4000), rng.integers(2, 9, 4000)
    model = deccal.calibrate(
        deccal.Point(np.full(4000, 3.0)), np.minimum(demand, stock), censored=demand >= stock, config=START_ALONE
    )
    assert model.predict(deccal.Point([3.0])).cdf([1, 2, 3, 4, 5])[0] == pytest.approx(
        stats.poisson.cdf([1, 2, 3, 4, 5], 3), abs=0.025
    )


@pytest.mark.slow
def test_an_order_beyond_all_that_was_seen_draws_a_warning(rng, tmp_path):
    forecast, sales, sold_out = shop(rng, 1000, margins=(8, 8))
    deccal.calibrate(deccal.Point(forecast), sales, censored=sold_out, config=START_ALONE).save(tmp_path / "m")
    new = deccal.load(tmp_path / "m").predict(deccal.Point([100.0, 101.0]))
    with warnings.catch_warnings(action="error"):
        assert (new.decide(deccal.loss("newsvendor", under=1, over=1)) < 109).all()
    with pytest.warns(deccal.DeccalWarning, match="ever seen uncensored in 2 rows of 2"):
        assert (new.decide(BAKER) > 109).all()


@pytest.mark.filterwarnings("ignore:The outcome is censored")
@pytest.mark.slow
def test_an_audit_tests_what_was_observed(rng):
    alarms = []
    for _ in range(10):
        forecast, sales, sold_out = shop(rng, 600)
        alarms.append(
            deccal.audit(deccal.Parametric(stats.norm(forecast + 5, 10)), sales, censored=sold_out).miscalibrated
        )
    assert sum(alarms) <= 2
    on_sales = deccal.calibrate(deccal.Point(forecast), sales, config=START_ALONE)
    forecast, sales, sold_out = shop(rng, 2000)
    assert not on_sales.audit(deccal.Point(forecast), sales).miscalibrated
    with pytest.warns(deccal.DeccalWarning, match=f"censored in {sold_out.sum()} rows"):
        assert on_sales.audit(deccal.Point(forecast), sales, censored=sold_out).miscalibrated


@pytest.mark.filterwarnings("ignore:The outcome is censored")
def test_a_monitor_does_not_take_empty_shelves_for_low_demand(rng):
    forecast, sales, sold_out = shop(rng, 4000)
    true, time = deccal.Parametric(stats.norm(forecast + 5, 10)), np.arange(4000) // 50
    assert deccal.monitor(true, sales, time=time).alarm
    assert not deccal.monitor(true, sales, time=time, censored=sold_out).alarm


def quantiles_after_a_rise(rng):
    forecast, sales, sold_out = shop(rng, 300)
    config = {**START_ALONE, "start": {"name": "local", "frame": "shift", "knots": 1}}
    model = deccal.calibrate(deccal.Point(forecast), sales, censored=sold_out, time=np.arange(300) // 30, config=config)
    for time in range(10, 50):
        forecast, sales, sold_out = shop(rng, 60, margins=(0, 40), shift=10)
        model = model.update(deccal.Point(forecast), sales, censored=sold_out, time=np.full(60, time))
    return model.predict(deccal.Point([100.0])).quantiles([0.2, 0.8])[0]


@pytest.mark.slow
def test_updates_on_sales_follow_the_demand_up(rng):
    # One shop's quantiles have a standard error of 0.9, from the 300 rows of its fit.
    found = np.mean([quantiles_after_a_rise(own) for own in rng.spawn(8)], axis=0)
    assert found == pytest.approx(stats.norm.ppf([0.2, 0.8], 115, 10), abs=1)


def test_what_cannot_be_censored_is_refused():
    with pytest.raises(deccal.InputError, match="Only a number can be censored"):
        deccal.calibrate(deccal.Probabilities([0.2, 0.4]), [0, 1], censored=[True, False])
    with pytest.raises(deccal.InputError, match="Row 1 does not say whether"):
        deccal.calibrate(deccal.Point([1, 2]), [0, 1], censored=[1, 40])
    with pytest.raises(deccal.InputError, match="Every outcome is censored"):
        deccal.calibrate(deccal.Point([1, 2]), [0, 1], censored=[1, 1])


@pytest.mark.slow
def test_the_command_line_reads_yes_and_no(rng, tmp_path):
    forecast, sales, sold_out = shop(rng, 300)
    pd.DataFrame({"f": forecast, "y": sales, "out": np.where(sold_out, "Yes", "no")}).to_csv(tmp_path / "t.csv")
    words = ["fit", "t.csv", "--point", "f", "--outcome", "y", "--censored", "out", "--set", "rounds.max=0", "-o", "m"]
    subprocess.run([sys.executable, "-m", "deccal", *words], cwd=tmp_path, check=True, capture_output=True)
    ours = deccal.calibrate(deccal.Point(forecast), sales, censored=sold_out, config=START_ALONE)
    assert deccal.load(tmp_path / "m").summary.score == pytest.approx(ours.summary.score)


@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
@pytest.mark.slow
def test_series_that_have_ended_leave_the_model_file(rng, tmp_path):
    def rows(first):
        forecast, sales, sold_out = shop(rng, 4400)
        time, series = first + np.arange(4400) // 110, 110 * first + np.arange(4400)  # each is seen once
        return {
            "forecast": deccal.Point(forecast),
            "outcomes": sales,
            "censored": sold_out,
            "time": time,
            "series": series,
        }

    model, sizes = deccal.calibrate(**rows(0), config={**START_ALONE, "start": "cautious"}), []
    for first in range(40, 280, 40):
        (model := model.update(**rows(first))).save(tmp_path / "m")
        sizes.append((tmp_path / "m").stat().st_size)
    assert sizes[-1] < 1.03 * sizes[2]
