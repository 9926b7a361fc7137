"""Each row's demand, ready to be asked many times what a stock would leave over or short."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, Selection
from deccal.core.distribution import staircase

_ROUNDING = 1e-10


@frozen(eq=False)
class Demand:
    """The rows' sorted atoms lie end to end, so that a few rows are taken without a copy."""

    values: Array
    below: Array  # the distribution function at each value
    spare: Array  # the expected leftover of a stock of each value
    first: Indices  # (n,): where each row's atoms begin
    last: Indices  # (n,)
    mean: Array  # (n,)

    @classmethod
    def of(cls, values: Array, weights: Array) -> Self:
        """From (1 or n, k) and (n, k)."""
        values, below = staircase(values, weights)
        spare = np.zeros(below.shape)
        np.cumsum(np.diff(values, axis=1) * below[:, :-1], axis=1, out=spare[:, 1:])
        first, mean = np.arange(len(below)) * below.shape[1], values[:, -1] - spare[:, -1]
        return cls(values.ravel(), below.ravel(), spare.ravel(), first, first + below.shape[1] - 1, mean)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(each.values) for each in parts)])
        moved = [evolve(p, first=p.first + at, last=p.last + at) for p, at in zip(parts, starts, strict=False)]
        names = ("values", "below", "spare", "first", "last", "mean")
        return cls(*(np.concatenate([getattr(each, name) for each in moved]) for name in names))

    def take(self, rows: Selection) -> Self:
        return evolve(self, first=self.first[rows], last=self.last[rows], mean=self.mean[rows])

    def quantile(self, level: Array) -> Array:
        return self.values[np.minimum(self._reaching(self.below, level - _ROUNDING), self.last)]

    def leftover(self, stock: Array) -> Array:
        """E(stock − y)₊: (n,)."""
        place = np.maximum(self._reaching(self.values, stock) - 1, self.first)
        return np.asarray(np.maximum(self.spare[place] + (stock - self.values[place]) * self.below[place], 0))

    def shortage(self, stock: Array) -> Array:
        """E(y − stock)₊: (n,)."""
        return np.where(stock >= self.values[self.last], 0, np.maximum(self.mean - stock + self.leftover(stock), 0))

    def filling(self, rate: Array) -> Array:
        """The least stock whose expected shortage is at most 1 − `rate` of the expected demand above zero."""
        wanted = self.mean - (1 - rate) * self.shortage(np.zeros(len(self.mean)))
        served = self.values - self.spare  # E min(y, stock), which never falls
        reached = np.minimum(self._reaching(served, wanted), self.last)
        place = np.maximum(reached - 1, self.first)
        stock = self.values[place] + (wanted - served[place]) / np.maximum(1 - self.below[place], _ROUNDING)
        return np.asarray(np.minimum(np.where(reached == self.first, wanted, stock), self.values[reached]))

    def _reaching(self, rising: Array, wanted: Array) -> Indices:
        """In each row, the first place where `rising` is at least `wanted`, or else the place after its last."""
        before = self.first - 1
        for power in reversed(range(int((self.last - before).max(initial=0)).bit_length())):
            probe = np.minimum(before + (1 << power), self.last)
            before += (probe - before) * (rising.take(probe) < wanted)
        return before + 1
