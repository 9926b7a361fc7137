"""Histograms by the forecast's rank, against their definitions."""

import numpy as np
import pytest

from deccal_builtins.starts.histograms import Ranked, crps_at, masses_at


@pytest.fixture(params=[1, 2, 12])
def state(request, rng):
    means = rng.normal(size=400)
    return Ranked.of(means, means + rng.gamma(2, size=400), rng.uniform(0.5, 2, 400)).histograms(request.param)


def test_masses_are_linear_in_the_rank_between_knots(state, rng):
    means = 2 * rng.normal(size=30)
    ranks = np.interp(means, state["marks"], state["ranks"])
    wanted = np.transpose([np.interp(ranks, state["knots"], column) for column in state["masses"].T])
    np.testing.assert_allclose(masses_at(state, means), wanted, atol=1e-14)


def test_the_crps_from_tables_is_that_of_all_pairs_of_atoms(state, rng):
    grid = state["grid"]
    outcomes = np.r_[3 * rng.normal(size=27), grid[0] - 5, grid[-1] + 5, grid[40]]
    means = 2 * rng.normal(size=30)
    masses = masses_at(state, means)
    errors = (masses * np.abs(grid - outcomes[:, None])).sum(axis=1)
    spreads = np.einsum("ni,ij,nj->n", masses, np.abs(grid[:, None] - grid), masses)
    np.testing.assert_allclose(crps_at(state, means, outcomes), errors - spreads / 2)
