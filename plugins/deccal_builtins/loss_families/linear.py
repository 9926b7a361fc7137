from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from attrs import field, frozen
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Array, Space, Trait
from deccal.protocols.space import onto_ball
from deccal_builtins.loss_families.sets import ACTIONS, MEMBERS, POSITIVE, levelled, onto_sphere

if TYPE_CHECKING:
    import cvxpy


@frozen
class Linear:
    """Every loss ⟨w(a), y⟩ + c(a) with ‖r(a)‖ ≤ R₁: decision makers who need only the forecast's mean."""

    radius: float = field(default=1.0, validator=POSITIVE)
    """R₁, in the kernel's norm."""
    actions: int = field(default=8, validator=ACTIONS)
    """How many actions a decision maker has."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "vector", "relative-frame"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        """Random members."""
        basis, slopes = _subspace(space)
        drawn = onto_sphere(rng.standard_normal((MEMBERS, self.actions, len(basis))), self.radius)
        drawn *= rng.random((MEMBERS, self.actions, 1))

        def member(weights: Array, name: str) -> Loss:
            return levelled(lambda y: y.reshape(len(y), -1) @ weights.T, space, name)

        return [member(each @ slopes, f"linear member {number}") for number, each in enumerate(drawn, 1)]

    def worst(self, errors: Array, space: Space, /) -> Array:
        basis, _ = _subspace(space)
        return onto_sphere(errors @ basis.T, self.radius) @ basis

    def project(self, loss: Array, space: Space, /) -> Array:
        basis, _ = _subspace(space)
        return onto_ball(loss @ basis.T, self.radius) @ basis

    def constraints(self, loss: "cvxpy.Expression", space: Space, /) -> Sequence["cvxpy.Constraint"]:
        import cvxpy

        basis, _ = _subspace(space)
        if not len(basis):
            return [loss == 0]
        weights = cvxpy.Variable((loss.shape[0], len(basis)))
        return [loss == weights @ basis, cvxpy.norm(weights, 2, axis=1) <= self.radius]


@lru_cache(maxsize=2)  # a search asks at every step
def _subspace(space: Space) -> tuple[Array, Array]:
    """An orthonormal basis of the linear losses' r, (j, m), and the w of each, (j, d)."""
    ranges = np.ptp(space.anchors, axis=0)
    ranges = np.where(ranges > 0, ranges, 1)
    losses = space.linearise((space.anchors - space.anchors[0]) / ranges)[:, :-1]
    left, sizes, right = np.linalg.svd(losses, full_matrices=False)
    kept = sizes > 1e-9 * sizes.max()
    return right[kept], (left[:, kept] / sizes[kept]).T / ranges
