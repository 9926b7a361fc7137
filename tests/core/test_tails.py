"""Histograms' tails, against distributions whose own are known."""

import numpy as np
import pytest
from scipy import stats

from deccal.protocols import tail_grid, with_tails


def predictive(values, weights=None):
    weights = np.ones(len(values)) if weights is None else weights
    grid = tail_grid(np.unique(values), values, weights)
    masses = np.bincount(np.searchsorted(grid, values), weights, len(grid)) / weights.sum()
    return grid, with_tails(grid, masses[None], np.array([weights.sum() ** 2 / (weights @ weights)]))[0]


def quantile(values, level):
    grid, masses = predictive(values)
    return grid[np.searchsorted(masses.cumsum(), level)]


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.expon(), stats.t(4), stats.uniform()], ids=lambda law: law.dist.name
)
def test_a_high_quantile_is_passed_about_as_often_as_it_says(rng, law):
    samples = law.rvs((60, 60), random_state=rng)
    assert law.sf(samples.max(axis=1)).mean() > 0.013  # no order within the sample would do
    assert law.sf([quantile(each, 0.995) for each in samples]).mean() < 0.009
    assert 0.04 < law.sf([quantile(each, 0.95) for each in samples]).mean() < 0.065


def test_a_bounded_tail_is_hardly_passed(rng):
    assert np.mean([quantile(each, 0.999) for each in rng.random((20, 200))]) < 1.03


def test_the_tails_are_alike_and_have_no_unit(rng):
    values = rng.gamma(2, size=80)
    grid, masses = predictive(values)
    other_grid, other_masses = predictive(7 - 1e6 * values)
    assert other_grid[::-1] == pytest.approx(7 - 1e6 * grid)
    assert other_masses[::-1] == pytest.approx(masses)


def test_counts_stay_whole_and_a_pile_stays_a_bound(rng):
    values = rng.poisson(2, 100) * (rng.random(100) < 0.3) * 1.0
    grid, masses = predictive(values)
    assert not (grid % 1).any()
    assert grid[0] == 0 and masses[0] == pytest.approx(np.mean(values == 0), abs=0.01)
    assert 0.001 < masses[grid > values.max()].sum() < 0.02


def test_rare_spikes_keep_their_weight_and_start_no_heavy_tail(rng):
    few = np.r_[rng.normal(size=297), 30, 31, 32]
    grid, masses = predictive(few)
    assert masses[grid > 20].sum() == pytest.approx(0.01, rel=0.3)
    grid, masses = predictive(np.r_[rng.normal(size=1960), rng.normal(30, 1, 40)])
    assert masses @ (grid - 33).clip(0) < 0.002


def test_rows_that_carry_no_weight_are_no_evidence(rng):
    values = rng.normal(size=2000)
    grid, masses = predictive(values, np.where(np.arange(2000) < 40, 1, 1e-9))
    assert masses[grid > values[:40].max()].sum() > 0.005


@pytest.mark.parametrize("values", [[3.0] * 9, [0.0, 1], [0.0] * 50 + [2], [1.0, 1 + 1e-15, 2], [1e-90, 3e-90, 9e-90]])
def test_odd_samples_give_a_distribution(values):
    grid, masses = predictive(np.array(values))
    assert (np.diff(grid) > 0).all()
    assert masses.min() >= 0 and masses.sum() == pytest.approx(1)
