from collections.abc import Sequence
from functools import partial

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal import InputError, Loss
from deccal.protocols import Array, Space, Trait
from deccal_builtins.loss_families.costs import count_of, is_finite
from deccal_builtins.loss_families.sets import ACTIONS, MEMBERS, POSITIVE, levelled

_LARGEST_EXPONENT = 100


@frozen(eq=False)
class CobbDouglas:
    """Each action costs fixed − exp(⟨α, y⟩ / scale): a Cobb-Douglas utility, as a loss (Example F.2).

    An action's shares α are not negative and sum to 1. With `shares` left out, they are drawn at random.
    """

    shares: float | Array | None = field(default=None, validator=is_finite)
    """α: a row for each action, or one list that holds the actions' shares one after another."""
    fixed: float | tuple[float, ...] | None = field(default=None, validator=is_finite)
    """A cost whatever the outcome, for all actions or each. By default 0; drawn actions are made level."""
    scale: float | None = field(default=None, validator=validators.optional(POSITIVE))
    """The outcome that counts as 1. By default 1 if `shares` is given, and else the longest outcome's length."""
    actions: int | None = field(default=None, validator=validators.optional(ACTIONS))
    """How many actions, if no other option says. By default 2 in a drawn member."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "vector"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        goods = space.domain.dimensions
        fixed = np.atleast_1d(self.fixed or 0.0)
        if self.shares is not None:
            shares = _rows(np.asarray(self.shares), goods)
            count = count_of(self.actions, {"shares": len(shares), "fixed": len(fixed)}) or 1
            function = partial(_function, np.broadcast_to(shares, (count, goods)) / (self.scale or 1), fixed)
            return [Loss(range(count), function, name="cobb-douglas")]
        count = count_of(self.actions, {"fixed": len(fixed)}) or 2
        members = []
        scale = self.scale or float(np.linalg.norm(space.anchors, axis=1).max()) or 1.0
        # Shares near a corner tell the goods apart best. With one good there is nothing to draw.
        drawn = rng.dirichlet(np.full(goods, 1 / goods), (MEMBERS if goods > 1 else 1, count))
        for number, shares in enumerate(drawn, 1):
            function = partial(_function, shares / scale, fixed)
            name = f"cobb-douglas member {number}"
            members.append(levelled(function, space, name, level=self.fixed is None))
        return members


def _rows(shares: Array, goods: int) -> Array:
    """The checked shares, with a row for each action: (actions, goods)."""
    if shares.size % goods or (shares.ndim > 1 and shares.shape[1:] != (goods,)):
        raise InputError(
            f"`shares` has shape {shares.shape}, and an outcome has {goods} goods. Give {goods} shares for each action."
        )
    rows = shares.reshape(-1, goods)
    wrong = rows[(rows < 0).any(axis=1) | (np.abs(rows.sum(axis=1) - 1) > 1e-6)]
    if len(wrong):
        raise InputError(f"An action's `shares` must not be negative and must sum to 1, unlike {wrong[0]}.")
    return rows


def _function(weights: Array, fixed: Array, outcomes: Array) -> Array:
    exponents = outcomes.reshape(len(outcomes), -1) @ weights.T
    largest = exponents.max(initial=0)
    if largest > _LARGEST_EXPONENT:
        raise InputError(
            f"A Cobb-Douglas utility comes to exp({largest:.4g}) on these outcomes. "
            "Set `scale` to the size of a large outcome."
        )
    return np.asarray(fixed - np.exp(exponents))
