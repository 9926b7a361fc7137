"""Following a forecast beyond the range that a start was fitted on."""

import numpy as np

from deccal.protocols import Array, State, piles_at_zero


def fit_range(means: Array, outcomes: Array) -> State:
    """The range of (n, d) forecast means, and whether to leave it by a stretch or by a shift."""
    stretches = piles_at_zero(outcomes) and means.min() >= 0 and means.max(axis=0).min() > 0
    return {"reach": np.array([means.min(axis=0), means.max(axis=0)]), "stretches": np.array(float(stretches))}


def extrapolated_frame(state: State, means: Array) -> tuple[Array, Array]:
    """The shift and stretch, (n, d) each, that carry the nearest fitted forecast to each of `means`.

    Outcomes that pile up at zero are stretched, since a shift would move the pile.
    """
    nearest = means.clip(*state["reach"])
    if state["stretches"]:
        ratio = np.divide(means, nearest, out=np.ones_like(means), where=nearest > 0)
        return np.zeros_like(means), np.maximum(ratio, 1e-6)
    return means - nearest, np.ones_like(means)
