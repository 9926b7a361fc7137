"""Reading weighted outcomes as a distribution."""

import numpy as np

from deccal.base.arrays import Array

LEAST_PROBABILITY = 1e-12


def ordered(values: Array, weights: Array) -> tuple[Array, Array]:
    """Sort each row's atoms by value: (1 or n, k) and (n, k)."""
    if (values[:, 1:] >= values[:, :-1]).all():
        return values, weights
    order = np.argsort(values, axis=1)
    return np.take_along_axis(values, order, axis=1), np.take_along_axis(weights, order, axis=1)


def staircase(values: Array, weights: Array) -> tuple[Array, Array]:
    """Sorted values and the distribution function at each, repaired where weights are negative."""
    values, weights = ordered(values, weights)
    below = np.cumsum(weights, axis=1)
    if (weights < 0).any():
        highest = np.maximum.accumulate(below, axis=1)
        lowest = np.minimum.accumulate(below[:, ::-1], axis=1)[:, ::-1]
        below = ((highest + lowest) / 2).clip(0, 1)
    below[:, -1] = 1
    return np.broadcast_to(values, below.shape), below


def quantiles(values: Array, weights: Array, levels: Array) -> Array:
    """The least value whose distribution function reaches each of `levels`, (1 or n, L): (n, L)."""
    values, below = staircase(values, weights)
    # One search serves all rows, once each row is lifted clear of the one before.
    lift = 2.0 * np.arange(len(below))[:, None]
    wanted = np.maximum(levels - 1e-10, 1e-10) + lift
    return np.asarray(values.ravel()[np.searchsorted((below.clip(max=1) + lift).ravel(), wanted)])


def probabilities(weights: Array) -> Array:
    """Class weights, (n, K), as probabilities: negative ones become tiny, and rows sum to 1."""
    if (weights >= 0).all():
        return weights
    positive = np.maximum(weights, LEAST_PROBABILITY)
    return np.asarray(positive / positive.sum(axis=1, keepdims=True))
