import numpy as np
from attrs import frozen

from deccal.protocols import Array, Space
from deccal_builtins.loss_families.sets import BySlopes, Cone, Constraints, Variable


@frozen
class Monotone(BySlopes, Cone):
    """Every loss that never falls as the outcome rises, with ‖r(a)‖ ≤ R₁."""

    def onto_cone(self, points: Array, space: Space, /) -> Array:
        return np.maximum(points, 0)

    def in_cone(self, loss: Variable, space: Space, /) -> Constraints:
        return [loss >= 0]
