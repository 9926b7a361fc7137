from collections.abc import Sequence
from functools import partial

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal import InputError, Loss
from deccal.protocols import Array, Space, Trait
from deccal_builtins.loss_families.costs import count_of, is_finite
from deccal_builtins.loss_families.sets import ACTIONS, levelled

PerAction = float | tuple[float, ...]

_MEMBERS = 48


@frozen
class PiecewiseLinear:
    """Each action costs fixed + below · min(y, turn) + above · (y − turn)₊ (Example F.1).

    Each option is one number, or one for each action. `below`, `above` and `turn` together state one loss;
    those left out are drawn at random, to make a spread of members.
    """

    below: PerAction | None = field(default=None, validator=is_finite)
    """k₁, the slope below the turning point."""
    above: PerAction | None = field(default=None, validator=is_finite)
    """k₂, the slope above it."""
    turn: PerAction | None = field(default=None, validator=is_finite)
    """c, the turning point, in the outcome's own units."""
    fixed: PerAction | None = field(default=None, validator=is_finite)
    """A cost whatever the outcome. By default 0 in a stated loss; drawn members' actions are made level."""
    actions: int | None = field(default=None, validator=validators.optional(ACTIONS))
    """How many actions, if no other option says. By default 2 in a drawn member, and 1 in a stated loss."""

    def __attrs_post_init__(self) -> None:
        self._count()

    def traits(self) -> frozenset[Trait]:
        if self.turn is None and self.fixed is None:
            return frozenset({"number", "relative-frame"})
        return frozenset({"number"})

    def only(self) -> Loss | None:
        if self.below is None or self.above is None or self.turn is None:
            return None
        count = self._count() or 1
        stated = (self.below, self.above, self.turn, self.fixed or 0.0)
        function = partial(_function, *(np.broadcast_to(each, count) for each in stated))
        return Loss(range(count), function, name="piecewise-linear")

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        only = self.only()
        if only is not None:
            return [only]
        count = self._count() or 2
        members = []
        slopes = [np.abs(each).max() for each in (self.below, self.above) if each is not None]
        steepest = max(slopes, default=1.0) or 1.0
        for number in range(1, _MEMBERS + 1):
            drawn = [*steepest * rng.uniform(-1, 1, (2, count)), np.quantile(space.anchors, rng.random(count))]
            stated = (self.below, self.above, self.turn, self.fixed)
            pairs = zip(stated, [*drawn, np.zeros(count)], strict=True)
            options = [np.broadcast_to(default if own is None else own, count) for own, default in pairs]
            function = partial(_function, *options)
            members.append(levelled(function, space, f"piecewise-linear member {number}", level=self.fixed is None))
        return members

    def _count(self) -> int | None:
        stated = {"below": self.below, "above": self.above, "turn": self.turn, "fixed": self.fixed}
        return count_of(self.actions, {k: len(each) for k, each in stated.items() if isinstance(each, tuple)})


def _function(below: Array, above: Array, turn: Array, fixed: Array, outcomes: Array) -> Array:
    if outcomes.ndim != 1 or outcomes.dtype.kind not in "iuf":
        raise InputError("A piecewise-linear loss needs a forecast of numbers. Choose another loss.")
    y = outcomes[:, None]
    return np.asarray(fixed + below * np.minimum(y, turn) + above * np.maximum(y - turn, 0))
