import numpy as np
from attrs import field, frozen, validators

from deccal.protocols import Array, onto_ball
from deccal_builtins.feature_maps.scaled import InBall


@frozen
class Polynomial(InBall):
    """k(y, y′) = (offset + ⟨y, y′⟩)^degree. It sees a forecast's moments up to that degree."""

    degree: int = field(default=2, validator=[validators.ge(1), validators.le(32)])
    offset: float = field(default=1.0, validator=[validators.ge(0), validators.le(1e6)])
    """With 0, only the moments of exactly that degree."""

    def gram(self, a: Array, b: Array, /) -> Array:
        if self.scaled:  # a new outcome beyond the fitted ball counts as on its edge
            a = onto_ball(self.rounded(a), 1)
            b = onto_ball(self.rounded(b), 1)
        return np.asarray((self.offset + a @ b.T) ** self.degree)
