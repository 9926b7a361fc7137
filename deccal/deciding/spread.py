"""A few losses that are the same for all rows, in place of one whose costs differ by row."""

import numpy as np
from attrs import evolve

from deccal.deciding.losses import Loss
from deccal.deciding.parameters import Parameters

_SPREAD = np.array([1, 3, 5]) / 6  # quantiles of each cost
_MOST_IN_SPREAD = 6


def spread_of(loss: Loss) -> list[Loss]:
    """The loss as some rows have it: those with a low, a middling and a high value of each parameter."""
    varying = [values for values in (*loss.parameters.values(), *loss.limits.values.values()) if values.ndim]
    if not varying:
        return [loss]
    known = np.flatnonzero(~loss.missing(len(varying[0])))
    if not len(known):
        return []
    cells = np.column_stack(varying)[known]
    rows = np.argsort(cells, axis=0, kind="stable")[(_SPREAD * len(known)).astype(np.intp)].T.ravel()
    rows = rows[np.sort(np.unique(cells[rows], axis=0, return_index=True)[1])]
    return [_as_in_row(loss, row) for row in known[rows[:_MOST_IN_SPREAD]]]


def _as_in_row(loss: Loss, row: int) -> Loss:
    def fixed(parameters: Parameters) -> Parameters:
        return Parameters({name: np.array(each[row]) if each.ndim else each for name, each in parameters.items()}, None)

    parameters = fixed(loss.parameters)
    limits = evolve(loss.limits, values=fixed(loss.limits.values))
    varying = [name for name, each in {**loss.parameters, **loss.limits.values}.items() if each.ndim]
    told = ",".join(f"{name}={float({**parameters, **limits.values}[name]):.3g}" for name in varying)
    return evolve(loss, parameters=parameters, limits=limits, name=f"{loss.name} at {told}")
