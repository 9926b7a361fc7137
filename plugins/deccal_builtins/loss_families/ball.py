from collections.abc import Sequence
from functools import partial

from attrs import frozen
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Space, Trait
from deccal_builtins.loss_families.sets import Cone, bets, by_coefficients


@frozen
class Ball(Cone):
    """Every loss of the kernel's space with ‖r(a)‖ ≤ R₁: the paper's class."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"relative-frame", "ball"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        """Random members, whose actions each bet on one outcome against another."""
        drawn = enumerate(bets(self, space, rng), 1)
        return [
            Loss(range(self.actions), partial(by_coefficients, space, bet), name=f"ball member {n}") for n, bet in drawn
        ]
