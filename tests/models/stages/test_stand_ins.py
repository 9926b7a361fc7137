"""Losses as arrays, against the losses themselves."""

import numpy as np
import pytest

import deccal
from deccal.core.support import Support
from deccal.data.reading import read_batch
from deccal.deciding.spread import spread_of
from deccal.models.stages.promises.network import Network, _activations, _gradient
from deccal.models.stages.promises.table import Table
from deccal.models.stages.promises.teaching import STEPS, stand_ins


def test_a_table_finds_kinks_and_jumps_and_goes_on_beyond_its_ends(rng):
    def function(y):
        return np.column_stack([np.abs(y[:, 0] - 31.7), 50.0 * (y[:, 0] > 77.3)])

    table = Table.fit(function, Support(np.zeros(1), np.full(1, 100.0), np.zeros(1)))
    points = rng.uniform(-50, 150, (5000, 1))
    assert len(table.knots) < 120
    assert table(points) == pytest.approx(function(points), abs=0.02)


def test_a_loss_of_counts_is_asked_only_of_counts_that_could_come(rng):
    costs = rng.random((41, 3))
    loss = deccal.Loss(
        [0, 1, 2], lambda y: np.array([{count: costs[count] for count in range(41)}[each] for each in y])
    )
    outcomes = np.resize(np.arange(41.0), 200)
    (found,) = stand_ins([loss], read_batch(deccal.Point(outcomes + 0.3), outcomes), rng)
    assert found.losses(np.arange(41.0)[:, None]) == pytest.approx(costs)


def test_of_very_many_actions_those_that_could_be_taken_are_kept(rng):
    orders = np.arange(5000.0)
    loss = deccal.Loss(orders, lambda y: np.abs(y[:, None] - orders))
    outcomes = rng.normal(300, 20, 500)
    (found,) = stand_ins([loss], read_batch(deccal.Point(outcomes), outcomes), rng)
    assert len(found.usual) <= 64 and np.median(found.losses(outcomes[:, None]).min(axis=1)) < 1


@pytest.mark.slow
def test_a_network_learns_a_nonlinear_loss_in_any_units(rng):
    def function(y):
        return 1e4 * np.abs(((y - 1e6) / [1, 10, 100, 1000]).max(axis=1)[:, None] - [0.0, 1.0, 2.0])

    taught, fresh = 1e6 + rng.normal(size=(2, 20_000, 4)) * [1, 10, 100, 1000]
    errors = Network.fit(taught, function(taught), STEPS, rng)(fresh) - function(fresh)
    assert errors.std() < 0.06 * function(fresh).std()


def test_the_network_s_gradient_agrees_with_finite_differences(rng):
    inputs, targets = rng.normal(size=(2, 9, 3))

    def layers(flat):
        first, second = np.split(flat, [16])
        both = first.reshape(4, 4), second.reshape(5, 3)
        return [each[:-1] for each in both], [each[-1] for each in both]

    def error(flat):
        return ((_activations(inputs, *layers(flat))[-1] - targets) ** 2).sum() / 2

    flat = rng.normal(size=31)
    differences = [(error(flat + step) - error(flat - step)) / 2e-6 for step in 1e-6 * np.eye(31)]
    found = _gradient(_activations(inputs, *layers(flat)), targets, layers(flat)[0])
    assert found == pytest.approx(differences, abs=1e-5)


def test_a_spread_of_costs_is_made_of_rows_own_and_skips_missing_ones():
    fine = np.r_[np.nan, np.arange(1.0, 13.0)]
    loss = deccal.Loss([0, 1], lambda y, fine: np.c_[fine * y, 1 - y], {"fine": fine}, name="fines")
    assert [each.name for each in spread_of(loss)] == ["fines at fine=3", "fines at fine=7", "fines at fine=11"]
