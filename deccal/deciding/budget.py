"""The orders of least expected loss within shared budgets.

Each row is charged for what it spends (Everett, 1963), at the shadow price that just keeps its group within the
budget. That is the optimum if any amount may be ordered. Otherwise a little is left, and `packing` spends it.
"""

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Indices, first
from deccal.core.errors import ROW, InputError
from deccal.deciding.menus import Amounts, Menu
from deccal.deciding.packing import Changes, best_changes, cheapest_rows

_ROUNDING = 1e-12  # of a budget or a loss
_CLOSE = 1e-7  # of a group's loss: no smaller saving is searched for
_MOST_CUTS = 200
_SEARCHES = (
    (1, 6),
    (24, 128),
)  # the steps by which an order may change, and the states kept. The first narrows the next
_GRAINS = 12  # into which the unspent money is cut, for orders that have no step


@frozen(eq=False)
class Purses:
    group: Indices  # (n,)
    price: Array  # (n,)
    budget: Array  # (groups,)

    @classmethod
    def of(cls, per: Array, price: Array, budget: Array) -> "Purses":
        """All are (n,)."""
        _, heads, group = np.unique(per, return_index=True, return_inverse=True)
        if (differs := budget != budget[heads][group]).any():
            row = first(differs)
            raise InputError(
                f"The budget is {budget[row]:.12g} in {ROW}, and {budget[heads[group[row]]]:.12g} in another row that "
                "shares it. Give each row the whole amount of its group, and name the groups with `per`.",
                row,
                code="unlike-budgets",
                role="loss",
                names=("budget",),
            )
        return cls(group, price, budget[heads])

    def sums(self, values: Array, rows: Indices | slice = slice(None)) -> Array:
        return np.asarray(np.bincount(self.group[rows], values, len(self.budget)), np.float64)

    def left(self, orders: Array) -> Array:
        """What is left of each budget, which is below zero only beyond rounding."""
        return self.budget * (1 + _ROUNDING) - self.sums(self.price * orders)


def allocate(menu: Menu, purses: Purses) -> tuple[Array, Array]:
    """Each row's order and shadow price: (n,) twice."""
    cheapest = menu.cheapest()
    if (short := purses.left(cheapest)[purses.group] < 0).any():
        group = purses.group[row := first(short)]
        raise InputError(
            f"The budget of {purses.budget[group]:.12g} that {ROW} draws on cannot be met: the least orders that are "
            f"allowed cost {purses.sums(purses.price * cheapest)[group]:.12g}. Raise it, or ask for less.",
            row,
            code="limit-not-met",
            role="loss",
            names=("budget",),
        )
    orders, shadow = _charged(menu, purses)
    packed = _packed(menu, purses, orders, shadow)
    if isinstance(menu, Amounts) and (packed != orders)[menu.divisible].any():
        packed = _charged(menu.committed(packed), purses)[0]
    return packed, shadow[purses.group]


def _charged(menu: Menu, purses: Purses) -> tuple[Array, Array]:
    """Orders within budget that are all best at their group's shadow price, and those prices."""
    low, high, shadow = _bracket(menu, purses)
    rows = np.flatnonzero(low != high)
    tied, group, price, start, end = menu.take(rows), purses.group[rows], purses.price[rows], low[rows], high[rows]
    charge = shadow[group] * price
    tie = tied.loss(start) + charge * start

    def is_tie(orders: Array) -> Array:
        return np.asarray(tied.loss(orders) + charge * orders <= tie + 1e3 * _ROUNDING * np.abs(tie))

    # Tied rows share what is left in proportion, and then round up in turn. The margin is for others' sums.
    left = np.maximum(purses.left(low) - 3 * _ROUNDING * purses.budget, 0)
    share = left[group] / purses.sums(price * (end - start), rows)[group]
    down, up = tied.around(start + share * (end - start))
    low[rows] = down = np.where(is_tie(down), down, start)
    up = np.where(is_tie(up), up, end)
    fits = _running_sums(price * (up - down), group) <= purses.left(low)[group]
    low[rows[fits]] = up[fits]
    return low, shadow


def _bracket(menu: Menu, purses: Purses) -> tuple[Array, Array, Array]:
    """Orders within each budget and beyond it, both best at one charge, and that charge, by cutting planes."""
    group, price, high = purses.group, purses.price, menu.most.copy()
    is_open, shadow = purses.left(high) < 0, np.zeros(len(purses.budget))
    low = np.where(is_open[group] & (price > 0), menu.cheapest(), high)
    low_loss, high_loss, rows = menu.loss(low), menu.loss(high), np.arange(len(low))
    for _ in range(_MOST_CUTS):
        if not len(rows := rows[is_open[group[rows]] & (low[rows] != high[rows])]):
            break
        own, start, start_loss = group[rows], low[rows], low_loss[rows]
        saved = purses.sums(start_loss - high_loss[rows], rows)
        np.divide(saved.clip(0), purses.sums(price[rows] * (high[rows] - start), rows), out=shadow, where=is_open)
        orders, losses = menu.take(rows).best(shadow[own] * price[rows])
        spent = purses.sums(price[rows] * (orders - start), rows)
        gain = purses.sums(start_loss - losses, rows) - shadow * spent
        is_open &= gain > _ROUNDING * purses.sums(np.abs(start_loss), rows)
        fits = (spent <= purses.left(low))[own]
        for side, side_loss, moved in ((low, low_loss, is_open[own] & fits), (high, high_loss, is_open[own] & ~fits)):
            side[rows[moved]], side_loss[rows[moved]] = orders[moved], losses[moved]
    return low, high, shadow


def _packed(menu: Menu, purses: Purses, orders: Array, shadow: Array) -> Array:
    """Better orders, where money is left. It is worth at most the shadow price, which rules out most changes."""
    left, losses = purses.left(orders), menu.loss(orders)
    close = _CLOSE * purses.sums(np.abs(losses))
    margin = shadow * left - close

    def changes(rows: Indices, reach: int) -> Changes:
        group, price = purses.group[rows], purses.price[rows]
        ceiling = losses[rows] + shadow[group] * price * orders[rows] + margin[group]
        options = menu.take(rows).within(shadow[group] * price, ceiling, left[group] / _GRAINS / price, reach)
        places, new, new_loss = map(np.concatenate, zip(*options, strict=True))
        row, spend = rows[places], price[places] * (new - orders[rows][places])
        regret = np.maximum(new_loss - losses[row] + shadow[group[places]] * spend, 0)
        return Changes(row, group[places], new, spend, regret).take(np.flatnonzero(spend))

    packed, rows = orders.copy(), np.flatnonzero((margin[purses.group] > 0) & (purses.price > 0))
    near = changes(rows, 1)
    rows = cheapest_rows(near)
    for reach, states in _SEARCHES:
        made, margin = best_changes(near if reach == 1 else changes(rows, reach), left, shadow, margin, close, states)
        packed = np.where(np.isin(purses.group, made.group), orders, packed)
        packed[made.row] = made.order
    return packed


def _running_sums(values: Array, group: Indices) -> Array:
    """The sum of each value and those before it in its group. Other groups do not enter, even by rounding."""
    order = np.argsort(group, kind="stable")
    sums, own, shift = values[order], group[order], 1
    while (same := own[shift:] == own[:-shift]).any():
        sums[shift:] += np.where(same, sums[:-shift], 0)
        shift *= 2
    return sums[np.argsort(order)]
