"""What the textbook kernels share: how outcomes are scaled before the formula sees them."""

from abc import abstractmethod

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal import InputError
from deccal.protocols import Array, Kernel, State

ROUNDING = 1 + 1e-9
LENGTH = validators.optional([validators.gt(0.0), validators.lt(np.inf)])


@frozen
class Scaled(Kernel):
    """A kernel whose results do not depend on the outcome's unit, unless `scaled` is off."""

    scaled: bool = field(default=True, kw_only=True)
    """False: the formula gets outcomes exactly as given."""

    @property
    def standardised(self) -> bool:  # type: ignore[override]
        return self.scaled

    def rounded(self, points: Array, /) -> Array:
        """Scaled points without their last digits, which a change of unit disturbs and a smooth kernel magnifies."""
        return np.round(points, 8) if self.scaled else points


@frozen
class Growing(Scaled):
    """A kernel whose ‖φ(y)‖ grows with ‖y‖, so that R₂ depends on how far outcomes reach."""

    radius: float | None = field(default=None, kw_only=True, validator=LENGTH)
    """R₂. By default the longest φ(y) among the fitted outcomes and forecasts."""

    def fit(self, outcomes: Array, weights: Array, rng: Generator, /) -> State:
        state = super().fit(outcomes, weights, rng)
        if self.radius is None:
            return state
        longest = state["radius"][0]
        if longest > self.radius * ROUNDING:
            raise InputError(
                f"An outcome or forecast has ‖φ(y)‖ = {longest:.6g}, and feature_map.radius is "
                f"{self.radius:.6g}. Raise it, or leave it out."
            )
        return {**state, "radius": np.array([self.radius])}


@frozen
class InBall(Growing):
    """A kernel for which scaling goes on until every fitted point lies in the unit ball."""

    def standardise(self, outcomes: Array, weights: Array, /) -> tuple[Array, Array]:
        shift, scale = super().standardise(outcomes, weights)
        if not self.scaled:
            return shift, scale
        return shift, scale * (np.linalg.norm((outcomes - shift) / scale, axis=1).max() or 1.0)


@frozen
class Radial(Scaled):
    """A kernel of the distance between outcomes, counted in bandwidths. R₂ is 1."""

    bandwidth: float | None = field(default=None, validator=LENGTH)
    """h, on scaled outcomes. By default √d / 4, about the median distance between normal outcomes."""

    @abstractmethod
    def profile(self, distances: Array, /) -> Array:
        """The kernel at ‖y − y′‖ / h."""

    def gram(self, a: Array, b: Array, /) -> Array:
        from scipy.spatial.distance import cdist

        distances = cdist(self.rounded(a), self.rounded(b))
        return self.profile(np.asarray(distances / (self.bandwidth or np.sqrt(a.shape[1]) / 4)))
