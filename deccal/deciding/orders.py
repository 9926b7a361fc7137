"""Which orders are allowed, and which of them may be best."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import astuple, frozen

from deccal.core.arrays import Array, Mask, Selection, any_along, first
from deccal.core.errors import ROW, InputError
from deccal.deciding.losses import Loss, Stock
from deccal.deciding.outlook import Outlook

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
    def of(cls, block: Outlook, loss: Loss) -> Self:
        """Without packs, orders keep to the outcomes' own step."""
        assert loss.continuum is not None
        stock, packs = stock_of(loss), loss.continuum.step
        given = (stock.under, stock.over, stock.on_hand, stock.setup, packs(loss.parameters) if packs else block.step)
        under, over, on_hand, setup, step = (_for_each(each, len(block)) for each in given)
        need = needed(block, loss)
        least = multiples(np.maximum(need, _for_each(stock.minimum, len(block))), step, up=True)
        return cls(under, over, on_hand, setup, step, least, need <= 0)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(astuple(each, recurse=False) for each in parts), strict=True)))

    def take(self, rows: Selection) -> Self:
        return type(self)(*(each[rows] for each in astuple(self, recurse=False)))

    def cheapest(self) -> Array:
        return np.where(self.may_skip, 0.0, self.least)

    def level(self, charge: Array | float = 0.0) -> Array:
        """The quantile of demand to stock up to, if each unit ordered also costs `charge`."""
        return np.asarray((self.under - charge) / np.maximum(self.under + self.over, 1e-300))

    def ideal(self, block: Outlook, risk: float | None) -> Array:
        """The best order, were any amount allowed and ordering free. With `risk`, by Gotoh and Takano (2007)."""
        level = self.level()
        if risk is None:
            stock = block.total_quantiles(level[:, None])[:, 0]
        else:
            low, high = block.total_quantiles(np.c_[level * (1 - risk), 1 - (1 - level) * (1 - risk)]).T
            stock = low + level * (high - low)
        return np.where(self.under > 0, stock - self.on_hand, 0)

    def candidates(self, ideal: Array) -> Array:
        """The allowed orders among which the best lies, least first: (n, 3)."""
        amounts = np.maximum(ideal, self.least)
        return np.column_stack([self.cheapest(), *(multiples(amounts, self.step, up=up) for up in (False, True))])


def multiples(amounts: Array, step: Array, *, up: bool) -> Array:
    """The nearest multiples of `step` on one side. Where it is 0, the amounts themselves."""
    if not step.any():
        return amounts
    size = np.where(step > 0, step, 1)
    counts = np.ceil(amounts / size - _ROUNDING) if up else np.floor(amounts / size + _ROUNDING)
    parts = np.rint(1 / size)  # dividing by 10 gives 0.3 where multiplying by 0.1 does not
    found = np.where(parts * size == 1, counts / np.maximum(parts, 1), counts * size) + 0.0
    return np.where(step > 0, found, amounts)


def needed(block: Outlook, loss: Loss) -> Array:
    """The least order that meets the loss's targets, in any amount: (n,)."""
    targets, stock = loss.limits.values, np.full(len(block), -np.inf)
    if "service" in targets:
        stock = block.total_quantiles(targets["service"].reshape(-1, 1))[:, 0]
    if "fill_rate" in targets:
        stock = np.maximum(stock, block.demand.filling(targets["fill_rate"]))
    on_hand = on_hand_of(loss, len(block))
    return np.where(stock - on_hand > _ROUNDING * np.abs(on_hand), stock - on_hand, 0)


def allowed(block: Outlook, loss: Loss) -> Mask:
    """Which of a loss's listed orders each row may take: (n, actions)."""
    amounts, mask = amounts_of(loss), np.ones((len(block), len(loss.actions)), bool)
    if loss.stock and (minimum := loss.stock(loss.parameters).minimum) is not None:
        mask &= (amounts == 0) | (amounts >= np.reshape(minimum, (-1, 1)))
    if loss.limits.has_target:
        mask &= amounts >= needed(block, loss)[:, None] * (1 - _ROUNDING)
    if (stuck := ~any_along(mask)).any():
        raise InputError(
            f"In {ROW}, the loss {loss.name!r} lists no order that is large enough for its target or minimum: the "
            f"largest is {amounts.max():g}. List larger orders, or ask for less.",
            first(stuck),
            code="limit-not-met",
            role="loss",
        )
    return mask


def amounts_of(loss: Loss) -> Array:
    """A loss's listed actions, as orders."""
    if any(isinstance(action, str | bool) for action in loss.actions):
        raise InputError(
            f"The actions of the loss {loss.name!r} are not amounts, so they have no service, fill rate, budget or "
            "shortage. Use a loss whose actions are orders, such as newsvendor.",
            code="not-orders",
        )
    return np.array(loss.actions, np.float64)


def stock_of(loss: Loss) -> Stock:
    if loss.stock is None:
        raise InputError(
            f"The loss {loss.name!r} allows any action and does not say what its stock costs, so it cannot take a "
            "target or a budget. Give it `stock`, or list its actions.",
            code="not-orders",
        )
    return loss.stock(loss.parameters)


def on_hand_of(loss: Loss, count: int) -> Array:
    return _for_each(loss.stock(loss.parameters).on_hand if loss.stock else None, count)


def _for_each(value: Array | float | None, count: int) -> Array:
    return np.broadcast_to(np.asarray(0.0 if value is None else value, np.float64), count)
