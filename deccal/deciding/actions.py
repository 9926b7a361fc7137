"""Expected losses and best actions, for one block of forecasts."""

from collections.abc import Callable, Mapping

import numpy as np
from attrs import frozen

from deccal.base.arrays import Array, first_least
from deccal.base.errors import InputError
from deccal.deciding.losses import Continuum, Loss
from deccal.values.atoms import Atoms, average, average_by_row
from deccal.values.distribution import quantiles
from deccal.values.domain import Domain


@frozen(eq=False)
class Outlook:
    """A block of forecasts, as a decision maker needs it."""

    domain: Domain
    atoms: Atoms
    quantiles: Callable[[Array], Array]
    """Levels, (1 or n, L), to quantiles, (n, L, d). They may be more exact than those of the atoms."""


def expected(block: Outlook, loss: Loss) -> Array:
    """(n, actions)."""
    atoms, domain = block.atoms, block.domain
    outcomes = _with_weight(atoms)
    _require_row_by_row(domain, loss, outcomes[0])
    if not any(values.ndim for values in loss.parameters.values()):
        return average(outcomes, atoms.weights, lambda points: loss.table(domain, points), len(loss.actions))

    def table(points: Array, rows: slice) -> Array:
        repeated = {
            name: np.repeat(values[rows], outcomes.shape[1]) if values.ndim else values
            for name, values in loss.parameters.items()
        }
        return loss.table(domain, points, repeated)

    return average_by_row(outcomes, atoms.weights, table, len(loss.actions))


def best(block: Outlook, loss: Loss) -> Array:
    """The best action, as a number on a continuum and else as a position, and its loss: (n, 2)."""
    if loss.continuum is None:
        losses = expected(block, loss)
        return np.column_stack([first_least(losses), losses.min(axis=1)])
    levels, atoms = np.reshape(loss.continuum.level(loss.parameters), (-1, 1)).clip(1e-9, 1 - 1e-9), block.atoms
    is_number = block.domain.kind == "number"
    orders = block.quantiles(levels)[..., 0] if is_number else quantiles(atoms.outcomes().sum(2), atoms.weights, levels)
    if loss.continuum.step:
        step = np.reshape(loss.continuum.step(loss.parameters), (-1, 1))
        orders = (np.floor(orders / step) + np.arange(2)) * step
    losses = np.column_stack([expected_on_continuum(atoms, loss.continuum, loss.parameters, each) for each in orders.T])
    return np.column_stack([orders[np.arange(len(orders)), first_least(losses)], losses.min(axis=1)])


def expected_on_continuum(atoms: Atoms, continuum: Continuum, parameters: Mapping[str, Array], actions: Array) -> Array:
    """The expected loss of one action for each row: (n,)."""
    columns = {name: values[..., None] for name, values in parameters.items()}
    costs = continuum.cost(atoms.outcomes().sum(axis=2), actions[:, None], columns)
    return np.asarray(np.einsum("nk,nk->n", atoms.weights, costs))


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
