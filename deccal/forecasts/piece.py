"""Forecasts that can give their atoms at once."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import cast

import numpy as np
from attrs import field, frozen

from deccal.core import distribution
from deccal.core.arrays import Array, Indices, Mask, Selection, spans
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.domain import Domain
from deccal.core.outcome_kind import Unfolds
from deccal.deciding.outlook import Outlook
from deccal.forecasts.forecast import Forecast

BLOCK_CELLS = 2**19
_SCENARIO_CELLS = 2**21


class Piece(Forecast):
    """A forecast that can give its atoms at once. A form overrides what it knows more exactly."""

    __slots__ = ()

    @abstractmethod
    def _take(self, rows: Selection) -> "Piece": ...

    @abstractmethod
    def _atoms(self) -> Atoms: ...

    @property
    @abstractmethod
    def _width(self) -> int:
        """Roughly the cells that one row's atoms take."""

    def _averaged(self) -> Averaged:
        return Averaged.of(self._atoms())

    def _pieces(self) -> Iterator[tuple[Indices, "Piece"]]:
        present = (~self.missing).nonzero()[0]
        size = BLOCK_CELLS // self._width
        if 0 < len(present) == len(self) <= size:
            yield present, self
            return
        for span in spans(len(present), size):
            yield present[span], self._take(span if len(present) == len(self) else present[span])

    def _quantiles(self, levels: Array) -> Array:
        """(1 or n, L) to (n, L, d)."""
        return self._averaged().quantiles(levels)

    def _cdf(self, points: Array) -> Array:
        """(n, L, d) to (n, L, d)."""
        atoms = self._atoms()
        result = np.empty(points.shape)
        for axis, column in enumerate(np.moveaxis(atoms.outcomes(), 2, 0)):
            values, below = distribution.staircase(column, atoms.weights)
            for place in range(points.shape[1]):
                result[:, place, axis] = np.where(values <= points[:, place, axis, None], below, 0).max(axis=1)
        return result

    def _outlook(self) -> Outlook:
        return Outlook(self.domain, self._averaged(), self._quantiles, self._cdf)

    def _parts(self) -> Iterator[tuple[slice, "Piece"]]:
        """Its rows, in parts whose scenarios fit in memory."""
        kind = self.domain.outcome_kind
        if not hasattr(kind, "scenario_count"):
            yield slice(None), self
            return
        dimensions = self.domain.dimensions
        width = cast(Unfolds, kind).scenario_count(self._width // dimensions, dimensions) * dimensions
        for span in spans(len(self), _SCENARIO_CELLS // width):
            yield span, self._take(span)

    def _mean(self) -> Array:
        return self._atoms().mean()

    def _draw(self, chances: Array) -> Array:
        """(n, k) uniform numbers to (n, k, d) outcomes."""
        if self.domain.is_number:
            return self._quantiles(chances)
        atoms = self._atoms() if self.domain.labels else self._atoms().scenarios()
        places = np.arange(atoms.weights.shape[1], dtype=np.float64)[None]
        drawn = distribution.quantiles(places, distribution.probabilities(atoms.weights), chances)
        found = np.take_along_axis(atoms.outcomes(), drawn.astype(np.intp)[..., None], axis=1)
        if not self.domain.labels:
            return found
        # These are each label's probability. A row's own chances seed its labels, so blocks make no difference.
        seeds = (chances[:, 0] * 2**53).astype(np.uint64).tolist()
        levels = np.array([np.random.default_rng(seed).random(found.shape[1:]) for seed in seeds])
        return (levels < found).astype(np.float64)


def _as_averaged(forecast: Atoms | Averaged) -> Averaged:
    return forecast if isinstance(forecast, Averaged) else Averaged.of(forecast)


@frozen(eq=False, repr=False)
class Mixture(Piece):
    """Atoms that are in memory already."""

    _domain: Domain
    averaged: Averaged = field(converter=_as_averaged)

    @property
    def atoms(self) -> Atoms:
        return self.averaged.atoms

    @property
    def domain(self) -> Domain:
        return self._domain

    @property
    def missing(self) -> Mask:
        return np.zeros(len(self), bool)

    @property
    def _width(self) -> int:
        return self.averaged.width

    def __len__(self) -> int:
        return len(self.averaged)

    def _take(self, rows: Selection) -> "Mixture":
        return Mixture(self._domain, self.averaged.take(rows))

    def _averaged(self) -> Averaged:
        return self.averaged

    def _atoms(self) -> Atoms:
        return self.atoms
