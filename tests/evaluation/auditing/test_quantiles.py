"""Quantile forecasts are judged on what they said, and on nothing that deccal fills in."""

import numpy as np
import pytest
from scipy import stats

import deccal

IDLE = deccal.Loss(["idle"], lambda y: np.zeros((len(y), 1)))
DECILES = np.arange(1, 10) / 10


def normal(means, levels, spread=1.0):
    return deccal.Quantiles(means[:, None] + spread * stats.norm.ppf(levels), levels)


@pytest.mark.slow
@pytest.mark.parametrize("levels", [[0.9], [0.5, 0.9, 0.95], [0.01, 0.05], DECILES])
def test_true_quantiles_of_counts_raise_few_alarms(levels, rng):
    alarms = 0
    for _ in range(10):
        rates = rng.uniform(0.2, 3, 400)
        forecast = deccal.Quantiles(stats.poisson(rates[:, None]).ppf(levels), levels)
        alarms += deccal.audit(forecast, rng.poisson(rates), IDLE).miscalibrated
    assert alarms <= 1


@pytest.mark.slow
@pytest.mark.parametrize("role", [None, "context", "weights", "groups", "time", "by"])
def test_moving_outcomes_within_their_cells_changes_no_verdict(role, rng):
    means, levels = rng.normal(size=600), [0.5, 0.9]
    outcomes, column = rng.normal(means), 1 + np.arange(600) // 100
    moved = np.where(outcomes < means, outcomes - 30, outcomes)
    roles = {role: {"column": column} if role == "context" else column} if role else {}
    one, other = (deccal.audit(normal(means, levels), each, IDLE, **roles) for each in (outcomes, moved))
    assert (one.gap, one.p_value, one.coverage) == (other.gap, other.p_value, other.coverage)
    assert not one.miscalibrated


@pytest.mark.slow
def test_quantiles_that_are_right_only_on_average_are_found(rng):
    means, site = rng.normal(size=3000), rng.choice(list("abcde"), 3000)
    outcomes = rng.normal(means + np.select([site == "a", site == "b"], [0.5, -0.5]))
    report = deccal.audit(normal(means, [0.5]), outcomes, IDLE, context={"site": site})
    assert report.p_value < 0.001 and report.witness.rows in ("site is a", "site is b")
    assert abs(report.witness.happened - 0.5) == pytest.approx(stats.norm.cdf(0.5) - 0.5, abs=0.06)
    assert deccal.audit(normal(means, [0.5]), rng.normal(0.5 * means), IDLE).witness.rows.startswith("the 50% quantile")


@pytest.mark.slow
def test_the_gap_of_one_level_is_its_missed_coverage(rng):
    means = rng.normal(size=40_000)
    report = deccal.audit(normal(means, [0.9], 0.5), rng.normal(means), IDLE)
    assert report.miscalibrated
    assert report.gap == pytest.approx(0.9 - stats.norm.cdf(0.5 * stats.norm.ppf(0.9)), abs=0.015)


@pytest.mark.slow
def test_coverage_is_reported_in_every_form():
    outcomes, weights = np.tile([0, 1, 2, 3], 10), np.tile([2, 1, 3, 4], 10)
    report = deccal.audit(deccal.Quantiles([[1, 2.5]] * 40, [0.25, 0.9]), outcomes, IDLE, weights=weights)
    np.testing.assert_allclose(report.table("coverage").to_numpy(), [[0.25, 0.2, 0.3], [0.9, 0.6, 0.6]])
    assert report.to_dict()["coverage"][1] == pytest.approx({"level": 0.9, "below": 0.6, "at_most": 0.6})
    assert "25% → 20% to 30%, 90% → 60%" in str(report)
    assert "Coverage of each level (2)" in report.to_html()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
def test_a_model_is_judged_on_quantiles_where_it_returns_them(rng):
    means, shop = rng.normal(size=2400), np.tile(["sound", "off"], 1200)
    forecast, outcomes = normal(means, DECILES), rng.normal(means + 2 * (shop == "off"))
    few = deccal.calibrate(forecast[:20], outcomes[:20])
    kept, sound = few.predict(forecast[2::2]), outcomes[2::2]
    assert deccal.audit(kept, sound, IDLE).gap == deccal.audit(forecast[2::2], sound, IDLE).gap
    model = deccal.calibrate(forecast[:1200], outcomes[:1200], by=shop[:1200])
    report = model.audit(forecast[1200:], outcomes[1200:], IDLE, by=shop[1200:])
    assert not model.summaries["sound"].changed
    assert report.by["sound"].coverage and not report.by["off"].coverage
    assert report.before.by["off"].miscalibrated and not report.by["sound"].miscalibrated
