from collections.abc import Sequence

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Array, Space, Trait


@frozen
class Heading:
    """Face a turbine towards a, with the wind from y degrees: lose 1 − cos((y − a) / 2)^(2s) of its power."""

    points: int = field(default=8, validator=validators.ge(2))
    """How many evenly spaced headings there are to choose from."""
    sharpness: int | None = field(default=None, validator=validators.optional(validators.ge(1)))
    """s. Left out, the family has a member for each of 1, 2 and 4."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "angle"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        return [self._loss(each) for each in ([self.sharpness] if self.sharpness else [1, 2, 4])]

    def _loss(self, sharpness: int) -> Loss:
        headings = np.linspace(0, 360, self.points, endpoint=False)

        def lost(winds: Array) -> Array:  # (k,) to (k, points)
            return np.asarray(1 - np.cos(np.radians(winds[:, None] - headings) / 2) ** (2 * sharpness))

        return Loss(headings, lost, name=f"heading:sharpness={sharpness}")
