import numpy as np
from attrs import frozen

from deccal.protocols import Array, Space
from deccal_builtins.loss_families.sets import BySlopes, Cone, Constraints, Variable, roots_of


@frozen
class Convex(BySlopes, Cone):
    """Every loss that is convex in the outcome, with ‖r(a)‖ ≤ R₁."""

    def onto_cone(self, points: Array, space: Space, /) -> Array:
        """The nearest r whose slopes never fall, by weighted isotonic regression."""
        from scipy.optimize import isotonic_regression

        roots = roots_of(space)
        rows = (points / roots).reshape(-1, len(roots))
        widths = roots**2
        slopes = np.array([isotonic_regression(row, weights=widths).x for row in rows])
        return np.asarray(slopes.reshape(points.shape) * roots)

    def in_cone(self, loss: Variable, space: Space, /) -> Constraints:
        import cvxpy

        slopes = cvxpy.multiply(loss, np.broadcast_to(1 / roots_of(space), loss.shape))
        return [slopes[:, 1:] >= slopes[:, :-1]] if space.dimension > 1 else []
