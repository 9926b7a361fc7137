"""Several forecasts of the same rows, whose atoms are joined only when something needs them all."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, Selection
from deccal.core.atoms import Atoms, mixed
from deccal.core.distribution import is_signed, mass_wanted, quantiles, reached, staircase

_ROUNDING = 1e-9  # of a value that is carried from one frame to another


@frozen(eq=False, slots=False)
class Averaged:
    """A mixture, in the first part's frame and on its support. A single forecast is a mixture of one."""

    parts: Sequence[Atoms]
    shares: Sequence[float] | Array

    @classmethod
    def of(cls, atoms: Atoms) -> Self:
        return cls([atoms], [1.0])

    def __len__(self) -> int:
        return len(self.parts[0])

    @property
    def width(self) -> int:
        """The cells that one row's atoms take."""
        return sum(math.prod(each.values.shape[1:]) for each in self.parts)

    def take(self, rows: Selection) -> Self:
        return evolve(self, parts=[each.take(rows) for each in self.parts])

    @cached_property
    def atoms(self) -> Atoms:
        return mixed(self.parts, self.shares) if len(self.parts) > 1 else self.parts[0]

    def quantiles(self, levels: Array) -> Array:
        """In the user's units: (1 or n, L) to (n, L, d)."""
        head = self.parts[0]
        is_one_level = head.values.shape[2] == 1 and head.outcome_kind.has_size and levels.shape[1] == 1
        if is_one_level and len(self.parts) > 1 and not any(is_signed(each.weights) for each in self.parts):
            functions = [
                _StepFunction.of(each, share, head) for each, share in zip(self.parts, self.shares, strict=True)
            ]
            wanted = np.broadcast_to(mass_wanted(levels)[:, 0], len(self))
            return head.placed(_merged_quantile(functions, wanted)[:, None, None])
        columns = np.moveaxis(self.atoms.values, 2, 0)
        return self.atoms.placed(np.stack([quantiles(each, self.atoms.weights, levels) for each in columns], axis=2))


@frozen(eq=False)
class _StepFunction:
    """One part's distribution function. In the mixture's frame, its steps lie at `stretch * values + shift`."""

    values: Array  # (n, k), rising
    below: Array  # (n, k)
    stretch: Array  # (n,)
    shift: Array  # (n,)
    share: float

    @classmethod
    def of(cls, part: Atoms, share: float, head: Atoms) -> Self:
        stretch = part.scale / head.scale
        shift = (part.centre - head.centre) / head.scale
        return cls(*staircase(part.values[..., 0], part.weights), stretch[:, 0], shift[:, 0], share)

    def steps_under(self, marks: Array) -> Indices:
        """How many steps lie clearly under each row's mark, which the last step must reach: (n,) twice."""
        own = (marks - self.shift - _ROUNDING * (np.abs(marks) + np.abs(self.shift))) / self.stretch
        return reached(self.values, own[:, None])[:, 0]

    def next_step(self, rows: Indices, climbed: Indices) -> Array:
        """Where it lies, in each of `rows`; at infinity once all are climbed."""
        last = self.values.shape[1] - 1
        found = self.stretch[rows] * self.values[rows, np.minimum(climbed, last)] + self.shift[rows]
        return np.where(climbed > last, np.inf, found)

    def mass(self, rows: Indices, climbed: Indices) -> Array:
        """What the steps that are climbed add to the mixture."""
        return np.asarray(self.share * self.below[rows, climbed - 1] * (climbed > 0))


def _merged_quantile(parts: Sequence[_StepFunction], wanted: Array) -> Array:
    """The least value at which the mixture has the `wanted` mass, found without a sort: (n,) twice.

    It is at least the lowest of the parts' own quantiles. From there the steps are climbed in order, and they are
    few where the parts are alike.
    """
    rows = np.arange(len(wanted))
    found = np.min([each.next_step(rows, reached(each.below, wanted[:, None])[:, 0]) for each in parts], axis=0)
    climbed = [each.steps_under(found) for each in parts]
    while len(rows):
        steps = np.array([each.next_step(rows, done) for each, done in zip(parts, climbed, strict=True)])
        found[rows] = lowest = steps.min(axis=0)
        climbed = list(climbed + (steps == lowest))
        short = sum(each.mass(rows, done) for each, done in zip(parts, climbed, strict=True)) < wanted[rows]
        rows = rows[short]
        climbed = [done[short] for done in climbed]
    return np.asarray(found)
