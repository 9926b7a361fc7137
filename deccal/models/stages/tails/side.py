"""One end of some forecasts of numbers, turned so that it is the upper one."""

from typing import Literal, Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Mask
from deccal.core.atoms import Atoms
from deccal.core.distribution import quantiles
from deccal.core.support import Support

End = Literal["lower", "upper"]
SIGNS: dict[End, int] = {"lower": -1, "upper": 1}


@frozen(eq=False)
class Side:
    values: Array
    """(n, k): the possible outcomes, times the end's sign."""
    weights: Array
    """(n, k)."""
    bound: float
    step: float

    @classmethod
    def of(cls, atoms: Atoms, end: End, support: Support | None) -> Self:
        values = np.broadcast_to(atoms.outcomes()[..., 0], atoms.weights.shape)
        if support is None:
            return cls(SIGNS[end] * values, atoms.weights, np.inf, 0.0)
        bound = support.upper[0] if end == "upper" else -support.lower[0]
        return cls(SIGNS[end] * support.snap(values[..., None])[..., 0], atoms.weights, bound, support.step[0])

    def take(self, rows: Mask) -> Self:
        return evolve(self, values=self.values[rows], weights=self.weights[rows])

    def chance(self, atoms: Mask) -> Array:
        """Of the atoms that are marked: (n, k) to (n,)."""
        return np.asarray(np.einsum("nk,nk->n", self.weights, atoms))

    def tail(self, level: float) -> "Tail":
        """The part beyond the quantile that leaves at most the chance `level`."""
        median, threshold = quantiles(self.values, self.weights, np.array([[0.5, 1 - level]])).T
        atoms = self.values > threshold[:, None]
        chance = self.chance(atoms)
        above = (self.values - median[:, None]).clip(0)
        spread = np.einsum("nk,nk->n", self.weights, above) / np.maximum(self.chance(above > 0), 1e-300)
        tied = (level - chance).clip(0) * (threshold < self.bound)
        return Tail(threshold + self.step / 2, atoms, chance, tied, spread)


@frozen(eq=False)
class Tail:
    """Arrays are (n,), but for `atoms`."""

    begins: Array
    atoms: Mask
    """(n, k): those that lie in it."""
    chance: Array
    tied: Array
    """What the chance lacks of its level, because outcomes tie at the threshold. It is 0 at a bound."""
    spread: Array
    """The mean excess over the median. It is 0 for a forecast that allows none."""
