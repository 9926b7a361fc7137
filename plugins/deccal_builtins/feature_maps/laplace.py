import numpy as np
from attrs import frozen

from deccal.protocols import Array
from deccal_builtins.feature_maps.scaled import Radial


@frozen
class Laplace(Radial):
    """k(y, y′) = exp(−‖y − y′‖ / h). On numbers it holds losses with kinks too."""

    def profile(self, distances: Array, /) -> Array:
        return np.asarray(np.exp(-distances))
