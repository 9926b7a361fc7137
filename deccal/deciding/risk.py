"""The mean of the worst losses: conditional value at risk."""

from collections.abc import Callable

import numpy as np

from deccal.core.arrays import Array

_GOLDEN = (5**0.5 - 1) / 2
_SECTIONS = 56  # which leave 2e-12 of the range


def tail_means(losses: Array, weights: Array, level: float) -> Array:
    """The mean of the worst 1 − `level` of weighted losses, along the last axis.

    CVaR at the level β is the integral of the loss's quantile function from β to 1, over 1 − β. An atom that straddles
    β counts in part: Rockafellar and Uryasev (2002), "Conditional value-at-risk for general loss distributions".
    """
    order = np.argsort(-losses, axis=-1)
    weights = np.maximum(weights, 0)
    masses = np.take_along_axis(weights / weights.sum(axis=-1, keepdims=True), order, axis=-1)
    shares = np.diff(np.minimum(np.cumsum(masses, axis=-1), 1 - level), axis=-1, prepend=0)
    return np.asarray((shares * np.take_along_axis(losses, order, axis=-1)).sum(axis=-1) / (1 - level))


def least_of_convex(function: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Where each row's convex function is least, by golden sections: all are (n,)."""
    inner = low + _GOLDEN * (high - low)
    value = function(inner)
    for _ in range(_SECTIONS):  # `inner` lies nearer to `high`, so the two ends change places as needed
        other = high - _GOLDEN * (high - low)
        found = function(other)
        wins = found < value
        low = np.where(wins, low, high)
        high = np.where(wins, inner, other)
        inner = np.where(wins, other, inner)
        value = np.where(wins, found, value)
    return inner
