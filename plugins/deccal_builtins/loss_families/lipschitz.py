import numpy as np
from attrs import field, frozen

from deccal.protocols import Array, Space
from deccal_builtins.loss_families.sets import ACTIONS, POSITIVE, BySlopes, Constraints, Variable, roots_of, signs_of


@frozen
class Lipschitz(BySlopes):
    """Every loss with |ℓ(a, y) − ℓ(a, y′)| ≤ slope · |y − y′| / unit, in the min kernel's unit."""

    slope: float = field(default=1.0, validator=POSITIVE)
    """The most that a loss changes over one unit of the outcome."""
    actions: int = field(default=8, validator=ACTIONS)
    """How many actions a decision maker has."""

    def worst(self, errors: Array, space: Space, /) -> Array:
        return np.asarray(self.slope * roots_of(space) * signs_of(errors))

    def project(self, loss: Array, space: Space, /) -> Array:
        most = self.slope * roots_of(space)
        return np.asarray(np.clip(loss, -most, most))

    def constraints(self, loss: Variable, space: Space, /) -> Constraints:
        most = np.broadcast_to(self.slope * roots_of(space), loss.shape)
        return [loss <= most, loss >= -most]
