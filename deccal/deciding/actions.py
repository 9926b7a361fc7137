"""Expected losses and best actions, for one block of n forecasts of k atoms.

An action is passed as a number on a continuum, and else as its position in `loss.actions`.
"""

from functools import partial

import numpy as np

from deccal.core.arrays import Array, Indices, cached_spans, first_least, spans
from deccal.core.atoms import Atoms, average, average_by_row
from deccal.core.domain import Domain
from deccal.core.errors import InputError
from deccal.deciding.losses import Loss
from deccal.deciding.outlook import Outlook, totals_of
from deccal.deciding.risk import least_of_convex, tail_means
from deccal.deciding.solver import solver_of

_SORTED_CELLS = 2**18


def expected_losses(block: Outlook, loss: Loss) -> Array:
    """Each listed action's expected loss, Σⱼ wⱼ ℓ(a, yⱼ) over a row's atoms.

    Args:
        block: The forecasts of n rows.
        loss: A resolved loss, whose parameters line up with those rows.

    Returns:
        (n, actions).
    """
    weights = block.atoms.weights
    outcomes = _outcomes_with_weight(block.atoms)
    _require_row_by_row(block.domain, loss, outcomes[0])
    if any(values.ndim for values in loss.parameters.values()):
        return average_by_row(outcomes, weights, partial(_table, block, loss), len(loss.actions))
    return average(outcomes, weights, partial(loss.table, block.domain), len(loss.actions))


def best(block: Outlook, loss: Loss) -> Array:
    """Each row's best action and its expected loss: (n, 2).

    A budget or a capacity joins rows of several blocks, so its actions must be fixed first, by `Limits.with_chosen`.
    """
    if loss.limits.joins_rows:
        raise InputError(
            f"The loss {loss.name!r} has a {loss.limits.joining}, which joins rows that are taken apart here. "
            "Leave it out.",
            code="budget-in-parts",
        )
    rows = np.arange(len(block))
    if not loss.continuum:
        losses = expected_losses(block, loss)
        places = _best_listed(block, loss, losses)
        return np.column_stack([places, losses[rows, places]])

    chosen = loss.limits.chosen
    candidates = _candidates(block, loss) if chosen is None else chosen[:, None]
    losses = _expected_on_continuum(block, loss, candidates)
    if loss.limits.risk is None:
        places = first_least(losses)
    else:
        places = first_least(np.column_stack([risks(block, loss, each) for each in candidates.T]))
    return np.column_stack([candidates[rows, places], losses[rows, places]])


def best_alone(block: Outlook, loss: Loss) -> Array:
    """As `best`, without the expected loss, which is half of the work where there is one candidate: (n,)."""
    if loss.is_quantile:
        return _candidates(block, loss)[:, 0]
    return best(block, loss)[:, 0]


def risks(block: Outlook, loss: Loss, chosen: Array) -> Array:
    """The conditional value at risk of one action for each row, at the level in the loss's limits: (n,) twice."""
    level = loss.limits.risk
    assert level is not None
    if loss.continuum:
        return tail_means(costs_on_continuum(block, loss, chosen), block.atoms.weights, level)
    return np.asarray(_listed_risks(block, loss, level)[np.arange(len(chosen)), chosen.astype(np.intp)])


def costs_on_continuum(block: Outlook, loss: Loss, actions: Array) -> Array:
    """On a continuum, the loss of one action for each row, (n,), at each of its atoms: (n, k)."""
    assert loss.continuum is not None
    columns = {name: values[..., None] for name, values in loss.parameters.items()}
    return loss.continuum.cost(block.totals, actions[:, None], columns)


def _best_listed(block: Outlook, loss: Loss, losses: Array) -> Indices:
    """From the expected losses, (n, actions), to positions, (n,)."""
    limits = loss.limits
    if limits.chosen is not None:
        return limits.chosen.astype(np.intp)
    scores = losses if limits.risk is None else _listed_risks(block, loss, limits.risk)
    if loss.needs_solver:
        return solver_of(loss).choose(block, loss, scores)
    return first_least(scores)


