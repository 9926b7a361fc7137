"""What the convex families share."""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import validators
from numpy.random import Generator

from deccal import Loss
from deccal.protocols import Array, ConvexFamily, Parts, Space, Trait
from deccal_builtins.feature_maps.minimum import Min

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


def bets(family: ConvexFamily, space: Space, rng: Generator) -> Array:
    """Random members, whose actions each bet on one anchor against another: (MEMBERS, actions, m)."""
    pairs = space.anchors[rng.integers(len(space.anchors), size=(MEMBERS, 2, family.actions))]
    return np.array([family.worst(space.embed(one) - space.embed(other), space) for one, other in pairs])


def levelled(function: Callable[[Array], Array], space: Space, name: str) -> Loss:
    """A loss with fixed costs that make its actions equal on average over the anchors, so that none rules."""
    mean = function(np.asarray(space.outcomes)).mean(axis=0)
    return Loss(range(len(mean)), lambda outcomes: function(outcomes) - mean, name=name)


def needs_knots(parts: Parts) -> str | None:
    """The objection of a family that is defined by its slopes."""
    if isinstance(parts.feature_map, Min):
        return None
    return "it needs coordinates that are a loss's slopes between knots"


class BySlopes:
    """The base of a family of losses on numbers that is defined by their slopes."""

    __slots__ = ()

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "relative-frame"})

    def objection(self, parts: Parts, /) -> str | None:
        return needs_knots(parts)


def roots_of(space: Space) -> Array:
    """Under the min kernel, √(Δ / unit) for each cell: (m,). A loss's slope per unit is r / this."""
    return np.asarray(space.embed(space.anchors[-1:])[0])


def curves(family: ConvexFamily, space: Space, rng: Generator, name: str) -> Sequence[Loss]:
    """Random members under the min kernel. They keep their end slopes beyond the knots, and so their shape."""
    knots, roots = space.anchors[:, 0], roots_of(space)

    def curve(loss: Array) -> Callable[[Array], Array]:
        rises = (loss * roots).T
        heights, slopes = np.cumsum(rises, axis=0) - rises, rises / np.diff(knots)[:, None]

        def function(outcomes: Array) -> Array:
            cell = np.searchsorted(knots[1:-1], outcomes)
            return np.asarray(heights[cell] + slopes[cell] * (outcomes - knots[cell])[:, None])

        return function

    drawn = enumerate(bets(family, space, rng), 1)
    return [levelled(curve(loss), space, f"{name} member {number}") for number, loss in drawn]
