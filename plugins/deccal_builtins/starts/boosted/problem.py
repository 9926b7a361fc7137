"""One thing to be learnt, once without each fold."""

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Indices
from deccal_builtins.starts.boosted.objectives import Objective


@frozen(eq=False)
class Problem:
    objective: Objective
    weights: Array  # (n,), with a mean of 1
    folds: Indices  # (n,)

    @property
    def count(self) -> int:
        """How many folds there are."""
        return int(self.folds.max()) + 1

    def derivatives(self, fold: int, margins: Array) -> tuple[float, Array, Array]:
        """The loss on the fold's rows; and the weighted slopes and curvatures of the others, (n, m) each."""
        losses, slopes, curvatures = self.objective(margins)
        learnt = (self.weights * (self.folds != fold))[:, None]
        return float(losses @ (self.weights - learnt[:, 0])), slopes * learnt, curvatures * learnt

    def held_out(self, margins: Array) -> Array:
        """From each fold's margins, (folds, n, m), each row's own: (n, m)."""
        return np.asarray(margins[self.folds, np.arange(len(self.folds))])

    def loss(self, margins: Array) -> float:
        """The held-out loss of each fold's margins, (folds, n, m)."""
        return float(self.objective(self.held_out(margins))[0] @ self.weights)
