"""Rare events in audits, monitors and the warning of a range, in worlds whose truth is known."""

import warnings

import numpy as np
import pytest
import scipy.stats
from attrs import evolve

import deccal
from deccal.evaluation.monitoring import stepping
from deccal.evaluation.monitoring.betting import _gains_on_fewer


def world(said, true, classes=2, place=-1, seed=0):
    """The class in the column `place` is rare. Returns the forecast, and outcomes that follow `true`."""
    rng = np.random.default_rng(seed)
    others = rng.dirichlet(np.ones(classes - 1), len(said))
    forecast, truth = (np.insert(others * (1 - each[:, None]), place % classes, each, axis=1) for each in (said, true))
    return deccal.Probabilities(forecast), (rng.random((len(said), 1)) > truth.cumsum(axis=1)[:, :-1]).sum(axis=1)


def two_levels(rate, rows):
    return rate * np.resize([0.1, 0.1, 1.9], rows)[np.random.default_rng(1).permutation(rows)]


@pytest.mark.parametrize(
    ("rate", "classes", "place"),
    [
        (0.02, 2, 1),
        (0.02, 2, 0),
        *(pytest.param(*each, marks=pytest.mark.slow) for each in [(0.02, 4, 1), (0.01, 9, 3)]),
    ],
)
def test_a_reversed_ranking_fails_the_audit(rate, classes, place):
    said = two_levels(rate, 12_000)
    report = deccal.audit(*world(said, 2 * rate - said, classes, place))
    assert report.beyond > 0.5
    assert report.miscalibrated
    if classes == 2:
        assert sum(each.band[0] > 0.2 * each.promised for each in report.ratios) >= 5
    assert report.witness.event == f"the outcome was {place}"


def test_the_story_tells_two_probabilities_apart_however_they_are_rounded():
    said = np.resize([0.0013, 0.0187], 8000)
    story = deccal.audit(*world(said, 0.02 - said)).witness
    assert story.share == pytest.approx(0.5, abs=0.05)


def test_default_decision_makers_act_on_a_rare_event_and_a_true_forecast_keeps_its_promises():
    said = np.random.default_rng(0).lognormal(-6, 1, 20_000)
    forecast, outcomes = world(said, said)
    report = deccal.audit(forecast, outcomes)
    assert sum(len(each.by_action) == 2 for each in report.losses) >= 3
    assert (report.beyond, report.miscalibrated) == (0, False)
    assert len(report.reliability[0].promised) >= 5
    named = deccal.audit(forecast, outcomes, deccal.loss("threshold", at=1))
    assert [each.name for each in named.losses] == [each.name for each in report.losses]


DAY = np.arange(40).repeat(1000)


@pytest.mark.parametrize(("rate", "classes", "place"), [(0.01, 2, 1), (0.01, 2, 0), (0.002, 2, 1), (0.01, 4, 2)])
def test_the_monitor_notices_that_a_rare_event_has_stopped(rate, classes, place):
    said = np.full(len(DAY), rate)
    found = deccal.monitor(*world(said, said * (DAY < 10), classes, place), time=DAY)
    assert 10 < found.time < 40
    assert found.direction == "too high"
    assert f"the outcome was {place} in" in found.sentence


def test_the_monitor_notices_a_reversed_ranking_above_one_per_cent():
    said = np.resize([0.012, 0.06], len(DAY))
    assert deccal.monitor(*world(said, 0.072 - said), time=DAY).direction == "more loss"


@pytest.mark.parametrize("counted", [1000, 3])
def test_shared_shocks_raise_no_alarm_even_if_few_rows_have_weight(counted):
    said = np.full(len(DAY), 0.01)
    shocks = np.random.default_rng(0).lognormal(-0.125, 0.5, 40)
    weights = np.where(np.arange(len(DAY)) % 1000 < counted, 1, 1e-6)
    assert deccal.monitor(*world(said, said * shocks[DAY]), time=DAY, weights=weights).evidence < 0.2


@pytest.mark.parametrize("promised", [0.01, 1, 10, 1000])
@pytest.mark.parametrize("sigma", [0, 0.5, 0.63])
def test_a_bet_on_fewer_events_cannot_gain_on_average(promised, sigma):
    shocks = np.exp(sigma * scipy.stats.norm.ppf((np.arange(200) + 0.5) / 200) - sigma**2 / 2)
    counts = np.arange(int(8 * promised) + 20.0)
    chances = scipy.stats.poisson.pmf(counts, 0.95 * promised * shocks[:, None]).mean(axis=0)
    gains = _gains_on_fewer(np.array(np.broadcast_arrays(counts, promised, promised)), 0.05)
    assert chances @ gains < 0 < gains[0]


def test_common_classes_may_share_one_outcome_in_a_period():
    day = np.arange(60).repeat(100)
    outcomes = day % 20 >= 16  # sixteen dry periods on end come one time in 35
    assert not deccal.monitor(deccal.Probabilities(np.full(len(day), 0.2)), outcomes, time=day).alarm


def test_a_monitor_with_other_bets_begins_them_again_and_keeps_its_counts():
    domain = deccal.Probabilities([0.5]).domain
    old = stepping.begin(domain)
    old = evolve(old, wealth=old.wealth[:-2] + 1, sums=old.sums[..., :-2], periods=7)
    state, watch = stepping.watch_of(old, domain, rates=np.array([0.99, 0.01]))
    assert (state.periods, state.wealth.sum()) == (7, 0)
    assert "threshold:at=1,miss=0.99,false_alarm=0.01" in state.losses == tuple(each.name for each in watch.losses)


@pytest.mark.slow
def test_a_models_monitor_notices_a_stop_although_its_tracker_follows(tmp_path):
    said = np.random.default_rng(0).uniform(0.002, 0.018, len(DAY))
    forecast, outcomes = world(said, said * (DAY < 8))
    model = deccal.calibrate(forecast[DAY < 8], outcomes[DAY < 8], time=DAY[DAY < 8])
    for rows in ((DAY >= 8) & (DAY < 12), DAY >= 12):
        model.update(forecast[rows], outcomes[rows], time=DAY[rows]).save(tmp_path / "model")
        model = deccal.load(tmp_path / "model")
    assert model.monitor.direction == "too high"


@pytest.mark.slow
@pytest.mark.parametrize(("low", "high", "far"), [(0.001, 0.1, 0.4), (0.0001, 0.002, 0.02), (0.3, 0.6, 0.02)])
def test_probabilities_beyond_the_calibration_range_draw_a_warning(low, high, far):
    rng = np.random.default_rng(0)
    said = rng.uniform(low, high, 600)
    model = deccal.calibrate(
        deccal.Probabilities(said, ["ok", "fraud"]), np.where(rng.random(600) < said, "fraud", "ok")
    )
    new = np.r_[rng.uniform(low, high, 5000), np.nan, far]
    swapped = deccal.Probabilities(np.c_[new, 1 - new], ["fraud", "ok"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(swapped[:-1])
    with pytest.warns(deccal.DeccalWarning, match=r"1 forecast of 5,002 fell outside the calibration range .*'fraud'"):
        model.predict(swapped)
