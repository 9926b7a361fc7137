"""What each row may order and its expected loss, in the form in which a budget asks. Arrays are (n,)."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, Mask, Selection, first_least
from deccal.deciding.demand import Demand
from deccal.deciding.orders import Terms, multiples

Options = tuple[Indices, Array, Array]
"""Rows, which may repeat; an order for each; and its expected loss."""


@frozen(eq=False)
class Amounts:
    """A continuum of orders."""

    terms: Terms
    demand: Demand
    most: Array  # no larger order is of use
    unstocked: Array  # the expected loss of ordering nothing, where that is allowed

    @classmethod
    def of(cls, terms: Terms, demand: Demand, ideal: Array) -> Self:
        """`ideal` is the best order, were there no budget, any amount allowed and ordering free."""
        orders, menu = terms.candidates(ideal), cls(terms, demand, ideal, ideal)
        losses = np.column_stack([menu.loss(each) for each in orders.T])
        most = orders[np.arange(len(orders)), first_least(losses)]
        return cls(terms, demand, most, np.where(terms.may_skip, losses[:, 0], np.inf))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        terms, demand = Terms.join([each.terms for each in parts]), Demand.join([each.demand for each in parts])
        return cls(terms, demand, *np.concatenate([[each.most, each.unstocked] for each in parts], axis=1))

    def take(self, rows: Selection) -> Self:
        return type(self)(self.terms.take(rows), self.demand.take(rows), self.most[rows], self.unstocked[rows])

    @property
    def divisible(self) -> Mask:
        return np.asarray(self.terms.step == 0)

    def cheapest(self) -> Array:
        return self.terms.cheapest()

    def loss(self, orders: Array) -> Array:
        terms, stock = self.terms, orders + self.terms.on_hand
        spare = (terms.under + terms.over) * self.demand.leftover(stock)
        return np.asarray(np.maximum(terms.under * (self.demand.mean - stock) + spare, 0) + terms.setup * (orders > 0))

    def around(self, amounts: Array) -> tuple[Array, Array]:
        """The allowed orders next below and above amounts that lie between two allowed ones."""
        down, up = (multiples(amounts, self.terms.step, up=side) for side in (False, True))
        return np.where(down < self.terms.least, self.cheapest(), down), np.maximum(up, self.terms.least)

    def best(self, charge: Array) -> tuple[Array, Array]:
        """The orders that are best if each unit also costs `charge`, and their losses without it."""
        orders, losses = self._best_if_placed(charge)
        skip = self.terms.may_skip & ((self.unstocked <= losses + charge * orders) | (orders > self.most))
        return np.where(skip, 0, orders), np.where(skip, self.unstocked, losses)

    def within(self, charge: Array, ceiling: Array, grain: Array, reach: int) -> Iterator[Options]:
        """The orders whose loss and charge stay below `ceiling`, up to `reach` steps from the best one.

        `grain` is the step of rows that have none.
        """
        rows = np.flatnonzero(self.terms.may_skip & (self.unstocked < ceiling))
        yield rows, np.zeros(len(rows)), self.unstocked[rows]
        (centre, losses), terms = self._best_if_placed(charge), self.terms
        near = np.flatnonzero((losses + charge * centre < ceiling) & (centre <= self.most))
        yield near, centre[near], losses[near]
        for step, end in ((1, self.most), (-1, terms.least)):
            rows, orders = near, centre[near]
            for _ in range(reach):
                rows, orders = rows[more := step * (end[rows] - orders) > 0], orders[more]
                if not len(rows):
                    break
                own = self.take(rows)
                moved = orders + step * np.where(own.divisible, grain[rows], own.terms.step)
                orders = multiples(moved.clip(own.terms.least, own.most), own.terms.step, up=False)
                losses = own.loss(orders)
                rows, orders = rows[kept := losses + charge[rows] * orders < ceiling[rows]], orders[kept]
                yield rows, orders, losses[kept]

    def committed(self, orders: Array) -> Self:
        """With all settled but the size of those `orders` that are placed and divisible."""
        is_open = self.divisible & ((orders > 0) | ((self.terms.least == 0) & (self.terms.setup == 0)))
        terms = evolve(self.terms, least=np.where(is_open, self.terms.least, orders), may_skip=orders < 0)
        return evolve(self, terms=terms, most=np.where(is_open, self.most, orders))

    def _best_if_placed(self, charge: Array) -> tuple[Array, Array]:
        terms, level = self.terms, self.terms.level(charge)
        ideal = np.where(level > 0, self.demand.quantile(level) - terms.on_hand, 0)
        down, up = self.around(np.maximum(np.minimum(ideal, self.most), terms.least))
        losses, rows = self.loss(down), np.flatnonzero(up > down)
        higher = self.take(rows).loss(up[rows])
        wins = higher + charge[rows] * (up[rows] - down[rows]) < losses[rows]
        down[rows[wins]], losses[rows[wins]] = up[rows[wins]], higher[wins]
        return down, losses


@frozen(eq=False)
class Listed:
    """A list of orders, which all rows share."""

    amounts: Array  # (actions,), rising
    losses: Array  # (n, actions); infinite where an order is not allowed

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(parts[0].amounts, np.concatenate([each.losses for each in parts]))

    def take(self, rows: Selection) -> Self:
        return evolve(self, losses=self.losses[rows])

    @property
    def divisible(self) -> Mask:
        return np.zeros(len(self.losses), bool)

    @property
    def most(self) -> Array:
        return self.amounts[first_least(self.losses)]

    def cheapest(self) -> Array:
        return np.asarray(self.amounts[np.isfinite(self.losses).argmax(axis=1)])

    def loss(self, orders: Array) -> Array:
        return np.asarray(self.losses[np.arange(len(orders)), np.searchsorted(self.amounts, orders)])

    def around(self, amounts: Array) -> tuple[Array, Array]:
        down, up = np.searchsorted(self.amounts, amounts, "right") - 1, np.searchsorted(self.amounts, amounts)
        return self.amounts[down], self.amounts[up.clip(max=len(self.amounts) - 1)]

    def best(self, charge: Array) -> tuple[Array, Array]:
        places = (self.losses + charge[:, None] * self.amounts).argmin(axis=1)
        return self.amounts[places], self.losses[np.arange(len(places)), places]

    def within(self, charge: Array, ceiling: Array, grain: Array, reach: int) -> Iterator[Options]:
        rows, places = np.nonzero(self.losses + charge[:, None] * self.amounts < ceiling[:, None])
        yield rows, self.amounts[places], self.losses[rows, places]


Menu = Amounts | Listed
