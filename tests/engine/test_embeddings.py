import numpy as np
import pytest
from scipy.optimize import minimize

from deccal.core.arrays import weighted_quantiles
from deccal.core.support import infer_support
from deccal.protocols import Sample, Witness
from deccal_builtins.feature_maps.delta import Delta
from deccal_builtins.feature_maps.minimum import Min
from deccal_builtins.patchers.dimfree import DimFree
from deccal_builtins.patchers.zhao import Zhao


def fitted(features, outcomes, rng):
    return features.bind(features.fit(outcomes, np.ones(len(outcomes)), rng))


def test_min_coordinates_reproduce_the_kernel(rng):
    outcomes = np.r_[0, rng.random(30)][:, None]
    coordinates = fitted(Min(unit=1), outcomes, rng).embed(outcomes)
    np.testing.assert_allclose(coordinates @ coordinates.T, np.minimum(outcomes, outcomes.T), atol=1e-12)


def test_min_averages_as_it_embeds(rng):
    space = fitted(Min(), rng.lognormal(size=(1000, 1)), rng)
    values, weights = rng.lognormal(size=(4, 6, 1)), rng.dirichlet(np.ones(6), 4)
    slow = [w @ space.embed(v) for v, w in zip(values, weights, strict=True)]
    np.testing.assert_allclose(space.average(values, weights), slow, atol=1e-12)


@pytest.mark.parametrize("features", [Min(), Delta()])
def test_projection_is_the_nearest_mixture_of_outcomes(rng, features):
    space = fitted(features, np.array([[0.0], [1], [2], [4]]), rng)
    corners = space.embed(space.anchors)
    points = rng.normal(0.3, 0.7, (6, corners.shape[1]))
    for point, projected in zip(points, space.project(points), strict=True):
        nearest = minimize(
            lambda w, point=point: np.sum((w @ corners - point) ** 2),
            np.full(len(corners), 1 / len(corners)),
            bounds=[(0, 1)] * len(corners),
            constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
            tol=1e-14,
        )
        np.testing.assert_allclose(projected, nearest.x @ corners, atol=1e-5)


def patched(patcher, sample, choices):
    sums = patcher.moments(sample, choices)
    patch = patcher.solve(sums, Witness(np.ones((3, 4)), np.zeros((3, 5)), 1.0), None)
    return patcher.apply(patch, sample.predicted, choices) - sample.predicted


def test_zhao_is_ridge_regression_and_the_line_search_is_least_squares(rng):
    predicted, observed = rng.normal(size=(2, 50, 4))
    choices, sample = rng.dirichlet(np.ones(3), 50), Sample(predicted, observed, np.empty((50, 0)), np.ones(50))
    stacked = np.linalg.lstsq(np.r_[choices, np.sqrt(20) * np.eye(3)], np.r_[observed - predicted, np.zeros((3, 4))])[0]
    np.testing.assert_allclose(patched(Zhao(), sample, choices), choices @ stacked / 2)
    move = patched(DimFree(), sample, choices)
    assert np.vdot(move, observed - predicted) == pytest.approx(np.vdot(move, move))


def test_weighted_quantiles_count_a_weight_as_repeats(rng):
    values, counts, levels = rng.normal(size=40), rng.integers(1, 4, 40), [0, 0.01, 0.333, 0.777, 1]
    repeated = np.repeat(values, counts)
    expected = np.quantile(repeated, levels, method="inverted_cdf")
    np.testing.assert_array_equal(weighted_quantiles(values, counts.astype(float), levels), expected)
    np.testing.assert_array_equal(weighted_quantiles(repeated, np.ones(len(repeated)), levels), expected)


@pytest.mark.parametrize("step", [1, 12, 0.1, 0.25, 1e-6, 1e9])
def test_a_common_step_is_found_in_any_unit(rng, step):
    support = infer_support(rng.poisson(40, (300, 1)) * float(step))
    assert (support.lower[0], support.upper[0], support.step[0]) == (0, np.inf, pytest.approx(step))


def test_continuous_outcomes_have_no_step_and_a_cap_is_a_bound(rng):
    support = infer_support(np.minimum(rng.normal(size=(500, 1)), 1.234567))
    assert (support.lower[0], support.upper[0], support.step[0]) == (-np.inf, 1.234567, 0)
