import numpy as np
from attrs import frozen

from deccal.protocols import Array
from deccal_builtins.feature_maps.scaled import Radial


@frozen
class Gaussian(Radial):
    """k(y, y′) = exp(−‖y − y′‖² / (2h²)). It holds smooth losses at a small norm."""

    def profile(self, distances: Array, /) -> Array:
        return np.asarray(np.exp(-(distances**2) / 2))
