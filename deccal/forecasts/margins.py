"""What forecasts that are given as a quantile function share. A vector has one for each dimension."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Self

import numpy as np

from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.core.domain import Domain
from deccal.forecasts.given import Given
from deccal.forecasts.independent import independent_ranks, points_for

_NUMBERS = Domain("number")
_NODES = 128


class Margins(Given):
    """Its `_values` are (n, j) for numbers. For vectors they are (n, j, d), and the dimensions are independent."""

    __slots__ = ()

    @property
    def _width(self) -> int:
        dimensions = self.domain.dimensions
        return dimensions * max(_NODES if dimensions == 1 else points_for(dimensions), self._values.shape[1])

    @abstractmethod
    def _number_quantiles(self, levels: Array) -> Array:
        """(1 or n, L) to (n, L, 1)."""

    @abstractmethod
    def _number_cdf(self, points: Array) -> Array:
        """(n, L, 1) twice."""

    def _margins(self) -> Iterator[Self]:
        """The forecast of each dimension, as one of numbers."""
        for axis in range(self.domain.dimensions):
            yield self if self.domain.is_number else self._margin(axis)

    def _margin(self, axis: int) -> Self:
        margin = copy.copy(self)
        margin._domain = _NUMBERS
        margin._values = self._values[..., axis]
        return margin

    def _quantiles(self, levels: Array) -> Array:
        return side_by_side([each._number_quantiles(levels) for each in self._margins()])

    def _cdf(self, points: Array) -> Array:
        return side_by_side([each._number_cdf(points[..., at, None]) for at, each in enumerate(self._margins())])

    def _draw(self, chances: Array) -> Array:
        if self.domain.is_number:
            return self._quantiles(chances)
        rng = np.random.default_rng((chances[0, :4] * 2**53).astype(np.int64))  # so the caller's seed decides them all
        return side_by_side([each._number_quantiles(rng.random(chances.shape)) for each in self._margins()])

    def _atoms(self) -> Atoms:
        if self.domain.is_number:
            return self._number_atoms()
        ranks = independent_ranks(self.domain.dimensions)
        count = ranks.shape[1]
        values = np.empty((len(self), *ranks.shape))
        for axis, margin in enumerate(self._margins()):
            values[:, axis] = margin._number_quantiles((ranks[axis, None] + 0.5) / count)[..., 0]
        return Atoms.plain("vector", values.swapaxes(1, 2), np.broadcast_to(1 / count, (len(self), count)))

    def _number_atoms(self) -> Atoms:
        levels, weights = _grid()
        return Atoms.plain("number", self._quantiles(levels[None]), np.broadcast_to(weights, (len(self), _NODES)))


@cache
def _grid() -> tuple[Array, Array]:
    """Levels and weights of the atoms that stand for a continuous distribution.

    They are spaced half by level and half by logit: even levels alone miss the tails, and logits
    alone are coarse around the median.
    """
    logits = np.linspace(-14, 14, 4001)
    levels = 1 / (1 + np.exp(-logits))
    marks = np.interp(np.linspace(0, 1, 2 * _NODES + 1), (levels + (logits + 14) / 28) / 2, levels)
    return marks[1::2], np.diff(np.r_[0, marks[2:-1:2], 1])


def side_by_side(columns: Sequence[Array]) -> Array:
    """Each dimension's figures, (..., 1), as those of the vector: (..., d)."""
    return columns[0] if len(columns) == 1 else np.concatenate(columns, axis=-1)
