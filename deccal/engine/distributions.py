"""From signed weights over the anchors to true distributions, which never promise what a loss cannot be."""

import numpy as np

from deccal.core.arrays import Array
from deccal.protocols import Space

_STEPS = 40
_ROUNDING = 1e-9


def nearest_distributions(space: Space, predicted: Array) -> Array:
    """Weights of at least 0 over the anchors, (n, k), whose embedding and mean are near those of each p(x).

    The mean counts as much as all the coordinates, or else dropping negative weights would undo part of its repair.
    """
    weights = space.expand(predicted)
    if weights.min(initial=0) >= -_ROUNDING:
        return weights
    signed = (weights < -_ROUNDING).any(axis=1)
    weights = weights.copy()
    anchors = space.embed(space.anchors)
    points = space.anchors - space.anchors.mean(axis=0)
    spread = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), np.inf)
    points = points * np.sqrt(anchors.var(axis=0).sum() / points.shape[1]) / spread
    wanted = np.c_[predicted[signed], weights[signed] @ points]
    weights[signed] = _descended(np.c_[anchors, points], wanted, weights[signed].clip(min=0))
    return weights


def _descended(anchors: Array, wanted: Array, weights: Array) -> Array:
    """Accelerated projected gradient on ‖weights · anchors − wanted‖² (Beck and Teboulle, 2009), row by row."""
    centre = anchors.mean(axis=0)
    anchors = anchors - centre
    wanted = wanted - centre
    step = anchors.T / (np.linalg.eigvalsh(anchors.T @ anchors)[-1] or 1.0)
    ahead = weights = weights / weights.sum(axis=1, keepdims=True)
    for done in range(_STEPS):
        before = weights
        weights = _onto_simplex(ahead - (ahead @ anchors - wanted) @ step)
        ahead = weights + done / (done + 3) * (weights - before)
    return np.asarray(weights)


def _onto_simplex(points: Array) -> Array:
    """Row by row, as in Duchi et al. (2008)."""
    falling = np.sort(points, axis=1)[:, ::-1]
    cut = ((falling.cumsum(axis=1) - 1) / np.arange(1, points.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.asarray(np.maximum(points - cut, 0))
