"""A loss of one number, or of a class, as a table."""

from collections.abc import Callable
from typing import Self

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array
from deccal.core.support import Support

_FIRST_KNOTS = 65
_MOST_KNOTS = 1000
_HALVINGS = 20
_TOLERANCE = 1e-4  # of the losses' range


@frozen(eq=False)
class Table:
    """The losses at some outcomes. They are linear between those, and go on so beyond them."""

    knots: Array
    """(j,), rising."""
    losses: Array
    """(j, actions)."""

    @classmethod
    def fit(cls, function: Callable[[Array], Array], support: Support) -> Self:
        """Halve cells until a line fits `function` in each, so that knots gather at its kinks and jumps.

        `function` maps (j, 1) outcomes of the bounded `support` to (j, actions).
        """
        knots = np.unique(support.snap(np.linspace(support.lower, support.upper, _FIRST_KNOTS)))
        table = cls(knots, function(knots[:, None]))
        tolerance = _TOLERANCE * np.ptp(table.losses, axis=0).max()
        for _ in range(_HALVINGS):
            middles = support.snap((table.knots[1:, None] + table.knots[:-1, None]) / 2)
            if not len(middles):
                break
            losses = function(middles)
            errors = np.abs(table(middles) - losses).max(axis=1)
            worst = np.argsort(-errors)[: min(np.sum(errors > tolerance), _MOST_KNOTS - len(table.knots))]
            if not len(worst):
                break
            knots, order = np.unique(np.r_[table.knots, middles[worst, 0]], return_index=True)
            table = cls(knots, np.r_[table.losses, losses[worst]][order])
        return table

    def __call__(self, points: Array) -> Array:
        """(j, 1) to (j, actions)."""
        if len(self.knots) == 1:
            return np.repeat(self.losses, len(points), axis=0)
        cell = np.searchsorted(self.knots[1:-1], points[:, 0], side="right")
        slopes = np.diff(self.losses, axis=0) / np.diff(self.knots)[:, None]
        found: Array = slopes[cell]
        found *= points - self.knots[cell, None]
        found += self.losses[cell]
        return found
