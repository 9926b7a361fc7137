"""How late each class's labels come. A period is not learnt while one class's are less complete than another's.

Otherwise a rare class that is reported days after the others, as fraud is, would seem to have stopped.
"""

from typing import Self

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Indices

LONGEST = 64  # periods
_REGULAR = 2.5  # updates with late rows, as they have faded: three recent ones
_KEEP = 0.5 ** (1 / 32)  # at each update
_LEAST_DIFFERENCE = 0.1  # between two classes' shares of labels that have come
_STANDARD_ERRORS = 3.0


@frozen(eq=False)
class Delays:
    counts: Array
    """(classes, LONGEST + 1): labels, by how many periods old they were when they came."""
    late_updates: float = 0.0

    @classmethod
    def blank(cls, classes: int) -> Self:
        return cls(np.zeros((classes, LONGEST + 1)))

    def after(self, counts: Array, has_late_rows: bool) -> Self:
        return type(self)(_KEEP * self.counts + counts, _KEEP * self.late_updates + has_late_rows)

    @property
    def incomplete_periods(self) -> int:
        """How many of the latest periods still lack clearly more labels of one class than of the others."""
        totals = self.counts.sum(axis=1, keepdims=True)
        if self.late_updates < _REGULAR or np.count_nonzero(totals) < 2:
            return 0
        came = self.counts.cumsum(axis=1)
        own = came / totals.clip(1e-9)
        other_totals = totals.sum() - totals
        others = (came.sum(axis=0) - came) / other_totals
        pooled = came.sum(axis=0) / totals.sum()
        variance = np.maximum(pooled * (1 - pooled), own * (1 - own)).clip(0)
        error = np.sqrt((variance + 1 / (totals + 1)) * (1 / totals.clip(1e-9) + 1 / other_totals))
        differ = (np.abs(own - others) > _LEAST_DIFFERENCE + _STANDARD_ERRORS * error).any(axis=0)
        return int(np.flatnonzero(differ)[-1]) + 1 if differ.any() else 0


def counts_of(classes: int, labels: Indices, ages: Array) -> Array:
    """Of some rows, as `Delays.counts`."""
    cells = labels * (LONGEST + 1) + np.rint(ages).clip(0, LONGEST).astype(np.intp)
    return np.bincount(cells, minlength=classes * (LONGEST + 1)).reshape(classes, -1).astype(np.float64)
