from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from attrs import field, frozen
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Array, Space
from deccal.protocols.space import onto_ball
from deccal_builtins.loss_families.sets import ACTIONS, POSITIVE, BySlopes, curves, onto_sphere

if TYPE_CHECKING:
    import cvxpy


@frozen
class Monotone(BySlopes):
    """Every loss that never falls as the outcome rises, with ‖r(a)‖ ≤ R₁."""

    radius: float = field(default=1.0, validator=POSITIVE)
    """R₁."""
    actions: int = field(default=8, validator=ACTIONS)
    """How many actions a decision maker has."""

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        return curves(self, space, rng, "monotone")

    def worst(self, errors: Array, space: Space, /) -> Array:
        return onto_sphere(np.maximum(errors, 0), self.radius)

    def project(self, loss: Array, space: Space, /) -> Array:
        return onto_ball(np.maximum(loss, 0), self.radius)

    def constraints(self, loss: "cvxpy.Expression", space: Space, /) -> Sequence["cvxpy.Constraint"]:
        import cvxpy

        return [loss >= 0, cvxpy.norm(loss, 2, axis=1) <= self.radius]
