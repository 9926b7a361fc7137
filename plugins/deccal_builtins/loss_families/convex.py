from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from attrs import field, frozen
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Array, Space
from deccal.protocols.space import onto_ball
from deccal_builtins.loss_families.sets import ACTIONS, POSITIVE, BySlopes, curves, onto_sphere, roots_of

if TYPE_CHECKING:
    import cvxpy


@frozen
class Convex(BySlopes):
    """Every loss that is convex in the outcome, with ‖r(a)‖ ≤ R₁."""

    radius: float = field(default=1.0, validator=POSITIVE)
    """R₁."""
    actions: int = field(default=8, validator=ACTIONS)
    """How many actions a decision maker has."""

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        return curves(self, space, rng, "convex")

    def worst(self, errors: Array, space: Space, /) -> Array:
        return onto_sphere(_onto_cone(errors, roots_of(space)), self.radius)

    def project(self, loss: Array, space: Space, /) -> Array:
        return onto_ball(_onto_cone(loss, roots_of(space)), self.radius)

    def constraints(self, loss: "cvxpy.Expression", space: Space, /) -> Sequence["cvxpy.Constraint"]:
        import cvxpy

        roots = roots_of(space)
        slopes = cvxpy.multiply(loss, np.broadcast_to(1 / roots, loss.shape))
        rising = [slopes[:, 1:] >= slopes[:, :-1]] if len(roots) > 1 else []
        return [*rising, cvxpy.norm(loss, 2, axis=1) <= self.radius]


def _onto_cone(points: Array, roots: Array) -> Array:
    """The nearest r whose slopes r / roots never fall, by weighted isotonic regression: (..., m) twice."""
    from scipy.optimize import isotonic_regression

    rows, widths = (points / roots).reshape(-1, len(roots)), roots**2
    slopes = np.array([isotonic_regression(row, weights=widths).x for row in rows])
    return np.asarray(slopes.reshape(points.shape) * roots)
