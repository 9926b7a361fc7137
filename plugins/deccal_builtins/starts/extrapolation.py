"""Following a forecast beyond the range that a start was fitted on."""

import numpy as np

from deccal.protocols import Array, State, piled_dimensions


def fit_range(means: Array, outcomes: Array) -> State:
    """The range of (n, d) forecast means, and whether each dimension leaves it by a stretch or by a shift."""
    stretches = piled_dimensions(outcomes) & (means.min(axis=0) >= 0) & (means.max(axis=0) > 0)
    return {"reach": np.array([means.min(axis=0), means.max(axis=0)]), "stretches": stretches.astype(np.float64)}


def extrapolated_frame(state: State, means: Array) -> tuple[Array, Array]:
    """The shift and stretch, (n, d) each, that carry the nearest fitted forecast to each of `means`.

    Outcomes that pile up at zero are stretched, since a shift would move the pile.
    """
    nearest = means.clip(*state["reach"])
    stretches = state["stretches"] > 0
    ratio = np.divide(means, nearest, out=np.ones_like(means), where=stretches & (nearest > 0))
    return np.where(stretches, 0, means - nearest), np.maximum(ratio, 1e-6)
