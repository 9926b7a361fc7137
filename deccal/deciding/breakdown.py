"""How each order comes about, in columns that add up to it."""

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array
from deccal.deciding.actions import best_alone
from deccal.deciding.limits import Limits
from deccal.deciding.losses import Loss, as_amounts
from deccal.deciding.outlook import Outlook
from deccal.deciding.solver import solver_of

PARTS = ("from_raw_forecast", "from_correction", "from_safety_stock", "from_stock_on_hand", "from_rounding_or_limits")
WANTED = "wanted"
"""The column of a plan that has `wanted_stock`, until `broken_down` takes its place."""


def wanted_stock(block: Outlook, loss: Loss) -> Array:
    """The stock that each row's costs, targets or risk call for, before any rounding or other limit: (n,)."""
    wanted = solver_of(loss).wanted(block, loss)
    if loss.stock is not None or loss.limits.ignores_costs:
        return wanted
    # Such a loss tells of its costs only through the action that it would take if it were free to.
    limits = Limits() if loss.limits.risk is None else loss.limits
    free = evolve(loss, limits=limits, solver=None, continuum=loss.continuum and evolve(loss.continuum, step=None))
    return np.maximum(wanted, as_amounts(loss, best_alone(block, free)))


def broken_down(loss: Loss, orders: Array, raw: Array, expected: Array, wanted: Array) -> dict[str, Array]:
    """Five columns whose sum is the orders. All arrays are (n,), and a row with no order is NaN.

    Args:
        loss: The resolved loss of all n rows.
        orders: The amounts that were chosen.
        raw: The mean demand by the forecast as it was given.
        expected: The mean demand by the forecast that was acted on.
        wanted: As `wanted_stock` gives it.
    """
    on_hand = None if loss.stock is None else loss.stock(loss.parameters).on_hand
    held = np.zeros(len(orders)) + (0 if on_hand is None else on_hand)
    parts = (raw, expected - raw, wanted - expected, -held, orders - (wanted - held))
    named = zip(PARTS, parts, strict=True)
    return {name: np.where(np.isnan(orders), np.nan, each + 0.0) for name, each in named}  # with no −0
