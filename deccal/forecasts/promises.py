"""A warning for negative weights that promise a loss which cannot happen."""

from collections.abc import Callable

import numpy as np

from deccal.core.arrays import Array
from deccal.core.errors import warn
from deccal.deciding.actions import costs_on_continuum
from deccal.deciding.losses import Loss
from deccal.deciding.outlook import Outlook

_ROUNDING = 1e-6  # of the loss's size


def warn_of_impossible(at: Callable[[int], Outlook], loss: Loss, promised: Array, chosen: np.ndarray | None) -> None:
    """Set the lowest and the highest promise against what their actions cost at each of the row's atoms.

    `at` gives a row. `promised` is (n, actions), or else (n, 1) for the (n,) actions `chosen`.
    """
    if np.isnan(promised).all():
        return
    for place in (np.nanargmin(promised), np.nanargmax(promised)):
        row, column = divmod(int(place), promised.shape[1])
        block = at(row)
        own = loss.take(np.array([row]))
        promise = promised[row, column]
        if chosen is not None and loss.continuum:
            costs = costs_on_continuum(block, own, chosen[[row]])
        elif chosen is not None and chosen[row] not in loss.actions:  # the loss's own search found it
            continue
        else:
            column = column if chosen is None else loss.actions.index(chosen[row])
            costs = own.table(block.domain, block.atoms.outcomes()[0])[:, column]
        slack = _ROUNDING * np.abs(costs).max()
        if not costs.min() - slack <= promise <= costs.max() + slack:
            warn(
                f"The loss {loss.name!r} is promised at {promise:.4g} for an action that costs from {costs.min():.4g} "
                f"to {costs.max():.4g}: this model, like the paper's, gives some outcomes negative weight. Calibrate "
                "with the default rounds, which give true distributions.",
                code="impossible-promise",
                role="loss",
            )
            return
