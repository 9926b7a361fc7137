"""The families that are convex sets, against their definitions written out on the loss's values."""

import itertools

import cvxpy
import numpy as np
import pytest

from deccal_builtins.feature_maps.linear import Linear as LinearKernel
from deccal_builtins.feature_maps.minimum import Min
from deccal_builtins.loss_families import Ball, Bounded, Convex, Linear, Lipschitz, Monotone
from family_worlds import class_space, space_on

KNOTS, UNIT = np.array([-3.0, -1, 0, 0.25, 2, 2.5, 7]), 4.0
SPACE = space_on(KNOTS, Min(unit=UNIT))
FAMILIES = [Ball(1.5, 2), Linear(1.5, 2), Lipschitz(1.5, 2), Monotone(1.5, 2), Convex(1.5, 2), Bounded(1.5, 2)]
each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: type(family).__name__)


def definition(family, values):
    """Constraints on a loss's values at the knots."""
    slopes = cvxpy.diff(values) / np.diff(KNOTS) * UNIT
    small = cvxpy.norm(cvxpy.multiply(slopes, np.sqrt(np.diff(KNOTS) / UNIT))) <= 1.5
    return {
        Ball: [small],
        Linear: [small, cvxpy.diff(slopes) == 0],
        Lipschitz: [cvxpy.abs(slopes) <= 1.5],
        Monotone: [small, slopes >= 0],
        Convex: [small, cvxpy.diff(slopes) >= 0],
        Bounded: [cvxpy.max(values) - cvxpy.min(values) <= 1.5],
    }[type(family)]


def inside(family, loss):
    values = cvxpy.Constant(SPACE.embed(KNOTS[:, None]) @ loss)
    return all(np.max(each.violation()) < 1e-9 for each in definition(family, values))


@each_family
@pytest.mark.parametrize("seed", range(3))
def test_worst_and_constraints_reach_the_optimum_of_the_definition(family, seed):
    masses = np.subtract(*np.random.default_rng(seed).dirichlet(np.ones(len(KNOTS)), 2))
    errors, values = masses @ SPACE.embed(KNOTS[:, None]), cvxpy.Variable(len(KNOTS))
    truth = cvxpy.Problem(cvxpy.Maximize(masses @ values), [values[0] == 0, *definition(family, values)]).solve()

    worst = family.worst(errors, SPACE)
    assert inside(family, worst)
    assert worst @ errors == pytest.approx(truth, abs=1e-6)
    loss = cvxpy.Variable((2, len(errors)))
    both = cvxpy.Problem(cvxpy.Maximize(cvxpy.sum(loss @ errors)), family.constraints(loss, SPACE)).solve()
    assert both == pytest.approx(2 * truth, abs=1e-6)


@each_family
def test_projection_lands_inside_and_then_stays(family):
    projected = family.project(3 * np.random.default_rng(0).normal(size=(4, 2, SPACE.dimension)), SPACE)
    assert all(inside(family, loss) for loss in projected.reshape(8, -1))
    np.testing.assert_allclose(family.project(projected, SPACE), projected, atol=1e-12)


@each_family
def test_members_are_inside_and_not_all_constant(family):
    members = family.members(SPACE, np.random.default_rng(0))
    losses = np.concatenate([SPACE.coefficients(member)[:, :-1] for member in members])
    assert all(inside(family, loss) for loss in losses)
    assert np.mean(np.linalg.norm(losses, axis=1) > 0.01) > 0.25


@pytest.mark.parametrize(
    ("family", "holds"),
    [
        (Linear(), lambda values, slopes: np.abs(np.diff(slopes, axis=0)).max() < 1e-9),
        (Lipschitz(slope=2), lambda values, slopes: np.abs(slopes).max() <= 2 / UNIT + 1e-9),
        (Monotone(), lambda values, slopes: slopes.min() >= -1e-9),
        (Convex(), lambda values, slopes: np.diff(slopes, axis=0).min() >= -1e-9),
        (Bounded(span=2), lambda values, slopes: np.ptp(values, axis=0).max() <= 2 + 1e-9),
    ],
)
def test_members_keep_their_property_between_and_beyond_the_knots(family, holds):
    outcomes = np.linspace(-20, 20, 401)
    for member in family.members(SPACE, np.random.default_rng(1)):
        values = member.function(outcomes)
        assert holds(values, np.diff(values, axis=0) / 0.1)


def test_bounded_on_classes_equals_the_best_corner():
    errors = np.random.default_rng(0).normal(size=(5, 4))
    corners = np.array(list(itertools.product([0, 2], repeat=4)))
    worst = Bounded(span=2).worst(errors, class_space(4))
    np.testing.assert_allclose((worst * errors).sum(axis=1), (errors @ corners.T).max(axis=1))


def test_linear_is_the_whole_ball_under_the_linear_kernel():
    rng = np.random.default_rng(0)
    space = space_on(rng.normal(size=(50, 3)), LinearKernel())
    errors = rng.normal(size=(4, space.dimension))
    np.testing.assert_allclose(Linear().worst(errors, space), Ball().worst(errors, space), atol=1e-8)


def test_linear_sees_no_error_in_a_forecast_with_the_right_mean():
    spread = SPACE.embed(np.array([[-3.0], [7.0]])).mean(axis=0) - SPACE.embed(np.array([[2.0]]))[0]
    assert Linear().worst(spread, SPACE) @ spread == pytest.approx(0, abs=1e-12)
    assert Convex().worst(spread, SPACE) @ spread > 0.1
