"""The band, the ceiling and the cost ratios, against closed forms."""

import numpy as np
import pytest
from scipy import stats

import deccal
from deccal.data.reading import read_batch
from deccal.evaluation.evidence.uncertainty import Buckets, band

QUICK = {"auditor": {"steps": 2, "restarts": 1}}
MEDIAN = deccal.loss("newsvendor", under=1, over=1)


@pytest.mark.slow
def test_a_fault_too_small_to_matter_is_found_and_said_to_be_small():
    rng = np.random.default_rng(0)
    mean = rng.normal(size=20_000)
    report = deccal.audit(deccal.Parametric(stats.norm(mean + 0.08)), rng.normal(mean), MEDIAN)
    assert report.miscalibrated and report.within < 0.03
    assert str(report).startswith("The forecast is off, but costs are within 2% of its promise")
    assert "\nPromises hold to within" in str(report)


@pytest.mark.slow
def test_the_band_brackets_the_true_share_and_is_wider_than_single_intervals():
    rng = np.random.default_rng(1)
    mean = rng.normal(size=4000)
    forecast, outcomes = deccal.Parametric(stats.norm(mean, 0.8)), rng.normal(mean)
    report = deccal.audit(forecast, outcomes, MEDIAN, config=QUICK)
    assert 0.18 < report.beyond < 1 / 0.8 - 1 < report.within < 0.32
    for each in deccal.audit(forecast, outcomes, config=QUICK).losses:
        assert each.band[0] < each.interval[0] and each.interval[1] < each.band[1]


@pytest.mark.slow
def test_the_band_covers_a_skewed_loss():
    """A newsvendor at 19:1 with lognormal demand, whom the plain interval covers 84% of the time."""
    rng, score, mean = np.random.default_rng(0), stats.norm.ppf(0.95), np.exp(1.5**2 / 2)
    order, cases = np.exp(1.5 * score), read_batch(deccal.Point(np.zeros(500)), np.zeros(500))
    true = 20 * (mean * stats.norm.cdf(1.5 - score) - 0.05 * order) + order - mean
    losses = (np.maximum(19 * each, -each) for each in rng.lognormal(0, 1.5, (1000, 500)) - order)
    low, high = np.concatenate([band(Buckets(None).sums(cases, each, ""), "", np.zeros(1), rng) for each in losses]).T
    assert np.mean((low <= true) & (true <= high)) >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("role", ["groups", "time"])
def test_copies_of_a_row_do_not_narrow_the_band_or_the_ceiling(role):
    rng = np.random.default_rng(2)
    said = rng.uniform(0.1, 0.9, 300)
    happened = rng.random(300) < said
    once = deccal.audit(deccal.Probabilities(said), happened, config=QUICK)
    copies = deccal.Probabilities(said.repeat(16)), happened.repeat(16)
    blind, told = (deccal.audit(*copies, config=QUICK, **each) for each in ({}, {role: np.arange(300).repeat(16)}))
    widths = [np.ptp(each.losses[2].band) for each in (once, blind, told)]
    assert widths[1] < 0.4 * widths[0] and widths[2] > 0.7 * widths[0]
    assert told.ceiling > 0.8 * once.ceiling


@pytest.mark.slow
@pytest.mark.parametrize("radius", [1.0, 3.0])
def test_the_ceiling_closes_in_on_the_true_error(radius):
    """The faults cancel overall. Every row's error has length 0.1√2."""
    rng = np.random.default_rng(3)
    said = rng.choice([0.2, 0.4, 0.6, 0.8], 20_000)
    happened = rng.random(len(said)) < said + np.where(said < 0.5, 0.1, -0.1)
    report = deccal.audit(deccal.Probabilities(said), happened, config={**QUICK, "loss_family": {"radius": radius}})
    assert 1 < report.ceiling / (radius * 0.1 * np.sqrt(2)) < 1.12
    assert "4 cells of the forecast's likeliest class and highest probability" in report.ceiling_over


