from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from attrs import field, frozen
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Array, Space
from deccal_builtins.loss_families.sets import ACTIONS, POSITIVE, BySlopes, curves, roots_of, signs_of

if TYPE_CHECKING:
    import cvxpy


@frozen
class Lipschitz(BySlopes):
    """Every loss with |ℓ(a, y) − ℓ(a, y′)| ≤ slope · |y − y′| / unit, in the min kernel's unit."""

    slope: float = field(default=1.0, validator=POSITIVE)
    """The most that a loss changes over one unit of the outcome."""
    actions: int = field(default=8, validator=ACTIONS)
    """How many actions a decision maker has."""

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        return curves(self, space, rng, "lipschitz")

    def worst(self, errors: Array, space: Space, /) -> Array:
        return np.asarray(self.slope * roots_of(space) * signs_of(errors))

    def project(self, loss: Array, space: Space, /) -> Array:
        most = self.slope * roots_of(space)
        return np.asarray(np.clip(loss, -most, most))

    def constraints(self, loss: "cvxpy.Expression", space: Space, /) -> Sequence["cvxpy.Constraint"]:
        most = np.broadcast_to(self.slope * roots_of(space), loss.shape)
        return [loss <= most, loss >= -most]
