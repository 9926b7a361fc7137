"""What each row may order and at what expected loss, in the form in which a budget asks. Arrays are (n,).

A `charge` is what each unit ordered costs on top of the loss: its price times the budget's shadow price.
"""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal import Loss
from deccal.protocols import Array, Indices, Mask, Outlook, Selection, expected_losses, first_least
from deccal_builtins.stock.demand import Demand, demand_of
from deccal_builtins.stock.terms import Terms, allowed, amounts_of, multiples

Options = tuple[Indices, Array, Array]
"""Rows, which may repeat; an order for each; and its expected loss."""


@frozen(eq=False)
class ContinuousMenu:
    """A continuum of orders."""

    terms: Terms
    demand: Demand
    most: Array  # the best order without a budget: no larger one is of use
    skip_loss: Array  # the expected loss of ordering nothing; infinite where that is not allowed

    @classmethod
    def of(cls, outlook: Outlook, loss: Loss) -> Self:
        demand = demand_of(outlook)
        terms = Terms.of(outlook, loss)
        orders = terms.candidates(terms.ideal(outlook, None))
        losses = np.column_stack([_expected_loss(terms, demand, each) for each in orders.T])
        most = orders[np.arange(len(orders)), first_least(losses)]
        return cls(terms, demand, most, np.where(terms.may_skip, losses[:, 0], np.inf))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            Terms.join([each.terms for each in parts]),
            Demand.join([each.demand for each in parts]),
            np.concatenate([each.most for each in parts]),
            np.concatenate([each.skip_loss for each in parts]),
        )

    def take(self, rows: Selection) -> Self:
        return type(self)(self.terms.take(rows), self.demand.take(rows), self.most[rows], self.skip_loss[rows])

    @property
    def divisible(self) -> Mask:
        return np.asarray(self.terms.step == 0)

    def smallest(self) -> Array:
        return self.terms.smallest()

    def loss(self, orders: Array) -> Array:
        return _expected_loss(self.terms, self.demand, orders)

    def around(self, amounts: Array) -> tuple[Array, Array]:
        """The allowed orders next below and above amounts that lie between two allowed ones."""
        down = multiples(amounts, self.terms.step, up=False)
        up = multiples(amounts, self.terms.step, up=True)
        return np.where(down < self.terms.least, self.smallest(), down), np.maximum(up, self.terms.least)

    def best(self, charge: Array) -> tuple[Array, Array]:
        """The orders that are best under a charge, and their losses without it."""
        orders, losses = self._best_if_placed(charge)
        skip = self.terms.may_skip & ((self.skip_loss <= losses + charge * orders) | (orders > self.most))
        return np.where(skip, 0, orders), np.where(skip, self.skip_loss, losses)

    def within(self, charge: Array, ceiling: Array, grain: Array, reach: int) -> Iterator[Options]:
        """The orders whose loss and charge stay below `ceiling`, up to `reach` steps from the best one.

        `grain` is the step of rows that have none.
        """
        rows = np.flatnonzero(self.terms.may_skip & (self.skip_loss < ceiling))
        yield rows, np.zeros(len(rows)), self.skip_loss[rows]

        centre, losses = self._best_if_placed(charge)
        near = np.flatnonzero((losses + charge * centre < ceiling) & (centre <= self.most))
        yield near, centre[near], losses[near]

        # The loss is convex, so a row that has passed its ceiling need go no further that way.
        for direction, end in ((1, self.most), (-1, self.terms.least)):
            rows = near
            orders = centre[near]
            for _ in range(reach):
                has_room = direction * (end[rows] - orders) > 0
                rows = rows[has_room]
                if not len(rows):
                    break
                own = self.take(rows)
                moved = orders[has_room] + direction * np.where(own.divisible, grain[rows], own.terms.step)
                orders = multiples(moved.clip(own.terms.least, own.most), own.terms.step, up=False)
                losses = own.loss(orders)
                kept = losses + charge[rows] * orders < ceiling[rows]
                rows = rows[kept]
                orders = orders[kept]
                yield rows, orders, losses[kept]

    def committed(self, orders: Array) -> Self:
        """With all settled but the size of those `orders` that are placed and divisible."""
        is_open = self.divisible & ((orders > 0) | ((self.terms.least == 0) & (self.terms.setup == 0)))
        least = np.where(is_open, self.terms.least, orders)
        terms = evolve(self.terms, least=least, may_skip=np.zeros(len(orders), bool))
        return evolve(self, terms=terms, most=np.where(is_open, self.most, orders))

    def _best_if_placed(self, charge: Array) -> tuple[Array, Array]:
        """As `best`, were ordering nothing no option."""
        level = self.terms.level(charge)
        ideal = np.where(level > 0, self.demand.quantile(level) - self.terms.on_hand, 0)
        orders, up = self.around(np.maximum(np.minimum(ideal, self.most), self.terms.least))
        losses = self.loss(orders)

        rows = np.flatnonzero(up > orders)
        up_losses = self.take(rows).loss(up[rows])
        wins = up_losses + charge[rows] * (up[rows] - orders[rows]) < losses[rows]
        orders[rows[wins]] = up[rows[wins]]
        losses[rows[wins]] = up_losses[wins]
        return orders, losses


