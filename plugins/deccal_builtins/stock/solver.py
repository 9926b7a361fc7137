"""The `Solver` of any loss whose actions are orders."""

from collections.abc import Iterable, Mapping

import numpy as np
from attrs import frozen

from deccal import Loss
from deccal.protocols import Array, Indices, Outlook, among, first_least
from deccal_builtins.stock.budget import BudgetGroups, allocate
from deccal_builtins.stock.demand import demand_of
from deccal_builtins.stock.menus import Menu, menu_of
from deccal_builtins.stock.terms import Terms, allowed, amounts_of, on_hand_of, wanted_stock


@frozen
class StockSolver:
    """Keeps orders to the loss's `Stock`, and to its `service`, `fill_rate` and `budget`."""

    def candidates(self, outlook: Outlook, loss: Loss, /) -> Array:
        terms = Terms.of(outlook, loss)
        if loss.limits.ignores_costs:
            return terms.smallest()[:, None]
        return terms.candidates(terms.ideal(outlook, loss.limits.risk))

    def choose(self, outlook: Outlook, loss: Loss, scores: Array, /) -> Indices:
        is_allowed = allowed(outlook, loss)
        if loss.limits.ignores_costs:
            return np.asarray(np.where(is_allowed, amounts_of(loss), np.inf).argmin(axis=1))
        return first_least(np.where(is_allowed, scores, np.inf))

    def allocate(self, blocks: Iterable[tuple[Indices, Outlook]], count: int, loss: Loss, /) -> Mapping[str, Array]:
        plan = {name: np.full(count, np.nan) for name in ("action", "expected_loss", "shadow_price")}
        rows, menu = _whole_menu(blocks, loss)
        if menu is None:
            return plan
        with among(rows, "loss"):
            groups = BudgetGroups.of(loss.limits.take(rows).values, len(rows))
            orders, shadow_prices = allocate(menu, groups)
        plan["action"][rows] = orders if loss.continuum else _positions(loss, orders)
        plan["expected_loss"][rows] = menu.loss(orders)
        plan["shadow_price"][rows] = shadow_prices
        return plan

    def supply(self, loss: Loss, chosen: Array, /) -> Array:
        orders = chosen if loss.continuum else amounts_of(loss)[chosen.astype(np.intp)]
        return orders + on_hand_of(loss, len(chosen))

    def wanted(self, outlook: Outlook, loss: Loss, /) -> Array:
        return wanted_stock(outlook, loss)

    def explain(self, outlook: Outlook, supply: Array, /) -> Array:
        demand = demand_of(outlook)
        return np.column_stack([outlook.chance_above(supply), demand.shortage(supply), demand.leftover(supply)])

    def service(self, outlook: Outlook, supply: Array, /) -> Array:
        demand = demand_of(outlook)
        return np.column_stack([1 - outlook.chance_above(supply), demand.shortage(supply), demand.positive_mean()])


def _whole_menu(blocks: Iterable[tuple[Indices, Outlook]], loss: Loss) -> tuple[Indices, Menu | None]:
    """The rows of all blocks and their menu, in the table's order, lest ties depend on how it was cut into blocks."""
    positions = []
    menus = []
    for rows, outlook in blocks:
        with among(rows, "loss"):
            menus.append(menu_of(outlook, loss.take(rows)))
        positions.append(rows)
    if not menus:
        return np.zeros(0, np.intp), None
    rows = np.concatenate(positions)
    order = np.argsort(rows)
    joined = type(menus[0]).join(menus)  # type: ignore[arg-type]  # one loss gives menus of one type
    menus.clear()  # before `take` makes another copy
    return rows[order], joined.take(order)


def _positions(loss: Loss, orders: Array) -> Indices:
    """Where each order first stands among the loss's actions."""
    amounts, firsts = np.unique(amounts_of(loss), return_index=True)
    return np.asarray(firsts[np.searchsorted(amounts, orders)])
