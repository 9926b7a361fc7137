"""Each row's demand, ready to be asked many times what a stock would leave over or short."""

from collections.abc import Sequence
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from attrs import evolve, fields, frozen

from deccal.protocols import Array, Indices, Outlook, Selection

_ROUNDING = 1e-10


@frozen(eq=False)
class Demand:
    """The distributions of n rows' demands y. Methods take and give one value for each row, (n,).

    The rows' sorted atoms lie end to end, so that a few rows are taken without a copy. The expected leftover
    E(s − y)₊ is the integral of the distribution function up to s, and so is linear between atoms.
    """

    values: Array
    cdf: Array  # at each value
    leftovers: Array  # the expected leftover of a stock of each value
    first: Indices  # (n,): where each row's atoms begin
    last: Indices  # (n,)
    mean: Array  # (n,)

    @classmethod
    def of(cls, outlook: Outlook) -> Self:
        values, cdf = outlook.sorted_totals()
        count, width = cdf.shape
        leftovers = np.zeros(cdf.shape)
        np.cumsum(np.diff(values, axis=1) * cdf[:, :-1], axis=1, out=leftovers[:, 1:])
        first = np.arange(count) * width
        mean = values[:, -1] - leftovers[:, -1]
        return cls(values.ravel(), cdf.ravel(), leftovers.ravel(), first, first + width - 1, mean)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(part.values) for part in parts[:-1])])
        moved = [
            evolve(part, first=part.first + start, last=part.last + start)
            for part, start in zip(parts, starts, strict=True)
        ]
        return cls(*(np.concatenate([getattr(part, each.name) for part in moved]) for each in fields(cls)))

    def take(self, rows: Selection) -> Self:
        return evolve(self, first=self.first[rows], last=self.last[rows], mean=self.mean[rows])

    def quantile(self, level: Array) -> Array:
        return self.values[np.minimum(self._search(self.cdf, level - _ROUNDING), self.last)]

    def leftover(self, stock: Array) -> Array:
        """E(stock − y)₊."""
        place = np.maximum(self._search(self.values, stock) - 1, self.first)
        return np.asarray(np.maximum(self.leftovers[place] + (stock - self.values[place]) * self.cdf[place], 0))

    def shortage(self, stock: Array) -> Array:
        """E(y − stock)₊, which is E y − stock + E(stock − y)₊."""
        return np.where(stock >= self.values[self.last], 0, np.maximum(self.mean - stock + self.leftover(stock), 0))

    def positive_mean(self) -> Array:
        """E y₊."""
        return self.shortage(np.zeros(len(self.mean)))

    def stock_for_fill_rate(self, rate: Array) -> Array:
        """The least stock with E(y − stock)₊ ≤ (1 − rate) E y₊."""
        wanted = self.mean - (1 - rate) * self.positive_mean()
        served = self.values - self.leftovers  # E min(y, stock), which never falls
        reached = np.minimum(self._search(served, wanted), self.last)
        place = np.maximum(reached - 1, self.first)
        stock = self.values[place] + (wanted - served[place]) / np.maximum(1 - self.cdf[place], _ROUNDING)
        return np.asarray(np.minimum(np.where(reached == self.first, wanted, stock), self.values[reached]))

    def _search(self, rising: Array, wanted: Array) -> Indices:
        """In each row, the first place where `rising` is at least `wanted`, or else the place after its last.

        It bisects all rows at once, which `np.searchsorted` cannot.
        """
        before = self.first - 1
        widest = int((self.last - before).max(initial=0))
        for power in reversed(range(widest.bit_length())):
            probe = np.minimum(before + (1 << power), self.last)
            before += (probe - before) * (rising.take(probe) < wanted)
        return before + 1


_DEMANDS: WeakKeyDictionary[Outlook, Demand] = WeakKeyDictionary()


def demand_of(outlook: Outlook) -> Demand:
    """Kept for as long as the outlook is, since a target, a budget and an explanation may each need it."""
    if outlook not in _DEMANDS:
        _DEMANDS[outlook] = Demand.of(outlook)
    return _DEMANDS[outlook]
