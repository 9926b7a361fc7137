"""Finding a row that is the sum of all the others, in rows that may come a part at a time."""

from decimal import Decimal
from typing import Self

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Indices

# With fewer numbers than these, as in 10, 20, 30 and 60, a sum may be chance.
_FEWEST_ROWS = 3
_FEWEST_CELLS = 5
_SINGLE_PRECISION = 1e-6  # both are shares of the total
_MOST_ROUNDING = 0.01


@frozen(eq=False)
class Sums:
    """Of k columns. A row of totals would be the largest, so that is the only one kept."""

    totals: Array  # (k,)
    counts: Indices  # (k,): the cells that are neither missing nor 0
    largest: Array  # (k,)
    line: int  # of the largest

    @classmethod
    def of(cls, cells: Array, lines: Indices) -> Self:
        """From (n, k) numbers, with n above 0."""
        finite = np.where(np.abs(cells) < 1e200, cells, 0)
        row = int(np.abs(finite).sum(axis=1).argmax())
        return cls(finite.sum(axis=0), np.count_nonzero(finite, axis=0), finite[row].copy(), int(lines[row]))

    def plus(self, other: "Sums | None") -> "Sums":
        if other is None:
            return self
        best = max(self, other, key=lambda each: np.abs(each.largest).sum())
        return Sums(self.totals + other.totals, self.counts + other.counts, best.largest, best.line)

    def line_of_totals(self) -> int | None:
        """The line whose every number is the sum of the rest of its column, as nearly as rounding allows."""
        filled = self.largest != 0
        own = self.largest[filled]
        others = self.counts[filled] - 1
        if others.max(initial=0) < _FEWEST_ROWS or others.sum() < _FEWEST_CELLS:
            return None
        last_digits = [10.0 ** min(0, int(Decimal(str(each)).normalize().as_tuple().exponent)) for each in own]
        rounding = np.minimum(np.sqrt(others) * last_digits, _MOST_ROUNDING * np.abs(own))
        is_sum = np.abs(self.totals[filled] - 2 * own) <= rounding + _SINGLE_PRECISION * np.abs(own)
        return self.line if is_sum.all() else None
