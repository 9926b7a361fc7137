"""What the convex families share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator
from numpy.typing import ArrayLike

from deccal import Loss
from deccal.protocols import Array, ConvexFamily, Declares, Parts, Space, Trait, onto_ball

if TYPE_CHECKING:
    import cvxpy

Variable: TypeAlias = "cvxpy.Expression"
Constraints: TypeAlias = Sequence["cvxpy.Constraint"]

MEMBERS = 32
POSITIVE = validators.and_(validators.gt(0.0), validators.lt(np.inf))
ACTIONS = validators.and_(validators.ge(1), validators.le(1000))


def onto_sphere(points: Array, radius: float) -> Array:
    """Stretch to `radius` along the last axis. Zero stays zero."""
    lengths = np.linalg.norm(points, axis=-1, keepdims=True)
    return np.asarray(radius * points / np.where(lengths > 0, lengths, 1))


def signs_of(errors: Array) -> Array:
    """Signs along the last axis, with 0 for rounding: it must not pick a corner of a box."""
    return np.where(np.abs(errors) > 1e-11 * np.abs(errors).max(axis=-1, keepdims=True), np.sign(errors), 0)


def random_contrasts(family: ConvexFamily, space: Space, rng: Generator) -> Array:
    """Random members, whose actions each best tell one anchor from another: (MEMBERS, actions, m)."""
    pairs = space.anchors[rng.integers(len(space.anchors), size=(MEMBERS, 2, family.actions))]
    return np.array([family.worst(space.embed(one) - space.embed(other), space) for one, other in pairs])


def levelled(function: Callable[[Array], ArrayLike], space: Space, name: str, *, level: bool = True) -> Loss:
    """A loss with, if `level`, fixed costs that make its actions equal on average, so that none dominates."""
    mean = np.asarray(function(np.asarray(space.outcomes))).mean(axis=0)
    return Loss(range(len(mean)), partial(_less, function, mean) if level else function, name=name)


def _less(function: Callable[[Array], ArrayLike], fixed: Array, outcomes: Array) -> Array:
    return np.asarray(np.subtract(function(outcomes), fixed))


def declares(component: object, trait: Trait) -> bool:
    return isinstance(component, Declares) and trait in component.traits()


@frozen
class Cone:
    """The base of a family whose r(a) lie in a convex cone, with ‖r(a)‖ ≤ R₁. By itself the cone is the whole space."""

    radius: float = field(default=1.0, validator=POSITIVE)
    """R₁, in the kernel's norm."""
    actions: int = field(default=8, validator=ACTIONS)
    """How many actions a decision maker has."""

    def onto_cone(self, points: Array, space: Space, /) -> Array:
        """The nearest points of the cone: (..., m) twice."""
        return points

    def in_cone(self, loss: Variable, space: Space, /) -> Constraints:
        return []

    def worst(self, errors: Array, space: Space, /) -> Array:
        return onto_sphere(self.onto_cone(errors, space), self.radius)

    def project(self, loss: Array, space: Space, /) -> Array:
        return onto_ball(self.onto_cone(loss, space), self.radius)

    def constraints(self, loss: Variable, space: Space, /) -> Constraints:
        import cvxpy

        return [*self.in_cone(loss, space), cvxpy.norm(loss, 2, axis=1) <= self.radius]


class BySlopes:
    """The base of a family of losses on numbers that is defined by their slopes."""

    __slots__ = ()

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "relative-frame"})

    def objection(self, parts: Parts, /) -> str | None:
        needs = "it needs coordinates that are a loss's slopes between knots"
        return None if declares(parts.feature_map, "slopes") else needs

    def members(self: ConvexFamily, space: Space, rng: Generator, /) -> Sequence[Loss]:
        """Random members. They keep their end slopes beyond the knots, and so their shape."""
        name = type(self).__name__.lower()
        knots = space.anchors[:, 0]
        roots = roots_of(space)
        curves = [partial(_curve, knots, (loss * roots).T) for loss in random_contrasts(self, space, rng)]
        return [levelled(curve, space, f"{name} member {number}") for number, curve in enumerate(curves, 1)]


def roots_of(space: Space) -> Array:
    """Under the min kernel, √(Δ / unit) for each cell: (m,). A loss's slope per unit is r / this."""
    return np.asarray(space.embed(space.anchors[-1:])[0])


def _curve(knots: Array, rises: Array, outcomes: Array) -> Array:
    """Piecewise-linear functions that rise by (m, actions) between the knots."""
    heights = np.cumsum(rises, axis=0) - rises
    slopes = rises / np.diff(knots)[:, None]
    cell = np.searchsorted(knots[1:-1], outcomes)
    return np.asarray(heights[cell] + slopes[cell] * (outcomes - knots[cell])[:, None])
