import warnings

import numpy as np
import pytest
import scipy.signal
import scipy.stats

import deccal
from deccal.evaluation.auditing.multiplicity import holm
from truth import QUICK, biased_points, draw_classes, narrow, overconfident

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the calibration range")
REGISTRY = deccal.Registry()
MEDIAN = deccal.loss("newsvendor", under=1, over=1)


def normal(means, spread=1.0):
    return deccal.Parametric(scipy.stats.norm(means, spread))


def calibrated_case(setting, rng, n=200):
    means = rng.normal(size=n)
    if setting == "rare class":
        true = rng.uniform(0, 0.03, n)
        return deccal.Probabilities(true), rng.random(n) < true, {}
    if setting == "weighted":
        spread = rng.lognormal(0, 0.7, n)
        return normal(means, spread), rng.normal(means, spread), {"weights": spread}
    if setting == "groups":
        groups = np.arange(n) // 10
        return normal(means), means + rng.normal(size=n // 10)[groups], {"groups": groups}
    errors = scipy.signal.lfilter([np.sqrt(0.75)], [1, -0.5], rng.normal(size=n))
    return normal(means), means + errors, {"time": np.arange(n)}


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["rare class", "weighted", "groups", "serial"])
def test_false_alarms_are_rare(setting):
    alarms = 0
    for seed in range(40):
        forecast, outcomes, keywords = calibrated_case(setting, np.random.default_rng(seed))
        alarms += deccal.audit(forecast, outcomes, registry=REGISTRY, **keywords).miscalibrated
    assert alarms <= 5  # at a true level of 5%, more has a chance of 1.4%


@pytest.mark.slow
def test_a_narrow_forecast_is_found_and_its_pit_is_u_shaped(rng):
    report = deccal.audit(*narrow(rng, 2000))
    assert (report.verdict, report.searched_rows + report.measured_rows) == ("miscalibrated", 2000)
    assert 0 < report.interval[0] < report.gap < report.interval[1]
    assert report.gap > report.detectable > 0
    (pit,) = report.reliability
    truth = scipy.stats.norm.cdf(scipy.stats.norm.ppf(pit.promised) / 2)
    np.testing.assert_allclose(pit.observed, truth, atol=0.03)


@pytest.mark.slow
def test_the_interval_covers_the_closed_form_gap_of_a_constant_forecast(rng):
    forecast, truth = deccal.Probabilities(np.full(1000, 0.5)), np.sqrt(2) * 0.2
    reports = [deccal.audit(forecast, rng.random(1000) < 0.7, registry=REGISTRY) for _ in range(30)]
    assert sum(report.interval[0] < truth < report.interval[1] for report in reports) >= 26
    assert np.mean([report.gap for report in reports]) == pytest.approx(truth, abs=0.012)


def test_the_story_names_the_subgroup_and_its_figures_are_true(rng):
    site = rng.choice(["north", "south", "east", "west"], 6000)
    sick = rng.random(6000) < np.where(site == "east", 0.6, 0.3)
    forecast = deccal.Probabilities(np.full(6000, 0.3), ["well", "sick"])
    story = deccal.audit(forecast, np.where(sick, "sick", "well"), context={"site": site}).witness
    assert story.rows == "site is east"
    expected = (0.3, 0.6) if "sick" in story.event else (0.7, 0.4)
    np.testing.assert_allclose((story.promised, story.happened, story.share), (*expected, 0.25), atol=0.05)


def test_a_named_loss_has_the_figures_that_a_user_would_work_out(rng):
    given, _, codes = overconfident(rng, 600)
    costs, weights = np.array([[0, 4, 9], [2, 1, 3.0]]), rng.random(600)
    loss = deccal.Loss.from_matrix(costs, ["wait", "treat"], name="triage")
    (found,) = deccal.audit(deccal.Probabilities(given), codes, [loss], weights=weights).losses
    chosen = (given @ costs.T).argmin(axis=1)
    realised, constants = costs[chosen, codes], np.average(costs[:, codes], axis=1, weights=weights)
    assert (found.name, found.best_constant_action) == ("triage", "treat")
    assert found.promised == pytest.approx(np.average((given @ costs.T).min(axis=1), weights=weights))
    assert found.realised == pytest.approx(np.average(realised, weights=weights))
    assert found.best_constant == pytest.approx(constants.min())
    assert found.regret == pytest.approx(max(0, found.realised - constants.min()))
    assert found.by_action[0].realised == pytest.approx(np.average(realised, weights=weights * (chosen == 0)))


