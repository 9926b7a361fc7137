"""What chosen actions cost: under the outcomes that came, and under each that the forecast allowed."""

from collections.abc import Sequence

import numpy as np

from deccal.core.arrays import Array, spans
from deccal.core.domain import Domain
from deccal.deciding.actions import best, costs_on_continuum
from deccal.deciding.losses import Loss
from deccal.deciding.outlook import Outlook

_TABLE_CELLS = 2**20


def choices(block: Outlook, losses: Sequence[Loss]) -> list[Array]:
    """Each loss's best actions, (n,), as `best` gives them. Those that are plain quantiles are read together."""
    levels = {}
    for place, loss in enumerate(losses):
        if loss.continuum and loss.is_quantile:
            levels[place] = np.broadcast_to(loss.continuum.level(loss.parameters), len(block))
    found = {}
    if levels:
        found = dict(zip(levels, block.total_quantiles(np.column_stack(list(levels.values()))).T, strict=True))
    return [found[place] if place in found else best(block, loss)[:, 0] for place, loss in enumerate(losses)]


def realised(domain: Domain, loss: Loss, outcomes: Array, chosen: Array) -> Array:
    """(n, d) outcomes and (n,) actions, as numbers on a continuum and else as positions, to (n,) losses."""
    if loss.continuum:
        return loss.continuum.cost(outcomes.sum(axis=1), chosen, loss.parameters)
    found = np.empty(len(chosen))
    for rows in spans(len(chosen), _TABLE_CELLS // len(loss.actions)):
        table = loss.take(rows).table(domain, outcomes[rows])
        found[rows] = table[np.arange(len(table)), chosen[rows].astype(np.intp)]
    return found


def costs_at_atoms(block: Outlook, loss: Loss, chosen: Array) -> Array:
    """Each row's action under each of its atoms: (n, k)."""
    if loss.continuum:
        return costs_on_continuum(block, loss, chosen)
    outcomes = block.atoms.outcomes()
    weights = block.atoms.weights
    is_listed = block.domain.classes or (block.domain.labels and len(outcomes) == 1)
    if is_listed and not any(values.ndim for values in loss.parameters.values()):
        return np.asarray(loss.table(block.domain, outcomes[0]).T[chosen.astype(np.intp)])
    rows, atoms = np.nonzero(weights)  # a loss need not be defined where there is no weight
    costs = np.zeros(weights.shape)
    points = outcomes[rows if len(outcomes) > 1 else 0, atoms]
    costs[rows, atoms] = realised(block.domain, loss.take(rows), points, chosen[rows])
    return costs
