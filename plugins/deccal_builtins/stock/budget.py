"""The orders of least expected loss within shared budgets, by Lagrangian relaxation.

Each row minimises loss(a) + λ · price · a, at the shadow price λ that just keeps its group within the budget:
Everett (1963), "Generalized Lagrange multiplier method for solving problems of optimum allocation of resources".
That is the optimum if any amount may be ordered. Otherwise a little is left, and `knapsack` spends it.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from attrs import frozen

from deccal import InputError
from deccal.protocols import ROW, Array, Indices
from deccal_builtins.stock.knapsack import Changes, best_changes, core_rows
from deccal_builtins.stock.menus import ContinuousMenu, Menu

_ROUNDING = 1e-12  # of a budget or a loss
_LEAST_SAVING = 1e-7  # of a group's loss: no smaller one is searched for
_MOST_CUTS = 200
_GRAINS = 12  # into which the unspent money is cut, for orders that have no step
# Two searches, of which the quick one tightens the bound for the thorough one.
_QUICK_STATES = 6
_THOROUGH_STATES = 128
_THOROUGH_STEPS = 24  # by which an order may change


@frozen(eq=False)
class BudgetGroups:
    """Which rows share which budget."""

    group: Indices  # (n,)
    price: Array  # (n,)
    budget: Array  # (groups,)

    @classmethod
    def of(cls, limits: Mapping[str, Array], count: int) -> Self:
        """From the values of a loss's limits, for `count` rows."""
        per, price, budget = (np.broadcast_to(limits.get(name, 1.0), count) for name in ("per", "price", "budget"))
        _, firsts, group = np.unique(per, return_index=True, return_inverse=True)
        differing = np.flatnonzero(budget != budget[firsts][group])
        if len(differing):
            row = int(differing[0])
            raise InputError(
                f"The budget is {budget[row]:.12g} in {ROW}, and {budget[firsts[group[row]]]:.12g} in another row that "
                "shares it. Give each row the whole amount of its group, and name the groups with `per`.",
                row,
                code="unlike-budgets",
                role="loss",
                names=("budget",),
            )
        return cls(group, price, budget[firsts])

    def sums(self, values: Array, rows: Indices | slice = slice(None)) -> Array:
        """From a value for each of `rows` to each group's sum: (groups,)."""
        return np.asarray(np.bincount(self.group[rows], values, len(self.budget)), np.float64)

    def left(self, orders: Array) -> Array:
        """What (n,) orders leave of each budget, which is below zero only beyond rounding: (groups,)."""
        return self.budget * (1 + _ROUNDING) - self.sums(self.price * orders)


def allocate(menu: Menu, groups: BudgetGroups) -> tuple[Array, Array]:
    """Each row's order and shadow price: (n,) twice."""
    _require_affordable(menu.smallest(), groups)
    relaxed, shadow = _relaxed_orders(menu, groups)
    orders = _spend_remainder(menu, groups, relaxed, shadow)
    if isinstance(menu, ContinuousMenu) and (orders != relaxed)[menu.divisible].any():
        # The knapsack moved divisible orders in grains. Now that it is known which are placed, size them exactly.
        orders, _ = _relaxed_orders(menu.committed(orders), groups)
    return orders, shadow[groups.group]


def _require_affordable(smallest: Array, groups: BudgetGroups) -> None:
    overdrawn = np.flatnonzero(groups.left(smallest)[groups.group] < 0)
    if len(overdrawn):
        row = int(overdrawn[0])
        group = groups.group[row]
        raise InputError(
            f"The budget of {groups.budget[group]:.12g} that {ROW} draws on cannot be met: the least orders that are "
            f"allowed cost {groups.sums(groups.price * smallest)[group]:.12g}. Raise it, or ask for less.",
            row,
            code="limit-not-met",
            role="loss",
            names=("budget",),
        )


def _relaxed_orders(menu: Menu, groups: BudgetGroups) -> tuple[Array, Array]:
    """Orders within budget that are all best at their group's shadow price, (n,), and those prices, (groups,)."""
    orders, beyond, shadow = _bracket(menu, groups)
    rows = np.flatnonzero(orders != beyond)
    tied = menu.take(rows)
    group = groups.group[rows]
    price = groups.price[rows]
    start = orders[rows]
    end = beyond[rows]
    charge = shadow[group] * price
    tie = tied.loss(start) + charge * start

    def is_tie(amounts: Array) -> Array:
        return np.asarray(tied.loss(amounts) + charge * amounts <= tie + 1e3 * _ROUNDING * np.abs(tie))

    # Tied rows share what is left in proportion, and then round up in turn. The margin is for others' sums.
    left = np.maximum(groups.left(orders) - 3 * _ROUNDING * groups.budget, 0)
    share = left[group] / groups.sums(price * (end - start), rows)[group]
    down, up = tied.around(start + share * (end - start))
    down = np.where(is_tie(down), down, start)
    up = np.where(is_tie(up), up, end)
    orders[rows] = down
    fits = _running_sums(price * (up - down), group) <= groups.left(orders)[group]
    orders[rows[fits]] = up[fits]
    return orders, shadow


