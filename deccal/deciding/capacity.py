"""The actions of least expected loss in all, when only so many rows of a group may get some of them."""

from collections.abc import Iterable

import numpy as np

from deccal.core.arrays import Array, Indices, any_along, first, first_least
from deccal.core.domain import label_key
from deccal.core.errors import ROW, InputError, listed, nearest
from deccal.core.gathering import among
from deccal.deciding.actions import expected_losses
from deccal.deciding.limit_table import key_of
from deccal.deciding.losses import Loss
from deccal.deciding.outlook import Outlook
from deccal.deciding.solver import solver_of
from deccal.deciding.transport import cheapest_assignment

_UNCAPPED = 0  # the pool of all actions that have no capacity
_UNWANTED = 1e300  # a score that a solver takes only if it allows nothing else


def within_capacity(blocks: Iterable[tuple[Indices, Outlook]], count: int, loss: Loss) -> dict[str, Array]:
    """Decide together `count` rows, given blocks of them with their positions.

    Returns:
        `action`, `expected_loss` and each capped action's shadow price. All are (count,), and NaN for rows in no block.
    """
    pools = pools_of(loss)
    capped = list(loss.limits.capacities)
    actions = np.zeros((count, 1 + len(capped)), np.intp)
    costs = np.full(actions.shape, np.nan)
    for positions, block in blocks:
        with among(positions, "loss"):
            actions[positions], costs[positions] = _best_of_each_pool(block, loss.take(positions), pools, len(capped))

    rows = np.flatnonzero(~np.isnan(costs[:, _UNCAPPED]))
    with among(rows, "loss"):
        chosen, prices = _allocated(actions[rows], costs[rows], loss.take(rows))
    names = ["action", "expected_loss", *loss.limits.columns]
    found = np.full((len(names), count), np.nan)
    found[:, rows] = [actions[rows, chosen], costs[rows, chosen], *prices.T[1:]]
    return dict(zip(names, found, strict=True))


def pools_of(loss: Loss) -> Indices:
    """For each of a resolved loss's actions, the number of the capacity that it counts against, or 0: (actions,)."""
    if loss.continuum:
        raise InputError(
            f"With the loss {loss.name!r} any number is an action, so none can have a capacity. List the actions, as "
            "in actions=0:300:12, or limit the sum of the orders with a budget.",
            code="no-listed-actions",
        )
    keys = [label_key(action) for action in loss.actions]
    pools = np.full(len(keys), _UNCAPPED)
    for number, action in enumerate(loss.limits.capacities, 1):
        if label_key(action) not in keys:
            raise InputError(
                f"There is a capacity for {action!r}, which is no action of the loss {loss.name!r}."
                f"{nearest(action, keys)} Its actions are {listed(loss.actions)}.",
                code="unknown-action",
            )
        pools[np.equal(keys, label_key(action))] = number
    return pools


def _best_of_each_pool(block: Outlook, loss: Loss, pools: Indices, capped: int) -> tuple[Indices, Array]:
    """Each row's best action in each pool, and its expected loss, or infinity if none is allowed: (n, pools) twice."""
    losses = expected_losses(block, loss)
    actions = np.empty((len(block), 1 + capped), np.intp)
    for pool in range(1 + capped):
        scores = np.where(pools == pool, losses, _UNWANTED)
        actions[:, pool] = solver_of(loss).choose(block, loss, scores) if loss.needs_solver else first_least(scores)
    is_allowed = pools[actions] == np.arange(1 + capped)
    return actions, np.where(is_allowed, np.take_along_axis(losses, actions, axis=1), np.inf)


def _allocated(actions: Indices, costs: Array, loss: Loss) -> tuple[Indices, Array]:
    """From `_best_of_each_pool` to each row's pool, (n,), and its group's shadow prices, (n, pools)."""
    labels = np.broadcast_to(loss.limits.values.get("per", 0.0), len(costs))
    _, heads, group = np.unique(labels, return_index=True, return_inverse=True)
    capacities = _capacities(loss, heads, group)

    # Where no capacity binds, a row gets what it would without any, on ties too.
    by_action = np.argsort(actions, axis=1)
    chosen = by_action[np.arange(len(costs)), first_least(np.take_along_axis(costs, by_action, axis=1))]
    wanted = np.zeros(capacities.shape)
    np.add.at(wanted, (group, chosen), 1)
    is_binding = any_along(wanted > capacities)

    # A row that is best off with an uncapped action has no reason to move.
    competing = np.flatnonzero(is_binding[group] & (chosen != _UNCAPPED))
    competing = competing[np.argsort(group[competing], kind="stable")]
    prices = np.zeros(capacities.shape)
    for rows in np.split(competing, np.flatnonzero(np.diff(group[competing], prepend=-1)))[1:]:
        own = group[rows[0]]
        found = cheapest_assignment(costs[rows], capacities[own])
        if found is None:
            raise InputError(
                f"The capacities that {ROW} draws on cannot be kept: they leave some of its group's "
                f"{np.sum(group == own):,} rows with no action. Raise them, or add an action that has no capacity.",
                int(rows[0]),
                code="limit-not-met",
                role="loss",
            )
        chosen[rows], prices[own] = found
    return chosen, prices[group]


def _capacities(loss: Loss, heads: Indices, group: Indices) -> Array:
    """The most rows of each group in each pool: (groups, pools). `heads` are the groups' first rows."""
    columns = [np.full(len(heads), np.inf)]
    for action, given in loss.limits.capacities.items():
        by_row = np.broadcast_to(given, len(group))
        differs = by_row != by_row[heads][group]
        if differs.any():
            row = first(differs)
            raise InputError(
                f"The capacity of {action} is {by_row[row]:.0f} in {ROW}, and {by_row[heads[group[row]]]:.0f} in "
                "another row that shares it. Give each row its group's whole capacity, and name the groups with `per`.",
                row,
                code="unlike-capacities",
                role="loss",
                names=(key_of("capacity", action),),
            )
        columns.append(by_row[heads])
    return np.column_stack(columns)
