from typing import ClassVar

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Kernel


@frozen
class Energy(Kernel):
    """k(y, y′) = (‖y‖ + ‖y′‖ − ‖y − y′‖) / 2 on standardised outcomes. Squared error is the energy score.

    It is the distance kernel of Sejdinovic et al. (2013).
    """

    standardised: ClassVar[bool] = True

    def gram(self, a: Array, b: Array, /) -> Array:
        from scipy.spatial.distance import cdist

        return np.asarray((np.linalg.norm(a, axis=1)[:, None] + np.linalg.norm(b, axis=1) - cdist(a, b)) / 2)
