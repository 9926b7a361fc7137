from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Array, Space, Trait
from deccal.protocols.space import onto_ball

if TYPE_CHECKING:
    import cvxpy

_MEMBERS = 32


@frozen
class Ball:
    """Every loss of the kernel's space with ‖r(a)‖ ≤ R₁: the paper's class."""

    radius: float = field(default=1.0, validator=[validators.gt(0), validators.lt(np.inf)])
    """R₁."""
    actions: int = field(default=8, validator=[validators.ge(1), validators.le(1000)])
    """How many actions a decision maker has."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"relative-frame"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        """Random members, whose actions each bet on one outcome against another."""
        pairs = space.anchors[rng.integers(len(space.anchors), size=(_MEMBERS, 2, self.actions))]
        bets = [self.worst(space.embed(one) - space.embed(other), space) for one, other in pairs]
        return [space.loss(bet, name=f"ball member {number}") for number, bet in enumerate(bets, 1)]

    def worst(self, errors: Array, space: Space, /) -> Array:
        lengths = np.linalg.norm(errors, axis=-1, keepdims=True)
        return np.asarray(self.radius * errors / np.where(lengths > 0, lengths, 1))

    def project(self, loss: Array, space: Space, /) -> Array:
        return onto_ball(loss, self.radius)

    def constraints(self, loss: "cvxpy.Expression", space: Space, /) -> Sequence["cvxpy.Constraint"]:
        import cvxpy

        return [cvxpy.norm(loss, 2, axis=1) <= self.radius]