def _bracket(menu: Menu, groups: BudgetGroups) -> tuple[Array, Array, Array]:
    """Orders within each budget and beyond it, both best at one shadow price, and that price, by cutting planes.

    Each cut takes the price at which the two sets of orders tie. The best orders at that price replace one of them.
    """
    price = groups.price
    high = menu.most.copy()
    is_open = groups.left(high) < 0
    low = np.where(is_open[groups.group] & (price > 0), menu.smallest(), high)
    low_loss = menu.loss(low)
    high_loss = menu.loss(high)
    shadow = np.zeros(len(groups.budget))
    rows = np.arange(len(low))
    for _ in range(_MOST_CUTS):
        rows = rows[is_open[groups.group[rows]] & (low[rows] != high[rows])]
        if not len(rows):
            break
        group = groups.group[rows]
        start = low[rows]
        start_loss = low_loss[rows]
        saved = groups.sums(start_loss - high_loss[rows], rows)
        np.divide(saved.clip(0), groups.sums(price[rows] * (high[rows] - start), rows), out=shadow, where=is_open)

        orders, losses = menu.take(rows).best(shadow[group] * price[rows])
        spent = groups.sums(price[rows] * (orders - start), rows)
        gain = groups.sums(start_loss - losses, rows) - shadow * spent
        is_open &= gain > _ROUNDING * groups.sums(np.abs(start_loss), rows)
        fits = (spent <= groups.left(low))[group]
        for side, side_loss, is_this_side in ((low, low_loss, fits), (high, high_loss, ~fits)):
            moved = is_open[group] & is_this_side
            side[rows[moved]] = orders[moved]
            side_loss[rows[moved]] = losses[moved]
    return low, high, shadow


def _spend_remainder(menu: Menu, groups: BudgetGroups, orders: Array, shadow: Array) -> Array:
    """Better orders, where money is left. It is worth at most the shadow price, which rules out most changes."""
    left = groups.left(orders)
    losses = menu.loss(orders)
    tolerance = _LEAST_SAVING * groups.sums(np.abs(losses))
    bound = shadow * left - tolerance

    def changes(rows: Indices, bound: Array, reach: int) -> Changes:
        group = groups.group[rows]
        price = groups.price[rows]
        charge = shadow[group] * price
        ceiling = losses[rows] + charge * orders[rows] + bound[group]
        options = menu.take(rows).within(charge, ceiling, left[group] / _GRAINS / price, reach)
        places, new, new_loss = map(np.concatenate, zip(*options, strict=True))
        row = rows[places]
        spend = price[places] * (new - orders[row])
        regret = np.maximum(new_loss - losses[row] + shadow[group[places]] * spend, 0)
        return Changes(row, group[places], new, spend, regret).take(np.flatnonzero(spend))

    near = changes(np.flatnonzero((bound[groups.group] > 0) & (groups.price > 0)), bound, 1)
    quick, bound = best_changes(near, left, shadow, bound, tolerance, _QUICK_STATES)
    far = changes(core_rows(near), bound, _THOROUGH_STEPS)
    thorough, _ = best_changes(far, left, shadow, bound, tolerance, _THOROUGH_STATES)

    better = orders.copy()
    for made in (quick, thorough):  # where the second found anything, it replaces the first
        better = np.where(np.isin(groups.group, made.group), orders, better)
        better[made.row] = made.order
    return better


def _running_sums(values: Array, group: Indices) -> Array:
    """The sum of each value and those before it in its group. Other groups do not enter, even by rounding."""
    order = np.argsort(group, kind="stable")
    sums = values[order]
    own = group[order]
    shift = 1
    while True:  # each pass doubles how many values a sum holds
        same = own[shift:] == own[:-shift]
        if not same.any():
            return sums[np.argsort(order)]
        sums[shift:] += np.where(same, sums[:-shift], 0)
        shift *= 2
