"""A block of forecasts, as a decision maker needs it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.distribution import quantiles, staircase
from deccal.core.domain import Domain

_ROUNDING = 1e-12
_LEVEL_MARGIN = 1e-9  # levels stay this far from 0 and 1, where a quantile may be infinite


@frozen(eq=False, slots=False)
class Outlook:
    """The forecasts of n rows, each of k atoms. A number's total is itself, and a vector's is its sum."""

    domain: Domain
    averaged: Averaged
    quantiles: Callable[[Array], Array]
    """Levels, (1 or n, L), to quantiles, (n, L, d). They may be more exact than those of the atoms."""
    cdf: Callable[[Array], Array]
    """Points, (n, L, d), to the distribution function there, likewise."""

    def __len__(self) -> int:
        return len(self.averaged)

    @cached_property
    def atoms(self) -> Atoms:
        """Each is an outcome. Those of `averaged` may stand for many."""
        return self.averaged.atoms.scenarios()

    @cached_property
    def totals(self) -> Array:
        """Each atom's total: (1 or n, k)."""
        return totals_of(self.atoms)

    def sorted_totals(self) -> tuple[Array, Array]:
        """Each row's totals in order, and the distribution function at each: (n, k) twice."""
        return staircase(self.totals, self.atoms.weights)

    @property
    def step(self) -> float:
        """Of which every total is a multiple, or 0."""
        steps = np.zeros(1) if self.atoms.support is None else self.atoms.support.step
        return float(steps[0]) if (steps == steps[0]).all() else 0.0

    def total_quantiles(self, levels: Array) -> Array:
        """The total's quantiles at (1 or n, L) levels: (n, L)."""
        levels = levels.clip(_LEVEL_MARGIN, 1 - _LEVEL_MARGIN)
        if self.domain.is_number:  # whose own distribution is more exact than its atoms
            return self.quantiles(levels)[..., 0]
        return quantiles(self.totals, self.atoms.weights, levels)

    def chance_above(self, thresholds: Array) -> Array:
        """The chance that the total exceeds each row's threshold by more than rounding: (n,) twice."""
        marks = (thresholds + _ROUNDING * np.abs(thresholds))[:, None]
        if self.domain.is_number:  # whose own distribution is more exact than its atoms
            return np.asarray(1 - self.cdf(marks[..., None])[:, 0, 0]).clip(0, 1)
        is_above = (self.totals > marks).astype(np.float64)
        return np.asarray(np.einsum("nk,nk->n", self.atoms.weights, is_above)).clip(0, 1)


def totals_of(atoms: Atoms) -> Array:
    """Each atom's number, or its vector's total: (1 or n, k)."""
    outcomes = atoms.outcomes()
    return outcomes[..., 0] if outcomes.shape[2] == 1 else np.asarray(outcomes.sum(axis=2))
