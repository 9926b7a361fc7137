"""The warning for a loss that the kernel cannot hold."""

from functools import cache

import numpy as np
import pytest

import deccal

# These fits stop by the gap, so their weights are signed. The warning for that is tested in test_promises.py.
pytestmark = pytest.mark.filterwarnings("error::deccal.DeccalWarning", "ignore:The loss .* is promised at")

NEWSVENDOR = deccal.loss("newsvendor", under=4, over=1)
GRID = np.linspace(-2, 2, 9)
SQUARED = deccal.Loss(GRID, lambda y: (y.reshape(len(y), -1)[:, :1] - GRID) ** 2)
STEP = deccal.Loss(["wait", "act"], lambda y: np.where(y.reshape(len(y), -1)[:, :1] > 0.5, [4, 0], [0, 1]))


@cache
def calibrated(kernel=None, *, noise=1.0, d=(), point=False, neighbours=None, change=lambda y: y):
    """The forecast after one round, which is all that it takes to pass through the kernel."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(400, *d))
    outcomes = change(signal + noise * (0.5 + rng.normal(size=signal.shape)))
    members = change(signal[:, None] + 0.5 * noise * rng.normal(size=(400, 5, *d)))
    forecast = deccal.Point(change(signal)) if point else deccal.Samples(members)
    start = "as-given" if neighbours is None else {"name": "local", "frame": "shift", "neighbours": neighbours}
    config = {"feature_map": kernel, "start": start, "rounds": {"stop": "gap", "epsilon": 1e-9, "max": 1}}
    with pytest.warns(deccal.DeccalWarning, match="rounds.max"):
        model = deccal.calibrate(forecast, outcomes, config=config)
    assert model.summary.rounds == 1
    return model.predict(forecast[:40])


@pytest.mark.parametrize(
    ("kernel", "noise"), [("linear", 0.1), ("linear", 1), ("linear", 30), ("exponential", 0.1), ("polynomial", 0.3)]
)
def test_a_kink_that_the_kernel_cannot_hold_is_warned_of(kernel, noise):
    with pytest.warns(deccal.DeccalWarning, match=rf"{kernel}.*newsvendor.*λ = [\d.]+.*ε = [\d.]+"):
        calibrated(kernel, noise=noise).decide(NEWSVENDOR)


def test_quantiles_under_the_linear_kernel_are_warned_of():
    with pytest.warns(deccal.DeccalWarning, match="quantiles"):
        calibrated("linear").quantiles([0.9])


def test_costs_that_differ_by_row_are_checked_too():
    with pytest.warns(deccal.DeccalWarning, match="cannot hold"):
        calibrated("linear").decide(deccal.loss("newsvendor", under=np.linspace(1, 5, 40), over=1))


@pytest.mark.parametrize(
    ("kernel", "loss"),
    [
        ("linear", deccal.Loss(["long", "short", "out"], lambda y: 3 + y[:, None] * [-1, 1, 0])),
        ("polynomial", SQUARED),
        ("exponential", NEWSVENDOR),
        ("gaussian", NEWSVENDOR),
        ("laplace", STEP),
    ],
)
def test_a_loss_that_is_held_passes_quietly(kernel, loss):
    assert np.isfinite(calibrated(kernel).expected_loss(loss)).all()


@pytest.mark.parametrize("point", [False, True])
@pytest.mark.parametrize(
    "case",
    [
        {},
        {"noise": 0.01},
        {"change": lambda y: np.round(np.exp(y))},
        {"d": (2,)},
        {"d": (6,), "noise": 0.2, "neighbours": 30},
    ],
    ids=["plain", "sharp", "counts", "pairs", "sharp vectors"],
)
def test_the_default_kernels_pass_ordinary_losses_quietly(case, point):
    forecast = calibrated(point=point, **case)
    for loss in (NEWSVENDOR, SQUARED, STEP):
        assert np.isfinite(forecast.expected_loss(loss)).all()
