from collections.abc import Sequence

import numpy as np
from attrs import field, frozen
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Array, Parts, Space, Trait
from deccal_builtins.loss_families.sets import (
    ACTIONS,
    MEMBERS,
    POSITIVE,
    Constraints,
    Variable,
    declares,
    levelled,
    roots_of,
    signs_of,
)


@frozen
class Bounded:
    """Every loss whose values for one action lie within `span` of each other.

    On classes these are all cost matrices with entries from 0 to `span`. On numbers the norm grows without
    limit as knots are added, so the family falls outside the paper's guarantee.
    """

    span: float = field(default=1.0, validator=POSITIVE)
    """The most by which an action's loss differs between two outcomes."""
    actions: int = field(default=8, validator=ACTIONS)
    """How many actions a decision maker has."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "class", "relative-frame"})

    def objection(self, parts: Parts, /) -> str | None:
        if declares(parts.feature_map, "slopes") or declares(parts.feature_map, "simplex"):
            return None
        return "it needs coordinates in which a loss may take any value at each class or knot"

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        """Random members, whose actions each cost `span` on some classes, or on one side of a knot."""
        shape = (MEMBERS, self.actions)
        count = len(space.anchors)
        if space.domain.kind == "class":
            paid = rng.random((*shape, count)) < 0.5
        else:
            paid = (np.arange(count) > rng.integers(count, size=(*shape, 1))) ^ (rng.random((*shape, 1)) < 0.5)

        drawn = enumerate(_from_values(np.where(paid, self.span, 0.0), space), 1)
        return [levelled(space.loss(loss).function, space, f"bounded member {number}") for number, loss in drawn]

    def worst(self, errors: Array, space: Space, /) -> Array:
        """Pay `span` wherever the forecast has too little mass."""
        if space.domain.kind != "class":
            errors = -np.diff(errors / roots_of(space), prepend=0, append=0)
        return _from_values(np.where(signs_of(errors) > 0, self.span, 0.0), space)

    def project(self, loss: Array, space: Space, /) -> Array:
        if space.domain.kind == "class":
            return np.asarray(np.clip(loss, 0, self.span))
        values = np.insert(np.cumsum(loss * roots_of(space), axis=-1), 0, 0, axis=-1)
        values -= (values.max(axis=-1, keepdims=True) + values.min(axis=-1, keepdims=True)) / 2
        return _from_values(values.clip(-self.span / 2, self.span / 2), space)

    def constraints(self, loss: Variable, space: Space, /) -> Constraints:
        import cvxpy

        if space.domain.kind == "class":
            return [loss >= 0, loss <= self.span]
        values = cvxpy.Variable((loss.shape[0], len(space.anchors)))
        rises = cvxpy.multiply(loss, np.broadcast_to(roots_of(space), loss.shape))
        return [values >= 0, values <= self.span, values[:, 1:] - values[:, :-1] == rises]


def _from_values(values: Array, space: Space) -> Array:
    """Losses at the anchors to r: (..., k) to (..., m). On numbers the constant is dropped."""
    return values if space.domain.kind == "class" else np.asarray(np.diff(values) / roots_of(space))