@frozen(eq=False)
class ListedMenu:
    """A list of orders, which all rows share. Its methods mean what those of `ContinuousMenu` do."""

    amounts: Array  # (actions,), rising
    losses: Array  # (n, actions); infinite where an order is not allowed

    @classmethod
    def of(cls, outlook: Outlook, loss: Loss) -> Self:
        amounts, firsts = np.unique(amounts_of(loss), return_index=True)
        return cls(amounts, np.where(allowed(outlook, loss), expected_losses(outlook, loss), np.inf)[:, firsts])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(parts[0].amounts, np.concatenate([each.losses for each in parts]))

    def take(self, rows: Selection) -> Self:
        return evolve(self, losses=self.losses[rows])

    @property
    def most(self) -> Array:
        return self.amounts[first_least(self.losses)]

    def smallest(self) -> Array:
        return np.asarray(self.amounts[np.isfinite(self.losses).argmax(axis=1)])

    def loss(self, orders: Array) -> Array:
        return np.asarray(self.losses[np.arange(len(orders)), np.searchsorted(self.amounts, orders)])

    def around(self, amounts: Array) -> tuple[Array, Array]:
        down = np.searchsorted(self.amounts, amounts, "right") - 1
        up = np.searchsorted(self.amounts, amounts).clip(max=len(self.amounts) - 1)
        return self.amounts[down], self.amounts[up]

    def best(self, charge: Array) -> tuple[Array, Array]:
        places = (self.losses + charge[:, None] * self.amounts).argmin(axis=1)
        return self.amounts[places], self.losses[np.arange(len(places)), places]

    def within(self, charge: Array, ceiling: Array, grain: Array, reach: int) -> Iterator[Options]:
        rows, places = np.nonzero(self.losses + charge[:, None] * self.amounts < ceiling[:, None])
        yield rows, self.amounts[places], self.losses[rows, places]


Menu = ContinuousMenu | ListedMenu


def menu_of(outlook: Outlook, loss: Loss) -> Menu:
    return ContinuousMenu.of(outlook, loss) if loss.continuum else ListedMenu.of(outlook, loss)


def _expected_loss(terms: Terms, demand: Demand, orders: Array) -> Array:
    """under · (E y − s) + (under + over) · E(s − y)₊ for the stock s, and the setup cost of any order."""
    stock = orders + terms.on_hand
    of_leftover = (terms.under + terms.over) * demand.leftover(stock)
    return np.asarray(np.maximum(terms.under * (demand.mean - stock) + of_leftover, 0) + terms.setup * (orders > 0))
