"""All rows' decisions, with the columns that go with them."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from deccal.core.arrays import Array, Indices
from deccal.core.domain import Domain
from deccal.core.errors import InputError
from deccal.core.gathering import among
from deccal.deciding.actions import best, best_alone, expected, risks
from deccal.deciding.budget import Purses, allocate
from deccal.deciding.losses import Loss
from deccal.deciding.menus import Amounts, Listed, Menu
from deccal.deciding.orders import Terms, allowed, amounts_of, on_hand_of
from deccal.deciding.outlook import Outlook

Detail = Literal["action", "promised", "explained"]
"""Which columns are wanted. Others may be left empty."""
_EXPLAINED = ("p_short", "expected_shortage", "expected_leftover")


def planned(
    blocks: Iterable[tuple[Indices, Outlook]], count: int, domain: Domain, loss: Loss, detail: Detail = "promised"
) -> dict[str, Array]:
    """Columns for `count` rows, NaN where no block has the row. `action` is as `actions.best` gives it."""
    explain = detail == "explained"
    limits = loss.limits
    if domain.kind == "class" and (explain or limits.has_target):
        raise InputError(
            "Classes are not a demand, so they have no service, fill rate or shortage. Leave that option out.",
            code="not-orders",
        )
    names = ["action", "expected_loss", *["cvar"] * (limits.risk is not None), *["shadow_price"] * limits.joins_rows]
    found = {name: np.full(count, np.nan) for name in (*names, *(_EXPLAINED if explain else ()))}
    if limits.joins_rows:
        blocks = list(blocks) if explain else blocks
        _share(blocks, loss, found)
        if not explain:
            return found
    for rows, block in blocks:
        own = loss.take(rows)
        if not limits.joins_rows:
            with among(rows, "loss"):
                if detail == "action":
                    found["action"][rows] = best_alone(block, own)
                else:
                    found["action"][rows], found["expected_loss"][rows] = best(block, own).T
        if limits.risk is not None:
            found["cvar"][rows] = risks(block, own, found["action"][rows])
        if explain:
            for name, values in zip(_EXPLAINED, _explained(block, own, found["action"][rows]), strict=True):
                found[name][rows] = values
    return found


def stocked(loss: Loss, chosen: Array) -> Array:
    """What there is to sell after each row's order, which is given as `actions.best` gives it: (n,)."""
    return (chosen if loss.continuum else amounts_of(loss)[chosen.astype(np.intp)]) + on_hand_of(loss, len(chosen))


def _explained(block: Outlook, loss: Loss, chosen: Array) -> Sequence[Array]:
    stock = stocked(loss, chosen)
    return block.chance_above(stock), block.demand.shortage(stock), block.demand.leftover(stock)


def _share(blocks: Iterable[tuple[Indices, Outlook]], loss: Loss, found: dict[str, Array]) -> None:
    """Fill in the orders that share budgets."""
    places, parts = [], []
    for rows, block in blocks:
        with among(rows, "loss"):
            parts.append(_menu(block, loss.take(rows)))
        places.append(rows)
    if not parts:
        return
    # In the table's own order, so that ties do not hang on how it was cut into blocks.
    order = np.argsort(rows := np.concatenate(places))
    menu, rows = type(parts[0]).join(parts).take(order), rows[order]  # type: ignore[arg-type]
    parts.clear()
    given = loss.limits.take(rows).values
    per, price, budget = (np.broadcast_to(given.get(name, 1.0), len(rows)) for name in ("per", "price", "budget"))
    with among(rows, "loss"):
        orders, found["shadow_price"][rows] = allocate(menu, Purses.of(per, price, budget))
    found["expected_loss"][rows] = menu.loss(orders)
    if not loss.continuum:
        amounts, firsts = np.unique(amounts_of(loss), return_index=True)
        orders = firsts[np.searchsorted(amounts, orders)].astype(np.float64)
    found["action"][rows] = orders


def _menu(block: Outlook, loss: Loss) -> Menu:
    if not loss.continuum:
        amounts, firsts = np.unique(amounts_of(loss), return_index=True)
        return Listed(amounts, np.where(allowed(block, loss), expected(block, loss), np.inf)[:, firsts])
    terms = Terms.of(block, loss)
    return Amounts.of(terms, block.demand, terms.ideal(block, None))
