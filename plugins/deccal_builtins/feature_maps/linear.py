import numpy as np
from attrs import frozen

from deccal.protocols import Array
from deccal_builtins.feature_maps.scaled import Growing


@frozen
class Linear(Growing):
    """k(y, y′) = ⟨y, y′⟩. It sees a forecast's mean and nothing else, so it holds linear losses alone."""

    def gram(self, a: Array, b: Array, /) -> Array:
        return np.asarray(a @ b.T)
