"""A forecast as it was given, but for the bounds and step that its outcomes must keep to."""

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Mask, Selection
from deccal.core.atoms import Atoms
from deccal.core.domain import Domain
from deccal.core.support import Support
from deccal.forecasts.piece import Piece


@frozen(eq=False, repr=False)
class Snapped(Piece):
    given: Piece
    support: Support

    @property
    def domain(self) -> Domain:
        return self.given.domain

    @property
    def missing(self) -> Mask:
        return self.given.missing

    @property
    def _width(self) -> int:
        return self.given._width

    def __len__(self) -> int:
        return len(self.given)

    def _take(self, rows: Selection) -> "Snapped":
        return Snapped(self.given._take(rows), self.support)

    def _atoms(self) -> Atoms:
        return evolve(self.given._atoms(), support=self.support)

    def _quantiles(self, levels: Array) -> Array:
        return self.support.snap(self.given._quantiles(levels))

    def _cdf(self, points: Array) -> Array:
        """An outcome comes to at most a point if it was below the next halfway mark between steps."""
        step = self.support.step
        marks = (np.floor(points / np.where(step > 0, step, 1) + 1e-9) + 0.5) * step
        below = self.given._cdf(np.where(step > 0, marks, points))
        return np.where(points < self.support.lower, 0, np.where(points >= self.support.upper, 1, below))