@pytest.mark.slow
def test_the_ceiling_on_numbers_is_near_the_cramer_distance_and_follows_the_weights():
    rng, line = np.random.default_rng(4), np.linspace(-8, 8, 4001)
    mean, off = rng.integers(0, 4, 12_000), np.arange(12_000) % 2
    forecast, outcomes = deccal.Parametric(stats.norm(mean)), rng.normal(mean + off)
    report = deccal.audit(forecast, outcomes, MEDIAN, weights=off + 1e-6, config=QUICK)
    cramer = np.trapezoid((stats.norm.cdf(line) - stats.norm.cdf(line - 1)) ** 2, line)
    assert 1 < report.ceiling / np.sqrt(cramer / report.unit[0]) < 1.12


def test_a_family_without_a_radius_is_bounded_too():
    """The worst cost matrix pays 5 on the class that comes 0.1 too often."""
    happened = np.random.default_rng(5).random(4000) < 0.4
    config = {"loss_family": {"name": "bounded", "span": 5.0}}
    assert 0.5 < deccal.audit(deccal.Probabilities(np.full(4000, 0.3)), happened, config=config).ceiling < 1.3


def test_a_fault_inside_the_cells_that_the_witness_sees_stays_under_the_ceiling():
    rng = np.random.default_rng(6)
    side = rng.choice([-1, 1], 2000)
    report = deccal.audit(deccal.Probabilities(np.full(2000, 0.5)), rng.random(2000) < 0.5 + 0.3 * side, context=side)
    assert report.ceiling > report.gap > 0.35
    assert "cannot see a fault inside a cell" in " ".join(str(report).split())


@pytest.mark.slow
def test_quantiles_are_judged_on_their_levels_alone():
    rng, levels = np.random.default_rng(7), [0.5, 0.9, 0.95]
    mean = rng.integers(10, 14, 8000)
    stated = deccal.Quantiles(stats.norm(mean[:, None]).ppf(levels), levels)
    true, low = (deccal.audit(stated, rng.normal(mean + shift)) for shift in (0, 0.5))
    assert max(each.beyond for each in true.losses) > 0.2 and true.beyond == 0 and true.ceiling < 0.04
    assert "fail" not in str(true) and "filling" in str(true)
    assert low.beyond > 0 and 0 < low.ceiling - (stats.norm.cdf(0.5) - 0.5) < 0.03
    counts = deccal.Quantiles(stats.poisson(mean[:, None] - 9).ppf(levels), levels)
    assert deccal.audit(counts, rng.poisson(mean - 9)).ceiling < 0.04


def test_a_promise_of_nothing_is_off_by_any_share_unless_it_is_kept():
    values = np.arange(100.0)
    wrong, right = (deccal.audit(deccal.Point(values), values + each, config=QUICK) for each in (1, 0))
    assert wrong.within == wrong.beyond == np.inf and wrong.to_dict()["within"] is None
    assert right.within == 0 < right.ceiling


def test_cost_ratios_agree_with_named_decision_makers():
    rng = np.random.default_rng(8)
    members, said = rng.gamma(3, size=(200, 9, 2)), rng.random(200)
    stock = deccal.loss("newsvendor", under=0.8, over=0.2)
    for forecast, outcomes, loss in (
        (deccal.Samples(members[..., 0]), rng.gamma(4, size=200), stock),
        (deccal.Samples(members), rng.gamma(4, size=(200, 2)), stock),
        (deccal.Probabilities(said), rng.random(200) < 0.4, deccal.loss("threshold", miss=0.8, false_alarm=0.2)),
    ):
        report = deccal.audit(forecast, outcomes, loss, config=QUICK)
        (named,), row = report.losses, report.table("ratios").row(15, named=True)
        assert [row["level"], row["promised"], row["realised"]] == pytest.approx([0.8, named.promised, named.realised])
        assert row["low"] < named.interval[0] and named.interval[1] < row["high"]
