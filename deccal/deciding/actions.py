"""Expected losses and best actions, for one block of forecasts."""

from functools import partial

import numpy as np

from deccal.core.arrays import Array, cached_spans, first_least, spans
from deccal.core.atoms import Atoms, average, average_by_row
from deccal.core.domain import Domain
from deccal.core.errors import InputError
from deccal.deciding.losses import Loss
from deccal.deciding.orders import Terms, allowed, amounts_of
from deccal.deciding.outlook import Outlook, totals_of
from deccal.deciding.risk import least_of_convex, tail_means

_SORTED_CELLS = 2**18


def expected(block: Outlook, loss: Loss) -> Array:
    """(n, actions)."""
    atoms, domain = block.atoms, block.domain
    outcomes = _with_weight(atoms)
    _require_row_by_row(domain, loss, outcomes[0])
    if not any(values.ndim for values in loss.parameters.values()):
        return average(outcomes, atoms.weights, lambda points: loss.table(domain, points), len(loss.actions))
    return average_by_row(outcomes, atoms.weights, partial(_table, block, loss), len(loss.actions))


def best(block: Outlook, loss: Loss) -> Array:
    """The best action, as a number on a continuum and else as a position, and its expected loss: (n, 2).

    A budget joins rows of several blocks, so its actions must be fixed first: see `forecasts.inner.committed`.
    """
    if loss.limits.joins_rows:
        raise InputError(
            f"The loss {loss.name!r} has a budget, which joins rows that are taken apart here. Leave it out.",
            code="budget-in-parts",
        )
    given, risk = loss.limits.values.get("chosen"), loss.limits.risk
    if loss.continuum:
        chosen = _candidates(block, loss) if given is None else given[:, None]
        losses = _expected_on_continuum(block, loss, chosen)
        scores = losses if risk is None else np.column_stack([risks(block, loss, each) for each in chosen.T])
        rows, places = np.arange(len(chosen)), first_least(scores)
        return np.column_stack([chosen[rows, places], losses[rows, places]])
    losses = expected(block, loss)
    if given is not None:
        places = given.astype(np.intp)
    elif loss.limits.fixes_orders:
        places = np.where(allowed(block, loss), amounts_of(loss), np.inf).argmin(axis=1)
    else:
        scores = losses if risk is None else _listed_risks(block, loss, risk)
        is_free = not loss.limits.has_target and loss.stock is None
        places = first_least(scores if is_free else np.where(allowed(block, loss), scores, np.inf))
    return np.column_stack([places, losses[np.arange(len(losses)), places]])


def best_alone(block: Outlook, loss: Loss) -> Array:
    """As `best`, without the expected loss, which is half of the work where there is one candidate: (n,)."""
    if loss.continuum and loss.continuum.step is None and loss.is_plain:
        return _candidates(block, loss)[:, 0]
    return best(block, loss)[:, 0]


def risks(block: Outlook, loss: Loss, chosen: Array) -> Array:
    """The mean of the worst losses of one action for each row, given as `best` gives it: (n,)."""
    assert loss.limits.risk is not None
    if loss.continuum:
        return tail_means(costs_on_continuum(block, loss, chosen), block.atoms.weights, loss.limits.risk)
    return np.asarray(_listed_risks(block, loss, loss.limits.risk)[np.arange(len(chosen)), chosen.astype(np.intp)])


def _candidates(block: Outlook, loss: Loss) -> Array:
    """A few actions of a continuum, among which the best lies: (n, j)."""
    continuum, risk = loss.continuum, loss.limits.risk
    assert continuum is not None
    if loss.limits.has_target or (loss.stock and not loss.is_plain):
        terms = Terms.of(block, loss)
        if loss.limits.fixes_orders:
            return terms.cheapest()[:, None]
        return terms.candidates(terms.ideal(block, risk))
    if risk is None:
        orders = block.total_quantiles(np.reshape(continuum.level(loss.parameters), (-1, 1)))
    else:
        ends = block.totals.min(axis=1), block.totals.max(axis=1)
        low, high = (np.broadcast_to(each, len(block)) for each in ends)
        orders = least_of_convex(partial(risks, block, loss), low, high)[:, None]
    if continuum.step is None:
        return orders
    step = np.reshape(continuum.step(loss.parameters), (-1, 1))
    return np.asarray((np.floor(orders / step) + np.arange(2)) * step)


def costs_on_continuum(block: Outlook, loss: Loss, actions: Array) -> Array:
    """On a continuum, the loss of one action for each row at each of its atoms: (n, k)."""
    assert loss.continuum is not None
    columns = {name: values[..., None] for name, values in loss.parameters.items()}
    return loss.continuum.cost(block.totals, actions[:, None], columns)


def _expected_on_continuum(block: Outlook, loss: Loss, actions: Array) -> Array:
    """Of a few actions for each row: (n, j) twice."""
    assert loss.continuum is not None
    found = np.empty(actions.shape)
    for rows in cached_spans(len(block), block.averaged.width):
        atoms = block.averaged.take(rows).atoms
        columns = {name: (each[rows] if each.ndim else each)[..., None] for name, each in loss.parameters.items()}
        totals = totals_of(atoms)
        for place in range(actions.shape[1]):
            costs = loss.continuum.cost(totals, actions[rows, place, None], columns)
            found[rows, place] = np.vecdot(atoms.weights, costs)
    return found


def _listed_risks(block: Outlook, loss: Loss, level: float) -> Array:
    """(n, actions)."""
    weights, count, outcomes = block.atoms.weights, len(loss.actions), _with_weight(block.atoms)
    outcomes, found = np.broadcast_to(outcomes, (len(block), *outcomes.shape[1:])), np.empty((len(block), count))
    for rows in spans(len(block), _SORTED_CELLS // (weights.shape[1] * count)):
        table = _table(block, loss, outcomes[rows].reshape(-1, outcomes.shape[2]), rows)
        by_action = table.reshape(-1, weights.shape[1], count).swapaxes(1, 2)
        found[rows] = tail_means(by_action, weights[rows, None], level)
    return found


def _table(block: Outlook, loss: Loss, points: Array, rows: slice) -> Array:
    """The losses at all the atoms of some rows, one row after another."""
    atoms = block.atoms.weights.shape[1]
    repeated = {name: np.repeat(each[rows], atoms) if each.ndim else each for name, each in loss.parameters.items()}
    return loss.table(block.domain, points, repeated)


def _with_weight(atoms: Atoms) -> Array:
    """The outcomes, with those of no weight replaced: a loss need not be defined there."""
    outcomes, used = atoms.outcomes(), atoms.weights != 0
    if len(outcomes) == 1:
        used = used.any(axis=0, keepdims=True)
    if used.all():
        return outcomes
    stand_in = np.take_along_axis(outcomes, used.argmax(axis=1)[:, None, None], axis=1)
    return np.where(used[..., None], outcomes, stand_in)


def _require_row_by_row(domain: Domain, loss: Loss, points: Array) -> None:
    """A function that looks across its rows would give answers that hang on the block size."""
    parameters = {name: values.reshape(-1)[:1] for name, values in loss.parameters.items()}
    probe = points[[0, len(points) // 2, -1]]
    together, alone = loss.table(domain, probe, parameters)[-1], loss.table(domain, probe[-1:], parameters)[0]
    if not np.allclose(together, alone, rtol=1e-4, atol=1e-6 * np.abs(together).max()):
        raise InputError(
            f"The loss {loss.name!r} gives an outcome different costs alone and beside others. It must work "
            "row by row: pass whatever differs by forecast in `parameters`."
        )
