import numpy as np
from attrs import frozen

from deccal.protocols import Array, first_least


@frozen
class BestResponse:
    """The action of least expected loss, the first on ties (Definition 2.3)."""

    def choose(self, expected: Array, /) -> Array:
        return np.asarray(first_least(expected)[..., None] == np.arange(expected.shape[-1]), expected.dtype)
