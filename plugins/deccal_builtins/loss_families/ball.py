from collections.abc import Sequence
from typing import TYPE_CHECKING

from attrs import field, frozen
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Array, Space, Trait
from deccal.protocols.space import onto_ball
from deccal_builtins.loss_families.sets import ACTIONS, POSITIVE, bets, onto_sphere

if TYPE_CHECKING:
    import cvxpy


@frozen
class Ball:
    """Every loss of the kernel's space with ‖r(a)‖ ≤ R₁: the paper's class."""

    radius: float = field(default=1.0, validator=POSITIVE)
    """R₁."""
    actions: int = field(default=8, validator=ACTIONS)
    """How many actions a decision maker has."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"relative-frame"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        """Random members, whose actions each bet on one outcome against another."""
        drawn = enumerate(bets(self, space, rng), 1)
        return [space.loss(bet, name=f"ball member {number}") for number, bet in drawn]

    def worst(self, errors: Array, space: Space, /) -> Array:
        return onto_sphere(errors, self.radius)

    def project(self, loss: Array, space: Space, /) -> Array:
        return onto_ball(loss, self.radius)

    def constraints(self, loss: "cvxpy.Expression", space: Space, /) -> Sequence["cvxpy.Constraint"]:
        import cvxpy

        return [cvxpy.norm(loss, 2, axis=1) <= self.radius]
