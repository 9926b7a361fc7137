"""An audit with `series` finds faults that average out across them."""

import re

import numpy as np
import pytest
from scipy import stats

import deccal

IDLE = deccal.Loss(["idle"], lambda y: np.zeros((len(y), 1)))
QUICK = {"auditor": {"steps": 3}}


def panel(rng, count, length, bias=0.0, shock=0.0):
    """Scales that differ a thousandfold. `bias` is each series', and `shock` the share of variance common to a time."""
    series, time = np.tile(np.arange(count), length), np.repeat(np.arange(length), count)
    scale = np.geomspace(1, 1000, count)[series]
    means = scale * rng.uniform(8, 12, len(series))
    errors = np.sqrt(shock) * rng.normal(size=length)[time] + np.sqrt(1 - shock) * rng.normal(size=len(series))
    return stats.norm(means, scale), means + scale * (errors + np.resize(bias, count)[series]), series, time


@pytest.mark.parametrize("stated", [False, True])
def test_two_small_series_that_err_opposite_ways_are_named(stated, rng):
    law, outcomes, series, time = panel(rng, 40, 60, np.r_[0, 1.2, -1.2, np.zeros(37)], shock=0.3)
    forecast = deccal.Parametric(law)
    forecast = deccal.Quantiles(forecast.quantiles([0.5, 0.9]), [0.5, 0.9]) if stated else forecast
    report = deccal.audit(forecast, outcomes, IDLE, series=series, time=time, config=QUICK)
    assert report.miscalibrated and report.series.found and report.series.count == 40
    assert {each.name for each in report.series.worst if each.stands_out} == {"1", "2"}
    worst = report.to_dict()["series"]["worst"][0]
    assert worst["rows"] == 60 and abs(worst["happened"] - worst["promised"]) > 0.25
    assert f"{worst['name']}: {worst['event']}" in str(report)
    assert all(len(screen.splitlines()) <= 24 for screen in re.split(r"\n\nDetails, for analysts -+\n", str(report)))
    assert report.witness.rows == f"the series is {worst['name']}"
    assert report.table("series")["name"][0] == worst["name"]


@pytest.mark.slow
def test_slight_faults_in_many_short_series_add_up(rng):
    law, outcomes, series, _ = panel(rng, 1000, 8, [0.4, -0.4])
    assert deccal.audit(deccal.Parametric(law), outcomes, IDLE, series=series, config=QUICK).series.p_value < 0.001


@pytest.mark.slow
def test_classes_that_are_off_by_series_are_found(rng):
    series, said = np.arange(3000) % 30, rng.uniform(0.3, 0.7, 3000)
    outcomes = rng.random(3000) < said + np.where(series % 2, 0.15, -0.15)
    report = deccal.audit(deccal.Probabilities(said), outcomes, IDLE, series=series, config=QUICK)
    assert report.series.found and "Faults differ among the 30 series" in report.to_html()


@pytest.mark.slow
def test_common_shocks_raise_few_alarms(rng):
    alarms = 0
    for _ in range(12):
        law, outcomes, series, time = panel(rng, 30, 20, shock=0.5)
        alarms += deccal.audit(
            deccal.Parametric(law), outcomes, IDLE, series=series, time=time, config=QUICK
        ).series.found
    assert alarms <= 1


@pytest.mark.slow
def test_errors_that_a_path_shares_are_no_fault_of_its_series(rng):
    law, outcomes, series, time = panel(rng, 100, 10, 0.9 * rng.normal(size=100), shock=0)
    roles = {"series": series, "time": time, "config": QUICK}
    assert deccal.audit(deccal.Parametric(law), outcomes, IDLE, **roles).series.found
    report = deccal.audit(deccal.Parametric(law), outcomes, IDLE, origin=np.full(1000, -1), **roles)
    assert report.series.p_value is None and "could not be compared" in str(report)
