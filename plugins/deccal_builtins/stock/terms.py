"""Which orders are allowed, and which of them may be best."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import astuple, frozen

from deccal import InputError, Loss
from deccal.protocols import ROW, Array, Mask, Outlook, Selection
from deccal_builtins.stock.demand import demand_of

_ROUNDING = 1e-9  # of a step


@frozen(eq=False)
class Terms:
    """A continuum of orders: nothing, if `may_skip`, or any multiple of `step` from `least` up. All are (n,)."""

    under: Array
    over: Array
    on_hand: Array
    setup: Array
    step: Array  # 0 where any amount will do
    least: Array
    may_skip: Mask

    @classmethod
    def of(cls, outlook: Outlook, loss: Loss) -> Self:
        """Without packs, orders keep to the outcomes' own step."""
        assert loss.continuum is not None
        if loss.stock is None:
            raise InputError(
                f"The loss {loss.name!r} allows any action and does not say what its stock costs, so it cannot take a "
                "target or a budget. Give it `stock`, or list its actions.",
                code="not-orders",
            )
        count = len(outlook)
        stock = loss.stock(loss.parameters)
        pack = loss.continuum.step
        step = _by_row(pack(loss.parameters) if pack else outlook.step, count)
        needed = _needed(outlook, loss)
        return cls(
            under=_by_row(stock.under, count),
            over=_by_row(stock.over, count),
            on_hand=_by_row(stock.on_hand, count),
            setup=_by_row(stock.setup, count),
            step=step,
            least=multiples(np.maximum(needed, _by_row(stock.minimum, count)), step, up=True),
            may_skip=needed <= 0,
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        by_field = zip(*(astuple(each, recurse=False) for each in parts), strict=True)
        return cls(*map(np.concatenate, by_field))

    def take(self, rows: Selection) -> Self:
        return type(self)(*(each[rows] for each in astuple(self, recurse=False)))

    def smallest(self) -> Array:
        """The smallest order that is allowed."""
        return np.where(self.may_skip, 0.0, self.least)

    def level(self, charge: Array | float = 0.0) -> Array:
        """The critical ratio (under − charge) / (under + over), if each unit ordered also costs `charge`."""
        return _critical_ratio(self.under, self.over, charge)

    def ideal(self, outlook: Outlook, risk: float | None) -> Array:
        """The best order, were any amount allowed and ordering free."""
        return np.where(self.under > 0, _stock_for_costs(outlook, self.level(), risk) - self.on_hand, 0)

    def candidates(self, ideal: Array) -> Array:
        """The allowed orders among which the best lies, smallest first: (n, 3)."""
        amounts = np.maximum(ideal, self.least)
        down = multiples(amounts, self.step, up=False)
        up = multiples(amounts, self.step, up=True)
        return np.column_stack([self.smallest(), down, up])


def multiples(amounts: Array, step: Array, *, up: bool) -> Array:
    """The nearest multiples of `step` on one side. Where it is 0, the amounts themselves."""
    if not step.any():
        return amounts
    size = np.where(step > 0, step, 1)
    counts = np.ceil(amounts / size - _ROUNDING) if up else np.floor(amounts / size + _ROUNDING)
    parts = np.rint(1 / size)  # dividing by 10 gives 0.3 where multiplying by 0.1 does not
    found = np.where(parts * size == 1, counts / np.maximum(parts, 1), counts * size)
    return np.where(step > 0, found + 0.0, amounts)  # adding zero turns −0 into 0


def allowed(outlook: Outlook, loss: Loss) -> Mask:
    """Which of a loss's listed orders each row may take: (n, actions)."""
    amounts = amounts_of(loss)
    mask = np.ones((len(outlook), len(amounts)), bool)
    minimum = loss.stock(loss.parameters).minimum if loss.stock else None
    if minimum is not None:
        mask &= (amounts == 0) | (amounts >= np.reshape(minimum, (-1, 1)))
    if loss.limits.has_target:
        mask &= amounts >= _needed(outlook, loss)[:, None] * (1 - _ROUNDING)
    infeasible = np.flatnonzero(~mask.any(axis=1))
    if len(infeasible):
        raise InputError(
            f"In {ROW}, the loss {loss.name!r} lists no order that is large enough for its target or minimum: the "
            f"largest is {amounts.max():g}. List larger orders, or ask for less.",
            int(infeasible[0]),
            code="limit-not-met",
            role="loss",
        )
    return mask


def amounts_of(loss: Loss) -> Array:
    """A loss's listed actions, as orders: (actions,)."""
    if any(isinstance(action, str | bool) for action in loss.actions):
        raise InputError(
            f"The actions of the loss {loss.name!r} are not amounts, so they have no service, fill rate, budget or "
            "shortage. Use a loss whose actions are orders, such as newsvendor.",
            code="not-orders",
        )
    return np.array(loss.actions, np.float64)


def on_hand_of(loss: Loss, count: int) -> Array:
    """The stock that is there before each row's order: (count,)."""
    return _by_row(loss.stock(loss.parameters).on_hand if loss.stock else None, count)


def wanted_stock(outlook: Outlook, loss: Loss) -> Array:
    """The stock that the loss's costs and targets call for, in any amount: (n,). −∞ if it states neither."""
    for_targets = _stock_for_targets(outlook, loss)
    if loss.stock is None or loss.limits.ignores_costs:
        return for_targets
    stock = loss.stock(loss.parameters)
    under = _by_row(stock.under, len(outlook))
    for_costs = _stock_for_costs(outlook, _critical_ratio(under, stock.over), loss.limits.risk)
    return np.maximum(for_targets, np.where(under > 0, for_costs, 0))


def _critical_ratio(under: Array, over: Array | float, charge: Array | float = 0.0) -> Array:
    return np.asarray((under - charge) / np.maximum(under + over, 1e-300))


def _stock_for_costs(outlook: Outlook, level: Array, risk: float | None) -> Array:
    """From each row's critical ratio to its best stock: (n,) twice.

    With the critical ratio q and the demand's quantile function Q, the best stock is Q(q). That of least CVaR at
    the level β is (1 − q) Q(q (1 − β)) + q Q(1 − (1 − q)(1 − β)): Gotoh and Takano (2007), "Newsvendor solutions
    via conditional value-at-risk minimization".
    """
    if risk is None:
        return outlook.total_quantiles(level[:, None])[:, 0]
    low, high = outlook.total_quantiles(np.c_[level * (1 - risk), 1 - (1 - level) * (1 - risk)]).T
    return np.asarray(low + level * (high - low))


def _stock_for_targets(outlook: Outlook, loss: Loss) -> Array:
    """The least stock that meets the loss's targets: (n,). −∞ if it has none."""
    targets = loss.limits.values
    stock = np.full(len(outlook), -np.inf)
    if "service" in targets:
        stock = outlook.total_quantiles(targets["service"].reshape(-1, 1))[:, 0]
    if "fill_rate" in targets:
        stock = np.maximum(stock, demand_of(outlook).stock_for_fill_rate(targets["fill_rate"]))
    return stock


def _needed(outlook: Outlook, loss: Loss) -> Array:
    """The least order that meets the loss's targets, in any amount: (n,)."""
    stock = _stock_for_targets(outlook, loss)
    on_hand = on_hand_of(loss, len(outlook))
    return np.where(stock - on_hand > _ROUNDING * np.abs(on_hand), stock - on_hand, 0)


def _by_row(value: Array | float | None, count: int) -> Array:
    return np.broadcast_to(np.asarray(0.0 if value is None else value, np.float64), count)
