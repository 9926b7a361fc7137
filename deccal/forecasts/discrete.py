"""SciPy's discrete distributions, asked only on their own points, where rounding cannot move a mass."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from deccal.core.arrays import Array, Mask

_WIDEST = 1024  # points, up to which a distribution keeps its own mass function
_TINY = 1e-9
_HALVINGS = 64


class Law(Protocol):
    """What deccal uses of a `scipy.stats` distribution such as `norm`."""

    numargs: int  # how many shape parameters come before `loc` and `scale`

    def ppf(self, levels: ArrayLike, /, *args: Array, **kwds: Array) -> Array: ...
    def cdf(self, points: ArrayLike, /, *args: Array, **kwds: Array) -> Array: ...
    def mean(self, *args: Array, **kwds: Array) -> Array: ...
    def std(self, *args: Array, **kwds: Array) -> Array: ...


@frozen(eq=False)
class Discrete:
    """Each parameter is (n, 1)."""

    law: Law
    shapes: Sequence[Array]
    named: Mapping[str, Array]
    loc: Array

    def take(self, rows: Mask) -> "Discrete":
        named = {name: each[rows] for name, each in self.named.items()}
        return evolve(self, shapes=[each[rows] for each in self.shapes], named=named, loc=self.loc[rows])

    def cdf(self, points: Array) -> Array:
        """(n, L) twice. `points - loc` may fall just short of the point that it stands for, so `loc` is added back."""
        listed = self._listed
        if listed is not None:
            place = np.searchsorted((listed[1:] + listed[:-1]) / 2, points - self.loc)
            nearest = listed[place]
            before = np.r_[-np.inf, listed][place]
        else:
            nearest = np.rint(points - self.loc)
            before = nearest - 1
        return self._below(np.where(nearest + self.loc > points, before, nearest))

    def quantiles(self, levels: Array) -> Array:
        """(1 or n, L) to (n, L)."""
        return np.asarray(self._unshifted(levels) + self.loc)

    def narrow(self) -> Mask:
        """The rows whose mass lies on few enough points to list them: (n,)."""
        listed = self._listed
        if listed is not None:
            return np.full(len(self.loc), len(listed) <= _WIDEST)
        return np.asarray(self._below(self._unshifted(np.array([[_TINY]])) + _WIDEST - 1) >= 1 - _TINY)[:, 0]

    def masses(self) -> tuple[Array, Array]:
        """Points and their probabilities, (n, k) twice, for narrow rows. A row's spare points have no weight."""
        listed = self._listed
        if listed is not None:
            points = np.tile(listed, (len(self.loc), 1))
        else:
            low, high = self._unshifted(np.array([[_TINY, 1 - _TINY]])).T[..., None]
            points = np.minimum(low + np.arange(int((high - low).max()) + 1), high)
        below = self._below(points)
        return points + self.loc, np.diff(below, axis=1, prepend=0) / below[:, -1:]

    @property
    def _listed(self) -> Array | None:
        """The points of `rv_discrete(values=...)`. Any other distribution is on whole numbers."""
        return np.asarray(self.law.xk, np.float64) if hasattr(self.law, "xk") else None

    def _below(self, points: Array) -> Array:
        return self.law.cdf(points, *self.shapes, **self.named)

    def _unshifted(self, levels: Array) -> Array:
        # SciPy puts level 0 below the support.
        levels = np.broadcast_to(np.maximum(levels, 1e-300), (len(self.loc), levels.shape[1]))
        found = np.array(self.law.ppf(levels, *self.shapes, **self.named), np.float64)
        failed = np.asarray(np.isnan(found).any(axis=1))
        if failed.any():  # as it does for a Poisson mean from 1e11
            found[failed] = np.where(
                np.isnan(found[failed]), self.take(failed)._bisected(levels[failed]), found[failed]
            )
        return found

    def _bisected(self, levels: Array) -> Array:
        """Quantiles from the distribution function, within the range that Chebyshev's inequality allows."""
        mean, deviation = (each(*self.shapes, **self.named) for each in (self.law.mean, self.law.std))
        reach = deviation / np.sqrt(np.minimum(levels, 1 - levels).clip(_TINY**2))
        low = np.floor(mean - reach) - 1
        high = np.ceil(mean + reach)
        for _ in range(_HALVINGS):
            middle = np.ceil((low + high) / 2)
            reached = self._below(middle) >= levels
            low = np.where(reached, low, middle)
            high = np.where(reached, middle, high)
        return np.asarray(high)
