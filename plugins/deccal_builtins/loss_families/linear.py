from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from attrs import frozen
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Array, Space, Trait
from deccal_builtins.loss_families.sets import MEMBERS, Cone, Constraints, Variable, levelled, onto_sphere


@frozen
class Linear(Cone):
    """Every loss ⟨w(a), y⟩ + c(a) with ‖r(a)‖ ≤ R₁: decision makers who need only the forecast's mean."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "vector", "relative-frame"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        """Random members."""
        basis, slopes = _subspace(space)
        drawn = onto_sphere(rng.standard_normal((MEMBERS, self.actions, len(basis))), self.radius)
        drawn *= rng.random((MEMBERS, self.actions, 1))
        functions = (partial(_function, each @ slopes) for each in drawn)
        return [levelled(each, space, f"linear member {number}") for number, each in enumerate(functions, 1)]

    def onto_cone(self, points: Array, space: Space, /) -> Array:
        basis, _ = _subspace(space)
        return points @ basis.T @ basis

    def in_cone(self, loss: Variable, space: Space, /) -> Constraints:
        import cvxpy

        basis, _ = _subspace(space)
        return [loss == cvxpy.Variable((loss.shape[0], len(basis))) @ basis if len(basis) else loss == 0]


def _function(weights: Array, outcomes: Array) -> Array:
    return outcomes.reshape(len(outcomes), -1) @ weights.T


@lru_cache(maxsize=2)  # a search asks at every step
def _subspace(space: Space) -> tuple[Array, Array]:
    """An orthonormal basis of the linear losses' r, (j, m), and the w of each, (j, d)."""
    ranges = np.ptp(space.anchors, axis=0)
    ranges = np.where(ranges > 0, ranges, 1)
    losses = space.linearise((space.anchors - space.anchors[0]) / ranges)[:, :-1]
    left, sizes, right = np.linalg.svd(losses, full_matrices=False)
    kept = sizes > 1e-9 * sizes.max()
    return right[kept], (left[:, kept] / sizes[kept]).T / ranges
