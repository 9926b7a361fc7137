import numpy as np
from attrs import frozen

from deccal.protocols import Array


@frozen
class BestResponse:
    """The action of least expected loss, the first on ties (Definition 2.3)."""

    def choose(self, expected: Array, /) -> Array:
        return np.asarray(expected.argmin(axis=-1)[..., None] == np.arange(expected.shape[-1]), expected.dtype)
