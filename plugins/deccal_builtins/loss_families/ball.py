from collections.abc import Sequence

from attrs import frozen
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Space, Trait
from deccal_builtins.loss_families.sets import Cone, random_contrasts


@frozen
class Ball(Cone):
    """Every loss of the kernel's space with ‖r(a)‖ ≤ R₁: the paper's class."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"relative-frame", "ball"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        """Random members, whose actions each contrast one outcome with another."""
        drawn = enumerate(random_contrasts(self, space, rng), 1)
        return [space.loss(each, f"ball member {number}") for number, each in drawn]