def test_costs_by_row_follow_their_rows_past_missing_ones(rng):
    forecast, outcomes = biased_points(rng, 300)
    under, outcomes[:50] = rng.uniform(1, 9, 300), np.nan
    with pytest.warns(deccal.DeccalWarning, match="50 rows"):
        report = deccal.audit(deccal.Point(forecast), outcomes, deccal.loss("newsvendor", under=under))
    assert report.left_out == 50
    assert report.losses[0].realised == pytest.approx(
        np.nanmean(np.maximum(under * (outcomes - forecast), forecast - outcomes))
    )


def test_type_regret_is_what_misreporting_would_save(rng):
    means = rng.normal(0, 10, 3000)
    outcomes = rng.normal(means + scipy.stats.norm.ppf(0.9))
    (found,) = deccal.audit(normal(means), outcomes, MEDIAN).losses
    saved = np.abs(outcomes - means).mean() - np.abs(outcomes - means - scipy.stats.norm.ppf(0.9)).mean()
    assert found.regret == pytest.approx(saved)


def test_decision_makers_in_the_assumed_tails_are_flagged(rng):
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    forecast = deccal.Quantiles(np.tile(scipy.stats.norm.ppf(levels), (100, 1)), levels)
    report = deccal.audit(forecast, rng.normal(size=100), [MEDIAN, deccal.loss("newsvendor", under=99)])
    assert [each.depends_on_tails for each in report.losses] == [False, True]


@pytest.mark.slow
def test_a_model_is_audited_before_and_after(rng):
    (past, seen), (new, outcomes) = biased_points(rng, 1500), biased_points(rng, 1500)
    model = deccal.calibrate(deccal.Point(past), seen, config=QUICK)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*own calibration rows")
        report = model.audit(deccal.Point(new), outcomes, [MEDIAN])
    assert report.before.miscalibrated
    assert report.gap < report.before.gap / 10
    assert report.score_change.value == pytest.approx(report.score - np.abs(outcomes - new).mean())
    assert report.losses[0].change.value == pytest.approx(report.losses[0].realised - report.before.losses[0].realised)
    assert report.losses[0].change.interval[1] < 0
    for rows in (slice(None, None, -1), slice(400)):
        with pytest.warns(deccal.DeccalWarning, match="own calibration rows"):
            model.audit(deccal.Point(past[rows]), seen[rows])


@pytest.mark.slow
def test_by_finds_the_one_bad_series_in_one_unit(rng):
    true, team = rng.dirichlet(np.ones(3), 3000), np.repeat(["a", "b", "c"], 1000)
    given = np.where((team == "b")[:, None], true[:, ::-1], true)
    report = deccal.audit(deccal.Probabilities(given), draw_classes(rng, true), by=team)
    assert {key: each.miscalibrated for key, each in report.by.items()} == {"a": False, "b": True, "c": False}
    assert report.miscalibrated
    means = rng.normal(size=3000) * np.where(team == "a", 100, 1)
    assert len({each.unit for each in deccal.audit(normal(means), rng.normal(means), by=team).by.values()}) == 1


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])


def test_a_rare_class_that_never_occurs_is_within_a_losss_interval():
    loss = deccal.Loss.from_matrix([[0, 10], [1, 1]], ["wait", "act"])
    (found,) = deccal.audit(deccal.Probabilities(np.full(100, 0.01)), np.zeros(100), loss).losses
    assert (found.promised, found.realised) == (pytest.approx(0.1), pytest.approx(0))
    assert found.interval[1] == pytest.approx(-0.1 + scipy.stats.t.ppf(0.975, 99) * np.sqrt(100 * 0.01 * 0.99 / 100))


@pytest.mark.slow
def test_a_forecast_left_as_given_has_the_same_figures_before_and_after(rng):
    past, new = rng.normal(size=(2, 300))
    model = deccal.calibrate(normal(past), rng.normal(past), config={"rounds": {"max": 0}})
    report = model.audit(normal(new), rng.normal(new))
    assert (report.gap, report.p_value, report.score_change.value) == (report.before.gap, report.before.p_value, 0)
