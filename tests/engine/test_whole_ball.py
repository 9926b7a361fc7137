"""The stopping gap holds for every loss of norm 1, as the kernel's own Gram matrix measures it."""

import warnings

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import deccal
from deccal import theory

KERNEL = {"name": "gaussian", "scaled": False, "bandwidth": 2.0}


def gram(a, b):
    return np.exp(-cdist(a, b, "sqeuclidean") / 8)


def days(rng, n):
    """Points in 24 dimensions, and outcomes around them."""
    points = rng.normal(size=(n, 24))
    return points, points + 0.5 + rng.normal(size=(n, 24))


def fitted(points, outcomes, preset="paper", epsilon=0.02, most=100, **kernel):
    """With one action, the gap over the whole ball is the length of the mean error."""
    config = {
        "preset": preset,
        "feature_map": {**KERNEL, **kernel},
        "loss_family": {"actions": 1},
        "auditor": {"steps": 0, "restarts": 1},
        "rounds": {"epsilon": epsilon, "max": most},
    }
    return deccal.calibrate(deccal.Point(points), outcomes, config=config)


def length(points, masses):
    return np.sqrt(masses @ gram(points, points) @ masses)


def whole_gap(forecast, outcomes):
    anchors, alpha = forecast.coefficients()
    return length(np.r_[outcomes, anchors[0]], np.r_[np.full(len(outcomes), 1 / len(outcomes)), -alpha.mean(axis=0)])


@pytest.mark.parametrize("preset", ["paper", "zhao"])
@pytest.mark.slow
def test_in_24_dimensions_no_loss_has_a_gap_above_epsilon(rng, preset, tmp_path):
    points, outcomes = days(rng, 400)
    assert length(np.r_[outcomes, points], np.repeat([1, -1], 400) / 400) > 0.07
    with warnings.catch_warnings(action="error"):
        model = fitted(points, outcomes, preset)
    assert (model.summary.stop, model.summary.outside) == ("gap", 0)
    assert whole_gap(forecast := model.predict(deccal.Point(points)), outcomes) <= 0.02

    model.save(tmp_path / "whole.deccal")
    again = deccal.load(tmp_path / "whole.deccal").predict(deccal.Point(points))
    assert np.array_equal(again.coefficients()[1], forecast.coefficients()[1])


@pytest.mark.slow
def test_five_thousand_distinct_points_are_all_spanned(rng):
    points, outcomes = days(rng, 2500)
    with pytest.warns(deccal.DeccalWarning, match="rounds.max"):
        model = fitted(points, outcomes, most=1)
    every = np.r_[outcomes, points]
    assert model.summary.history[0].gap == pytest.approx(length(every, np.repeat([1, -1], 2500) / 2500), rel=1e-6)
    embedded = theory.space_of(model).embed(every[::20])
    assert embedded @ embedded.T == pytest.approx(gram(every[::20], every[::20]), abs=1e-8)


@pytest.mark.parametrize(("rows", "kernel", "epsilon"), [(400, {"rank": 256}, 0.02), (3100, {}, 0.01)])
@pytest.mark.slow
def test_what_lies_outside_is_measured_and_warned_of(rng, rows, kernel, epsilon):
    """With a stated rank, or too many points."""
    points, outcomes = days(rng, rows)
    with pytest.warns(deccal.DeccalWarning, match="does not hold for the kernel's whole ball"):
        model = fitted(points, outcomes, epsilon=epsilon, **kernel)
    summary, whole = model.summary, whole_gap(model.predict(deccal.Point(points)), outcomes)
    assert theory.space_of(model).dimension == 256
    assert summary.history[-1].gap <= epsilon < whole
    assert np.hypot(summary.history[-1].gap, summary.outside) == pytest.approx(whole, rel=0.02)
    assert f"{summary.outside:.2g}" in str(summary)


def test_a_stated_rank_that_suffices_draws_no_warning(rng):
    points = rng.normal(size=(400, 2))
    with warnings.catch_warnings(action="error"):
        model = fitted(points, points + 1 + rng.normal(size=(400, 2)), rank=32)
    assert model.summary.rounds
    assert 0 < model.summary.outside < 0.005


def test_an_audit_under_a_preset_searches_the_whole_ball(rng):
    """Forty outcomes with orthonormal φ, and a forecast of forty others, among hundreds that occur once."""
    far = 100 * rng.normal(size=(80, 24))
    points, outcomes = (
        np.where(rng.random((500, 1)) < 0.5, half[rng.integers(0, 40, 500)], 100 * rng.normal(size=(500, 24)))
        for half in (far[:40], far[40:])
    )
    config = {"preset": "paper", "feature_map": KERNEL, "loss_family": {"actions": 1}}
    report = deccal.audit(deccal.Point(points), outcomes, config=config)
    assert report.miscalibrated
    assert report.outside == 0
    assert report.gap < 0.5 * np.sqrt(2 / 40) < report.ceiling
    with warnings.catch_warnings(action="ignore"):
        cut = deccal.audit(deccal.Point(points), outcomes, config={**config, "feature_map": {**KERNEL, "rank": 64}})
    assert cut.gap < 0.7 * report.gap
    assert cut.outside > 0.07
