"""However the rows are cut into blocks, and whatever is asked, a row gets the same answer."""

import numpy as np
import pytest

import deccal

pytestmark = pytest.mark.filterwarnings("ignore:.*calibration range")


@pytest.fixture(scope="module", params=["numbers", "counts"])
def served(request):
    rng = np.random.default_rng(0)
    mean, spread = rng.normal(50, 5, 7000), rng.uniform(1, 4, 7000)
    forecast = deccal.Samples(mean[:, None] + spread[:, None] * [-1, 0, 1])
    outcomes = mean + 3 * np.cos(2 * spread) + spread * rng.normal(size=7000)
    outcomes = outcomes.round() if request.param == "counts" else outcomes
    config = {"start": {"name": "local", "frame": "spread", "knots": 2}, "rounds": {"max": 2}}
    model = deccal.calibrate(forecast[:1000], outcomes[:1000], config=config)
    assert model.summary.rounds
    return model.predict(forecast[1000:])


def test_orders_and_promises_follow_from_each_rows_own_atoms(served, rng):
    under = rng.uniform(1, 9, len(served))
    loss = deccal.loss("newsvendor", under=under, over=1)
    orders, promised = served.decisions(loss)
    assert np.array_equal(served.decide(loss), orders)
    for row in (0, 1023, 1024, 3000, len(served) - 1):
        (values,), (weights,) = served[row].coefficients()
        short = values[:, None] - values
        costs = weights @ np.maximum(under[row] * short, -short)
        assert (orders[row], promised[row]) == pytest.approx((values[costs.argmin()], costs.min()), rel=1e-9)


def test_one_quantile_is_what_it_is_among_many(served):
    levels = np.linspace(0, 1, 11)
    assert np.array_equal(served.quantiles(levels)[:, [0, 7, 10]], served.quantiles(levels[[0, 7, 10]]))
