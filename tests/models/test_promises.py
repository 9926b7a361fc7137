"""A promise lies within what its loss can be, or else a warning says that it does not."""

import warnings

import numpy as np
import pytest

import deccal

CAPACITY = np.linspace(0, 8, 9)
PEAK = deccal.Loss(CAPACITY, lambda paths: np.maximum(paths.max(axis=1)[:, None] - CAPACITY, 0))
QUICK = {"auditor": {"steps": 5, "restarts": 1}}


@pytest.fixture(scope="module")
def days():
    """Paths of six hours, whose forecasts are too low and have no spread."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(900, 1)) + 0.3 * rng.normal(size=(900, 6))
    return deccal.Point(points), points + 0.5 + 0.3 * rng.normal(size=(900, 6))


def promise_warnings(work):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = work()
    return result, [str(each.message) for each in caught if each.message.code == "impossible-promise"]


@pytest.mark.slow
def test_the_default_rounds_give_true_distributions(days, tmp_path):
    forecast, outcomes = days
    config = {**QUICK, "start": "as-given", "feature_map": {"rank": 64}, "rounds": {"max": 4}}
    model = deccal.calibrate(forecast[:600], outcomes[:600], config=config)
    assert model.summary.rounds
    model.save(tmp_path / "paths.deccal")
    for each in (model, deccal.load(tmp_path / "paths.deccal")):
        calibrated = each.predict(forecast[600:])
        weights = calibrated.coefficients()[1]
        assert weights.min() >= 0
        assert weights.sum(axis=1) == pytest.approx(1)
        promised, said = promise_warnings(lambda: calibrated.expected_loss(PEAK))  # noqa: B023
        assert promised.min() >= 0
        assert not said
    assert np.abs((outcomes[600:] - calibrated.mean()).mean()) < 0.15  # of 0.5 as given


@pytest.fixture(scope="module")
def papers(days):
    forecast, outcomes = days
    model = deccal.calibrate(forecast[:100], outcomes[:100], config={**QUICK, "preset": "paper"})
    with pytest.warns(deccal.DeccalWarning, match="outside the calibration range"):
        return model.predict(forecast[600:])


@pytest.mark.parametrize("ask", [lambda f, loss: f.expected_loss(loss), lambda f, loss: f.decisions(loss)[1]])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_preset_keeps_its_signed_weights_and_warns(papers, ask, sign):
    loss = deccal.Loss(["spare"], lambda paths: sign * np.maximum(paths.max(axis=1, keepdims=True) - 2, 0))
    promised, said = promise_warnings(lambda: ask(papers, loss))
    assert (sign * promised).min() < 0
    assert len(said) == 1
    assert "negative weight" in said[0]


def test_an_order_of_any_size_is_checked_too(papers):
    promised, said = promise_warnings(lambda: papers.decisions(deccal.loss("newsvendor", under=1, over=1e-4))[1])
    assert promised.min() < 0
    assert said


def test_signed_weights_that_promise_what_can_be_draw_no_warning(papers):
    loss = deccal.Loss(["fixed", "mean"], lambda paths: np.c_[np.ones(len(paths)), paths.mean(axis=1)])
    assert papers.coefficients()[1].min() < 0
    assert not promise_warnings(lambda: papers[np.abs(papers.mean()[:, 0]) < 1].expected_loss(loss))[1]