def _candidates(block: Outlook, loss: Loss) -> Array:
    """A few actions of a continuum, among which the best lies: (n, j)."""
    continuum = loss.continuum
    assert continuum is not None
    if loss.needs_solver and not loss.is_plain:
        return solver_of(loss).candidates(block, loss)
    if loss.limits.risk is None:
        ideal = block.total_quantiles(np.reshape(continuum.level(loss.parameters), (-1, 1)))
    else:
        low = np.broadcast_to(block.totals.min(axis=1), len(block))
        high = np.broadcast_to(block.totals.max(axis=1), len(block))
        ideal = least_of_convex(partial(risks, block, loss), low, high)[:, None]
    if continuum.step is None:
        return ideal
    # The cost is convex, so the best multiple of the step is one of the two around the ideal.
    step = np.reshape(continuum.step(loss.parameters), (-1, 1))
    return np.asarray((np.floor(ideal / step) + np.arange(2)) * step)


def _expected_on_continuum(block: Outlook, loss: Loss, actions: Array) -> Array:
    """The expected losses of a few actions for each row: (n, j) twice."""
    assert loss.continuum is not None
    found = np.empty(actions.shape)
    for rows in cached_spans(len(block), block.averaged.width):
        atoms = block.averaged.take(rows).atoms.scenarios()
        columns = {name: values[..., None] for name, values in loss.parameters.take(rows).items()}
        totals = totals_of(atoms)
        for place in range(actions.shape[1]):
            costs = loss.continuum.cost(totals, actions[rows, place, None], columns)
            found[rows, place] = np.vecdot(atoms.weights, costs)
    return found


def _listed_risks(block: Outlook, loss: Loss, level: float) -> Array:
    """Each listed action's conditional value at risk: (n, actions)."""
    weights = block.atoms.weights
    atom_count = weights.shape[1]
    action_count = len(loss.actions)
    outcomes = _outcomes_with_weight(block.atoms)
    outcomes = np.broadcast_to(outcomes, (len(block), *outcomes.shape[1:]))
    found = np.empty((len(block), action_count))
    for rows in spans(len(block), _SORTED_CELLS // (atom_count * action_count)):
        table = _table(block, loss, outcomes[rows].reshape(-1, outcomes.shape[2]), rows)
        by_action = table.reshape(-1, atom_count, action_count).swapaxes(1, 2)
        found[rows] = tail_means(by_action, weights[rows, None], level)
    return found


def _table(block: Outlook, loss: Loss, points: Array, rows: slice) -> Array:
    """The losses at all the atoms of some rows, one row after another."""
    atoms = block.atoms.weights.shape[1]
    repeated = {name: np.repeat(each[rows], atoms) if each.ndim else each for name, each in loss.parameters.items()}
    return loss.table(block.domain, points, repeated)


def _outcomes_with_weight(atoms: Atoms) -> Array:
    """The outcomes, with those of no weight replaced: a loss need not be defined there."""
    outcomes = atoms.outcomes()
    used = atoms.weights != 0
    if len(outcomes) == 1:
        used = used.any(axis=0, keepdims=True)
    if used.all():
        return outcomes
    stand_in = np.take_along_axis(outcomes, used.argmax(axis=1)[:, None, None], axis=1)
    return np.where(used[..., None], outcomes, stand_in)


def _require_row_by_row(domain: Domain, loss: Loss, points: Array) -> None:
    """A function that looks across its rows would give answers that depend on the block size."""
    parameters = loss.parameters.of_first_row()
    probe = points[[0, len(points) // 2, -1]]
    together = loss.table(domain, probe, parameters)[-1]
    alone = loss.table(domain, probe[-1:], parameters)[0]
    if (np.abs(together - alone) > 1e-4 * np.abs(alone) + 1e-6 * np.abs(together).max()).any():
        raise InputError(
            f"The loss {loss.name!r} gives an outcome different costs alone and beside others. It must work "
            "row by row: pass whatever differs by forecast in `parameters`."
        )
