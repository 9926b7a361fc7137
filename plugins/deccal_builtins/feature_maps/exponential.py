import math

import numpy as np
from attrs import field, frozen

from deccal import InputError
from deccal.protocols import Array, onto_ball
from deccal_builtins.feature_maps.scaled import LENGTH, ROUNDING, InBall


@frozen
class Exponential(InBall):
    """k(y, y′) = exp⟨y, y′⟩ on the unit ball. It holds the Cobb-Douglas losses exp⟨α, y⟩ (Example F.2)."""

    radius: float | None = field(default=math.sqrt(math.e), kw_only=True, validator=LENGTH)  # type: ignore[arg-type]
    """R₂. By default √e, which covers the whole ball."""

    def standardise(self, outcomes: Array, weights: Array, /) -> tuple[Array, Array]:
        longest = np.linalg.norm(outcomes, axis=1).max()
        if not self.scaled and longest > ROUNDING:
            raise InputError(
                f"The exponential kernel needs outcomes and forecasts in the unit ball, and one has length "
                f"{longest:.6g}. Rescale them, or set feature_map.scaled = true."
            )
        return super().standardise(outcomes, weights)

    def gram(self, a: Array, b: Array, /) -> Array:
        # A new outcome beyond the ball counts as on its edge.
        return np.asarray(np.exp(onto_ball(self.rounded(a), 1) @ onto_ball(self.rounded(b), 1).T))
