import numpy as np
from attrs import field, frozen, validators

from deccal.protocols import Array, Kernel, Trait


@frozen
class Periodic(Kernel):
    """k(y, y′) = exp(κ (cos(2π (y − y′) / period) − 1)), for outcomes on a circle."""

    period: float = field(default=360.0, validator=validators.gt(0))
    """One whole turn, in the outcome's units."""
    concentration: float = field(default=2.0, validator=validators.gt(0))
    """κ. A larger one tells nearer directions apart."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "vector", "angle"})

    def gram(self, a: Array, b: Array, /) -> Array:
        angles = 2 * np.pi * (a[:, None] - b[None]) / self.period  # (n, k, d)
        return np.asarray(np.exp(self.concentration * (np.cos(angles) - 1).sum(axis=2)))
