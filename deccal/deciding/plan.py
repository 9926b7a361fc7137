"""All rows' decisions, with the columns that go with them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import numpy as np

from deccal.core.arrays import Array, Indices
from deccal.core.domain import Domain
from deccal.core.errors import InputError
from deccal.core.gathering import among
from deccal.deciding.actions import best, best_alone, risks
from deccal.deciding.breakdown import WANTED, wanted_stock
from deccal.deciding.capacity import within_capacity
from deccal.deciding.losses import Loss
from deccal.deciding.outlook import Outlook
from deccal.deciding.solver import EXPLANATIONS, solver_of

Detail = Literal["action", "promised", "explained"]
"""Which columns are wanted. Others may be left empty."""


def planned(
    blocks: Iterable[tuple[Indices, Outlook]], count: int, domain: Domain, loss: Loss, detail: Detail = "promised"
) -> dict[str, Array]:
    """Decide every row of a forecast.

    Args:
        blocks: Forecasts of some of the rows, each with those rows' positions.
        count: How many rows there are in all.
        domain: What the outcomes are.
        loss: A resolved loss, for all `count` rows.
        detail: `action` may leave `expected_loss` empty, and `explained` adds the solver's explanations and `WANTED`.

    Returns:
        Columns, each (count,) and NaN where no block has the row. `action` is as `actions.best` gives it.
    """
    explain = detail == "explained"
    limits = loss.limits
    kind = domain.outcome_kind
    if not kind.has_size and (explain or limits.has_target):
        raise InputError(
            f"{kind.plural.capitalize()} are not a demand, so they have no service, fill rate or shortage. "
            "Leave that option out.",
            code="not-orders",
        )
    names = ["action", "expected_loss", *limits.columns]
    if explain:
        names += [*EXPLANATIONS, WANTED]
    plan = {name: np.full(count, np.nan) for name in names}

    if limits.joins_rows:
        blocks = list(blocks) if explain else blocks  # explanations go through them a second time
        allocate = within_capacity if limits.capacities else solver_of(loss).allocate
        plan.update(allocate(blocks, count, loss))
        if not explain:
            return plan
    for rows, block in blocks:
        own = loss.take(rows)
        if not limits.joins_rows:
            with among(rows, "loss"):
                if detail == "action":
                    plan["action"][rows] = best_alone(block, own)
                else:
                    plan["action"][rows], plan["expected_loss"][rows] = best(block, own).T
        if limits.risk is not None:
            plan["cvar"][rows] = risks(block, own, plan["action"][rows])
        if explain:
            explanations = solver_of(loss).explain(block, stocked(own, plan["action"][rows]))
            for name, values in zip(EXPLANATIONS, explanations.T, strict=True):
                plan[name][rows] = values
            plan[WANTED][rows] = wanted_stock(block, own)
    return plan


def searched(
    blocks: Iterable[tuple[Indices, Outlook]], count: int, search: Callable[[Outlook], tuple[Sequence[str], Array]]
) -> dict[str, np.ndarray]:
    """As `planned`, by a loss's own search. The actions are their names, or None where no block has the row."""
    actions = np.full(count, None)
    expected = np.full(count, np.nan)
    for rows, block in blocks:
        actions[rows], expected[rows] = search(block)
    return {"action": actions, "expected_loss": expected}


def stocked(loss: Loss, chosen: Array) -> Array:
    """How much demand each row's action can meet, given the actions as `actions.best` gives them: (n,) twice."""
    return solver_of(loss).supply(loss, chosen)
